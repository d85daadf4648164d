libbrant_http = shared_library('brant-http',
  'answer.c', 'bodies.c', 'bridge.c', 'connection.c', 'engine.c', 'frames.c', 'messages.c',
  'request.c', 'routes.c', 'server.c', 'setup.c', 'socket.c', 'text.c', 'upgrade.c', 'wire.c',
  dependencies: [brant, dependency('libmicrohttpd', version: '>= 0.9.75'), dependency('gnutls'),
    cc.find_library('wslay')],
  gnu_symbol_visibility: 'hidden',
  # GnuTLS keeps state for each thread, which outlives the module that brought it in.
  link_args: '-Wl,-z,nodelete',
  version: meson.project_version(),
  install: true, install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN')
brant_http = declare_dependency(link_with: libbrant_http, dependencies: brant)

import('pkgconfig').generate(name: 'brant-http', version: meson.project_version(),
  description: 'An HTTP and WebSocket server for Brant', requires: 'brant',
  libraries: ['-L${libdir}', '-lbrant-http'])
