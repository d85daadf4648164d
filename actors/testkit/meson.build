library_sources += files('expect.c', 'faulty.c', 'kit.c', 'patience.c', 'probe.c', 'transcript.c',
  'wording.c')
