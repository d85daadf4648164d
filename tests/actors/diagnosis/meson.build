unit_tests += {'diagnosis': files('test_diagnosis.c')}
unit_tests += {'tree_pages': files('test_tree_pages.c')}
unit_tests += {'recorder': files('test_recorder.c')}
