# Each entry is `name: more sources`, for fuzz_NAME.c.
fuzz_targets = {}
fuzz_targets += {'json_reader': files('../actors/types/json_oracle.c'), 'json_struct': []}
fuzz_targets += {'frame': [], 'packet': [], 'path': [], 'records': []}
fuzz_targets += {'control': files('clear_cipher.c')}
fuzz_targets += {'conversation': files('clear_cipher.c')}
fuzz_targets += {'tcp': []}
fuzz_targets += {'delivery': []}
fuzz_targets += {'placement': []}
fuzz_targets += {'gossip': []}
fuzz_targets += {'topics': []}
fuzz_targets += {'push': push_parser_sources}
fuzz_targets += {'data_types': []}
fuzz_targets += {'replicator': files('../remoting/data/replicas.c', '../mgmt/sim/cheap_keys.c')}

# Any compiler checks them. Only the build that .ci/fuzz configures links them.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach name, sources : fuzz_targets
  build_target('fuzz_' + name, 'fuzz_' + name + '.c', 'checks.c', sources,
    target_type: is_fuzzing ? 'executable' : 'static_library',
    link_args: is_fuzzing ? ['-fsanitize=fuzzer'] : [],
    link_with: test_support, dependencies: [brant_internal, cunit])
endforeach

build_target('fuzz_codec_protobuf', 'fuzz_codec_protobuf.c', test_protos,
  target_type: is_fuzzing ? 'executable' : 'static_library',
  link_args: is_fuzzing ? ['-fsanitize=fuzzer'] : [],
  dependencies: [brant_protobuf, brant_internal])
