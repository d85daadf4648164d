unit_tests += {
  'sim': files('test_sim.c'),
  'sim_canvass': files('test_canvass.c'),
  'sim_journals': files('test_journals.c'),
  'sim_paths': files('test_paths.c'),
  'sim_leave': files('test_leave.c'),
  'sim_member_events': files('test_member_events.c'),
  'sim_member_routers': files('test_member_routers.c'),
  'sim_rebirth': files('test_rebirth.c'),
  'sim_remoting': files('test_remoting.c', 'audit.c', 'storm.c', 'traffic.c'),
}
unit_tests += {
  'sim_cluster_bad_input': files('test_cluster_bad_input.c'),
  'sim_cluster_lease': files('test_cluster_lease.c', 'cheap_keys.c'),
  'sim_cluster_life': files('test_cluster_life.c'),
  'sim_cluster_size': files('test_cluster_size.c', 'cheap_keys.c'),
  'sim_cluster_storms': files('test_cluster_storms.c', 'cheap_keys.c'),
}
