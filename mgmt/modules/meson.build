# Shipped modules see the public headers alone, as a user's do.
foreach name : ['counter', 'echo']
  shared_module(name, name + '.c', name_prefix: '', dependencies: brant,
    gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')
endforeach

shared_module('postgresql', 'postgresql/backend.c', 'postgresql/batches.c',
  'postgresql/connection.c', 'postgresql/database.c', 'postgresql/hosts.c', 'postgresql/reads.c',
  'postgresql/schema.c',
  name_prefix: '', dependencies: [brant, dependency('libpq')],
  gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')
