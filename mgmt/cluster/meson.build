library_sources += files('cluster.c', 'complaints.c', 'load.c', 'paths.c', 'profile.c', 'view.c')
