library_sources += files('cluster.c', 'complaints.c', 'profile.c', 'view.c')
