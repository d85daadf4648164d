# The examples see the public headers alone, as a user's code does.
foreach name : ['alarms', 'bulk', 'gate', 'hello', 'philosophers', 'till', 'workers']
  shared_module(name, name + '.c', name_prefix: '', dependencies: brant,
    gnu_symbol_visibility: 'hidden')
endforeach
executable('hello_main', 'hello_main.c', 'hello.c', dependencies: brant)
executable('philosophers_test', 'philosophers_test.c', 'philosophers.c', dependencies: brant)
shop_proto = custom_target(input: 'shop.proto', output: ['shop.pb-c.c', 'shop.pb-c.h'],
  command: [protoc, '--proto_path', meson.current_source_dir(), '--c_out=@OUTDIR@', '@PLAINNAME@'])
shared_module('shop', 'shop.c', shop_proto, name_prefix: '',
  dependencies: [brant, brant_protobuf], gnu_symbol_visibility: 'hidden')
executable('outage_test', 'outage_test.c', 'hello.c', dependencies: brant)
executable('members_test', 'members_test.c', 'hello.c', dependencies: brant)
executable('delivery_test', 'delivery_test.c', dependencies: brant)
shared_module('takings', 'takings.c', name_prefix: '', dependencies: brant,
  gnu_symbol_visibility: 'hidden')
executable('till_test', 'till_test.c', 'till.c', dependencies: brant)
executable('count', 'count.c', dependencies: brant)
shared_module('sessions', 'sessions.c', name_prefix: '', dependencies: brant,
  gnu_symbol_visibility: 'hidden')
shared_module('fetch', 'fetch.c', name_prefix: '', dependencies: brant_http_client,
  gnu_symbol_visibility: 'hidden')
shared_module('guestbook', 'guestbook.c', name_prefix: '', dependencies: brant_http,
  gnu_symbol_visibility: 'hidden')
shared_module('peaks', 'peaks.c', name_prefix: '', dependencies: brant_mqtt,
  gnu_symbol_visibility: 'hidden')
