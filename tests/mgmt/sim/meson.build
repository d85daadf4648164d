unit_tests += {
  'sim': files('test_sim.c'),
  'sim_paths': files('test_paths.c'),
  'sim_leave': files('test_leave.c'),
  'sim_member_events': files('test_member_events.c', 'crowd.c'),
  'sim_member_routers': files('test_member_routers.c', 'crowd.c'),
  'sim_rebirth': files('test_rebirth.c'),
  'sim_remoting': files('test_remoting.c', 'audit.c', 'storm.c', 'traffic.c'),
}
