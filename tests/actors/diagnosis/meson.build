unit_tests += {'diagnosis': files('test_diagnosis.c')}
