unit_tests += {
  'journal': files('subject.c', 'bytes.c', 'feeds.c', 'histories.c', 'snapshots.c', 'threads.c'),
}
