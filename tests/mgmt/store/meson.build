unit_tests += {
  'member_store': [
    files('test_member_store.c'),
    import('fs').copyfile('members-1.bin'),
    import('fs').copyfile('members-2.bin'),
  ],
}
