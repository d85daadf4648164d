library_sources += files(
  'alias.c',
  'allocator.c',
  'ask.c',
  'behaviour/become.c',
  'behaviour/schedule.c',
  'behaviour/stash.c',
  'behaviour/vigil.c',
  'buffer.c',
  'cell.c',
  'context.c',
  'control.c',
  'dead_letter.c',
  'deliver.c',
  'deployment.c',
  'dispatch.c',
  'dispatcher.c',
  'envelope.c',
  'events.c',
  'fairness.c',
  'family.c',
  'gauge.c',
  'guardian.c',
  'guest.c',
  'host.c',
  'janitor.c',
  'ledger.c',
  'letter.c',
  'lifecycle.c',
  'mailbox.c',
  'module.c',
  'names.c',
  'path.c',
  'post.c',
  'pressure.c',
  'ranking.c',
  'route.c',
  'selection.c',
  'send.c',
  'signal.c',
  'spawn.c',
  'supervision/decree.c', 'supervision/recovery.c',
  'supervision/supervisor.c',
  'supervision/watch.c',
  'system.c',
  'tie.c',
  'traits.c',
  'transport.c',
)
install_subdir('include/brant', install_dir: get_option('includedir'))

subdir('types')
subdir('routers')
subdir('fsm')
subdir('spawning')
subdir('testkit')
subdir('diagnosis')
library_sources += files('siding.c')
