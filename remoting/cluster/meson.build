library_sources += files('extraction.c', 'hand_off.c', 'kinds.c', 'parking.c', 'region.c',
  'resident.c', 'retirement.c', 'routing.c')
