library_sources += files('cursor.c', 'page.c', 'query.c')
