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

# Programs whose names begin like this run on one thread, where ThreadSanitizer can find nothing.
one_thread = ['client', 'delivery', 'far_', 'json', 'membership_', 'placement', 'remembered', 'remoting_',
  'sharding', 'sim', 'tree']
has_threads_too = ['sim_leave', 'sim_member_events']

foreach name, sources : unit_tests
  program = executable('test_' + name, sources,
    link_with: test_support, dependencies: [brant_internal, cunit])
  is_run = true
  foreach start : get_option('b_sanitize') == 'thread' ? one_thread : []
    is_run = is_run and (name in has_threads_too or not name.startswith(start))
  endforeach
  if is_run
    test(name, program, timeout: 120)
  endif
endforeach
