unit_tests += {
  'json': files('test_json.c'),
  'json_syntax': files('test_json_syntax.c'),
  'registry': files('test_registry.c'),
}
