library_sources += files(
  'far_pool.c',
  'flow.c',
  'hashing.c',
  'logic.c',
  'management.c',
  'pool.c',
  'race.c',
  'resizer.c',
  'routees.c',
  'router.c',
  'settings.c',
)
