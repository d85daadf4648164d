unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
