library_sources += files('match.c', 'session.c', 'trace.c')
