library_sources += files('census.c', 'crash.c', 'watchdog.c')
