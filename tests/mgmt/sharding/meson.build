unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
unit_tests += {'placement': files('test_placement.c', '../sim/crowd.c')}
unit_tests += {'placement_policy': files('test_placement_policy.c')}
unit_tests += {
  'remembered': files('test_remembered.c', 'test_singleton.c', '../sim/crowd.c'),
}
