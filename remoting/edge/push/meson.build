# The parsers need nothing of a running node, so the tests and the fuzzer build them in.
push_parser_sources = files('packets.c')

push_sources = push_parser_sources
# The connection tier, which only the module needs.
push_gateway_sources = files('clients.c', 'gateway.c', 'identity.c', 'links.c', 'polling.c',
  'requests.c', 'sockets.c', 'tables.c')
push_include = include_directories('.')

# The session tier and the calls of business logic.
push_session_sources = files('backlog.c', 'calls.c', 'compose.c', 'courier.c', 'device.c',
  'device_orders.c', 'device_state.c', 'reports.c', 'room.c', 'roster.c', 'seats.c', 'sessions.c')
push_sources += push_session_sources

libbrant_push = shared_library('brant-push', push_sources,
  dependencies: [brant_http, libcrypto],
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true, install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN')
brant_push = declare_dependency(link_with: libbrant_push, dependencies: brant_http)

import('pkgconfig').generate(name: 'brant-push', version: meson.project_version(),
  description: 'A clustered Socket.IO service for Brant', requires: 'brant-http',
  libraries: ['-L${libdir}', '-lbrant-push'])
