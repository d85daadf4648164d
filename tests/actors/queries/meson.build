unit_tests += {'queries': files('test_queries.c')}
