unit_tests += {
  'topics': files('ear.c', 'test_node.c', 'test_sync.c'),
  'sim_topics': files('ear.c', 'test_cluster.c', '../../mgmt/sim/cheap_keys.c'),
}
