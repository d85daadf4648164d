shared_module('porter', 'porter.c', name_prefix: '', dependencies: brant_http,
  gnu_symbol_visibility: 'hidden')
