connector_libraries = {
  'connectors': ['Connectors for Brant, with files and TCP', [],
    files('bytes.c', 'connection.c', 'dial.c', 'file_sink.c', 'file_source.c', 'sink.c',
      'source.c', 'tcp.c')],
  'mqtt': ['The MQTT connector for Brant', [dependency('libmosquitto'), dependency('libssl'), libcrypto],
    files('mqtt/client.c', 'mqtt/message.c', 'mqtt/sink.c', 'mqtt/source.c')],
  'postgresql': ['The PostgreSQL connector for Brant',
    [dependency('libpq', version: '>= 14'), dependency('libssl')],
    files('postgresql/row.c', 'postgresql/session.c', 'postgresql/sink.c', 'postgresql/source.c')],
}

# This makes brant_connectors, and then brant_mqtt and brant_postgresql, which build on it.
foreach name, parts : connector_libraries
  base = get_variable('brant_connectors', brant)
  made = shared_library('brant-' + name, parts[2], dependencies: [base, parts[1]],
    gnu_symbol_visibility: 'hidden', version: meson.project_version(),
    install: true, install_rpath: '$ORIGIN')
  set_variable('brant_' + name, declare_dependency(link_with: made, dependencies: base))
  import('pkgconfig').generate(name: 'brant-' + name, version: meson.project_version(),
    description: parts[0], requires: name == 'connectors' ? 'brant' : 'brant-connectors',
    libraries: ['-L${libdir}', '-lbrant-' + name])
endforeach
