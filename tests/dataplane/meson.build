unit_tests += {'log': files('test_log.c'), 'table': files('test_table.c')}
unit_tests += {'worker': files('test_worker.c')}
