unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
unit_tests += {
  'remembered': files('test_remembered.c', 'test_singleton.c', '../sim/crowd.c'),
}
