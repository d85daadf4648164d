
unit_tests += {
  'remoting_channel': files('test_channel.c'),
  'remoting_handshake': files('test_handshake.c'),
  'remoting_messages': files('test_messages.c'),
  'remoting_outages': files('test_outages.c'),
  'remoting_records': files('test_records.c'),
  'remoting_seal': files('test_seal.c'),
  'remoting_types': files('test_types.c'),
}

foreach name : ['keys', 'searches', 'states']
  unit_tests += {'remoting_' + name: files('test_' + name + '.c')}
endforeach

# It has one thread.
if get_option('b_sanitize') != 'thread'
  test('remoting_durable',
    executable('test_remoting_durable', 'test_durable.c', '../actors/persistence/office.c',
      override_options: quickly, link_with: test_support, dependencies: [brant_internal, cunit]),
    env: {'BRANT_LEVELDB_MODULE': leveldb_module.full_path()}, depends: leveldb_module, timeout: 120)
endif
subdir('http')
