# Each entry is `name: more sources`, for fuzz_NAME.c.
fuzz_targets = {}
fuzz_targets += {'path': []}
fuzz_targets += {'tcp': []}

# Any compiler checks them. Only the build that .ci/fuzz configures links them.
is_fuzzing = '-fsanitize=fuzzer-no-link' in get_option('c_args')
foreach name, sources : fuzz_targets
  build_target('fuzz_' + name, 'fuzz_' + name + '.c', sources,
    target_type: is_fuzzing ? 'executable' : 'static_library',
    link_args: is_fuzzing ? ['-fsanitize=fuzzer'] : [],
    link_with: test_support, dependencies: [brant_internal, cunit])
endforeach
