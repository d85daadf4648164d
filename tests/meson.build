cunit = dependency('cunit')
test_support = static_library('test-support', 'support/rig.c', 'support/suite.c',
  include_directories: [root_include, public_include], dependencies: cunit)

# Each folder adds `program name: sources`. One program is one CUnit suite.
unit_tests = {}
subdir('dataplane')
subdir('dataplane/link')
subdir('actors')
subdir('actors/types')
subdir('actors/routers')
subdir('actors/fsm')
subdir('actors/persistence')
subdir('actors/delivery')
subdir('actors/queries')
subdir('actors/testkit')
subdir('actors/diagnosis')
subdir('remoting')
subdir('mgmt')
subdir('mgmt/membership')
subdir('mgmt/discovery')
subdir('mgmt/store')
subdir('mgmt/journal')
subdir('mgmt/sim')
subdir('mgmt/sharding')
subdir('remoting/actors')
subdir('remoting/channel')
subdir('dataplane/tcp')
subdir('fuzz')

foreach name, sources : unit_tests
  test(name, executable('test_' + name, sources,
    link_with: test_support, dependencies: [brant_internal, cunit]), timeout: 120)
endforeach
