# The suite that every backend must pass; see subject.h. By itself it tests the one in memory.
journal_suite = files('subject.c', 'bytes.c', 'feeds.c', 'histories.c', 'leases.c', 'snapshots.c', 'threads.c')
unit_tests += {'journal': journal_suite}

leveldb_tests = {
  'journal_leveldb': journal_suite,
  'leveldb': files('subject.c', 'test_leveldb.c'),
}
foreach name, sources : leveldb_tests
  test(name,
    executable('test_' + name, sources,
      link_with: test_support, dependencies: [brant_internal, cunit]),
    env: {
      'BRANT_JOURNAL_MODULE': leveldb_module.full_path(),
      'BRANT_JOURNAL_URL': 'leveldb:{dir}',
      'BRANT_JOURNAL_SAMPLE': meson.current_source_dir() / 'leveldb-1.tar.gz',
    },
    depends: leveldb_module, timeout: 120)
endforeach
