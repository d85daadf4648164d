library_sources += files('cursor.c', 'query.c')
