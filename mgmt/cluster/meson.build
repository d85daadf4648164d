library_sources += files('cluster.c', 'complaints.c', 'envoy.c', 'load.c', 'paths.c',
  'profile.c', 'view.c')
