# Linked as a user's program is, to the shared libraries.
test('growth', executable('test_growth', 'test_growth.c', '../support/suite.c',
  include_directories: root_include, override_options: quickly,
  dependencies: [brant_http_client, brant_mqtt, brant_postgresql, brant_push, cunit]))
