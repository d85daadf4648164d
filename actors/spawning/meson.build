library_sources += files('catalogue.c', 'dismissal.c', 'nursery.c', 'request.c')
