unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
unit_tests += {'client': files('test_client.c', '../sim/crowd.c')}
