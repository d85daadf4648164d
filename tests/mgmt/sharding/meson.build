unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
trail = files('trail.c', 'entities.c', 'judge.c', '../sim/fleet.c', '../sim/strikes.c',
  '../sim/cheap_keys.c')
unit_tests += {'sharding_storms': files('test_storms.c') + trail}
unit_tests += {'sharding_failures': files('test_failures.c') + trail}
