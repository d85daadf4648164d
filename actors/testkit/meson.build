library_sources += files('expect.c', 'kit.c', 'patience.c', 'probe.c', 'wording.c')
