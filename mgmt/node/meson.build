library_sources += files(
  'health.c',
  'journal.c',
  'link.c',
  'machine.c',
  'management.c',
  'modules.c',
  'network.c',
  'node.c',
  'protocols.c',
  'rebirth.c',
  'reload.c',
  'tuning.c',
  'unanswered.c',
)
library_dependencies += [dependency('libuv'), dependency('dl'), jansson, libcrypto]
