lab = files('ether.c', 'lab.c')

unit_tests += {
  'remoting_channel': files('test_channel.c', 'ether.c'),
  'remoting_handshake': files('test_handshake.c') + lab,
  'remoting_messages': files('test_messages.c', 'probe.c') + lab,
  'remoting_outages': files('test_outages.c', 'probe.c') + lab,
  'remoting_records': files('test_records.c'),
  'remoting_seal': files('test_seal.c'),
  'remoting_types': files('test_types.c') + lab,
}

foreach name : ['keys', 'searches', 'states']
  unit_tests += {'remoting_' + name: files('test_' + name + '.c', 'observer.c', 'probe.c') + lab}
endforeach
