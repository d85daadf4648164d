library_sources += files('audience.c', 'fsm.c')
