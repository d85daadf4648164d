library_sources += files('error.c', 'folder.c', 'lane.c', 'map.c', 'pool.c', 'region.c', 'thread.c', 'timer.c', 'worker.c')
library_dependencies += [dependency('liburcu-qsbr'), dependency('liburcu-cds'),
  dependency('libxxhash')]
install_subdir('include/brant', install_dir: get_option('includedir'))

subdir('link')

library_sources += files('log.c', 'log_filter.c', 'table.c')
