unit_tests += {'testkit': files('test_testkit.c')}
