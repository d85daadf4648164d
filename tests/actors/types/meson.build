unit_tests += {
  'codecs': files('test_codecs.c'),
  'json': files('test_json.c'),
  'json_reader': files('test_json_reader.c', 'json_oracle.c'),
  'json_syntax': files('test_json_syntax.c'),
  'registry': files('test_registry.c'),
}

test_protos = []
foreach name : ['kinds', 'legacy']
  test_protos += custom_target(input: name + '.proto', output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path', meson.current_source_dir(), '--c_out=@OUTDIR@', '@PLAINNAME@'])
endforeach
test('protobuf', executable('test_protobuf', 'test_protobuf.c', test_protos,
  link_with: test_support, dependencies: [brant_protobuf, brant_internal, cunit]))
