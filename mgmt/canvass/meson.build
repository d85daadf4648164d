library_sources += files('answering.c', 'asking.c', 'canvassing.c')
