cunit = dependency('cunit')
# The tests' own code does little of the work, and takes as long to compile as the product.
quickly = ['optimization=g']
# What several programs share. Each takes only what it calls.
test_support = static_library('test-support',
  'actors/delivery/post.c',
  'actors/puppet.c',
  'actors/routers/crew.c',
  'mgmt/membership/world.c',
  'mgmt/sharding/lodger.c',
  'mgmt/sim/crowd.c',
  'mgmt/sim/fleet.c',
  'mgmt/sim/strikes.c',
  'remoting/actors/stage.c',
  'remoting/ether.c',
  'remoting/lab.c',
  'remoting/observer.c',
  'remoting/probe.c',
  'support/folder.c',
  'support/rig.c',
  'support/scratch.c',
  'support/seeds.c',
  'support/suite.c',
  dependencies: [brant_internal.partial_dependency(compile_args: true, includes: true), cunit],
  override_options: quickly)

# Each folder adds `program name: sources`. One program is one CUnit suite.
unit_tests = {}
subdir('remoting/samples')
subdir('dataplane')
subdir('dataplane/link')
subdir('actors')
subdir('actors/types')
subdir('actors/routers')
subdir('actors/fsm')
subdir('actors/persistence')
subdir('actors/delivery')
subdir('actors/queries')
subdir('actors/streams')
subdir('actors/testkit')
subdir('actors/diagnosis')
subdir('actors/trace')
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
subdir('remoting/http_client')
subdir('remoting/connectors')
subdir('remoting/data')
subdir('remoting/topics')
subdir('remoting/push')
subdir('remoting/data_types')
subdir('dataplane/tcp')
subdir('fuzz')
subdir('contract')

# Programs whose names begin like this run on one thread, where ThreadSanitizer can find nothing.
one_thread = ['client', 'delivery', 'far_', 'json', 'membership_', 'placement', 'remembered', 'remoting_',
  'sharding', 'sim', 'stream_stages', 'tree']
one_thread += ['config', 'link_cpus', 'link_frame', 'link_tcp', 'link_udp', 'member_store', 'sections',
  'push_packets', 'seeds', 'trace_story']
has_threads_too = ['sim_leave', 'sim_member_events']

foreach name, sources : unit_tests
  is_run = true
  foreach start : get_option('b_sanitize') == 'thread' ? one_thread : []
    is_run = is_run and (name in has_threads_too or not name.startswith(start))
  endforeach
  if is_run
    test(name, executable('test_' + name, sources, override_options: quickly,
      link_with: test_support, dependencies: [brant_internal, cunit]), timeout: 120)
  endif
endforeach
