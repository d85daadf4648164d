library_sources += files('router.c')
