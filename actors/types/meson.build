library_sources += files('arena.c', 'codec.c', 'json.c', 'json_codec.c', 'json_field.c',
  'json_number.c', 'json_read.c', 'json_string.c', 'json_syntax.c', 'objects.c', 'registry.c')
library_dependencies += [jansson, libcrypto]

# A library of its own, so that libbrant does not need protobuf-c.
protobuf_c = dependency('libprotobuf-c')
protobuf_sources = files('protobuf/codec.c', 'protobuf/from_json.c', 'protobuf/to_json.c')
brant_protobuf = declare_dependency(dependencies: protobuf_c,
  link_with: static_library('brant-protobuf', protobuf_sources,
    include_directories: public_include, dependencies: protobuf_c,
    gnu_symbol_visibility: 'hidden', pic: true, install: true))
import('pkgconfig').generate(name: 'brant-protobuf', version: meson.project_version(),
  description: 'Protocol Buffers messages for Brant',
  libraries: ['-L${libdir}', '-lbrant-protobuf'], requires: ['brant', 'libprotobuf-c'])

protoc = find_program('protoc-c', required: not get_option('product_only'))
