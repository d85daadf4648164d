library_sources += files('census.c', 'crash.c', 'watchdog.c')
library_sources += files('lookup.c')
