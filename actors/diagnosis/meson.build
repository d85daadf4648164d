library_sources += files('census.c', 'crash.c', 'watchdog.c')
library_sources += files('frequent.c', 'hotspots.c', 'lane_sample.c', 'lookup.c', 'path_order.c',
  'portrait.c', 'tree_page.c')
library_sources += files('epitaphs.c', 'faults.c', 'record_file.c', 'recorder.c', 'scribe.c')
