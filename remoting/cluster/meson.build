library_sources += files('extraction.c', 'hand_off.c', 'kinds.c', 'parking.c', 'region.c',
  'remembered.c',
  'resident.c', 'retirement.c', 'routing.c')
