unit_tests += {'persistence': files('test_persistence.c')}
