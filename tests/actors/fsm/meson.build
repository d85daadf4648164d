unit_tests += {'fsm': files('test_fsm.c')}
