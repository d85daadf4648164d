# A thread that looks a name up may outlive its client, so libcurl must never be unloaded.
libbrant_http_client = shared_library('brant-http-client',
  'bodies.c', 'client.c', 'exchange.c', 'pool.c', 'protocol.c', 'request.c', 'response.c',
  'stages.c', 'transfer.c',
  dependencies: [brant, dependency('libcurl', version: '>= 7.87')],
  link_args: '-Wl,-z,nodelete',
  gnu_symbol_visibility: 'hidden',
  version: meson.project_version(),
  install: true,
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN')
brant_http_client = declare_dependency(link_with: libbrant_http_client, dependencies: brant)
import('pkgconfig').generate(name: 'brant-http-client', version: meson.project_version(),
  description: 'An HTTP client for Brant', requires: 'brant',
  libraries: ['-L${libdir}', '-lbrant-http-client'])
