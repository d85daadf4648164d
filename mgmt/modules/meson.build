# Shipped modules see the public headers alone, as a user's do.
foreach name : ['echo']
  shared_module(name, name + '.c', name_prefix: '', dependencies: brant,
    gnu_symbol_visibility: 'hidden', install: true, install_dir: get_option('libdir') / 'brant')
endforeach
