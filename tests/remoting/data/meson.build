unit_tests += {
  'sim_data': files('test_requests.c', 'test_notices.c', 'test_levels.c', 'test_members.c',
    'test_durable_keys.c', 'clerk.c', 'replicas.c'),
  'sim_data_storms': files('test_storms.c', 'model.c', 'replicas.c',
    '../../mgmt/sim/cheap_keys.c'),
  'data_threads': files('test_threads.c'),
}
