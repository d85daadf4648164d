library_sources += files('histogram.c', 'load.c', 'reading.c', 'receiving.c', 'report.c',
  'sending.c', 'station.c', 'verdict.c')
