unit_tests += {'member_store': files('test_member_store.c')}
configure_file(input: 'members-1.bin', output: 'members-1.bin', copy: true)
