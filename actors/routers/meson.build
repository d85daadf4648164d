library_sources += files(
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
