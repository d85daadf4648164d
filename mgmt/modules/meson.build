# Shipped modules see the public headers alone, as a user's do.
foreach name : ['counter', 'echo']
  shared_module(name, name + '.c', name_prefix: '', dependencies: brant,
    gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')
endforeach

shared_module('postgresql', 'postgresql/backend.c', 'postgresql/batches.c',
  'postgresql/connection.c', 'postgresql/database.c', 'postgresql/hosts.c',
  'postgresql/lease.c', 'postgresql/reads.c', 'postgresql/schema.c',
  name_prefix: '', dependencies: [brant, dependency('libpq'), dependency('libssl')],
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')

# LevelDB's thread for compactions never ends, so its code must never be unloaded.
leveldb_module = shared_module('leveldb', 'leveldb/database.c', 'leveldb/folder.c',
  'leveldb/heads.c', 'leveldb/module.c', 'leveldb/reads.c', 'leveldb/recovery.c',
  'leveldb/snapshots.c', 'leveldb/writes.c',
  name_prefix: '', link_args: '-Wl,-z,nodelete',
  dependencies: [brant, cc.find_library('leveldb'), libcrypto, dependency('libxxhash')],
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')

shared_module('web', 'web.c', name_prefix: '', dependencies: [brant_http, libcrypto],
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant',
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/..')

subdir('push')
# The tiers are not exported, so it has the library's objects. All their state is the module's.
shared_module('push', 'push/module.c', 'push/chat.c', 'push/echo.c', 'push/operator.c',
  push_gateway_sources,
  objects: libbrant_push.extract_all_objects(recursive: false),
  name_prefix: '', dependencies: [brant_http, libcrypto],
  include_directories: [push_include, include_directories('push')],
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant',
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/..')
