library_sources += files(
  'actions.c',
  'catching_up.c',
  'consensus.c',
  'downing.c',
  'epoch.c',
  'forming.c',
  'gossip.c',
  'leading.c',
  'membership.c',
  'monitoring.c',
  'phi.c',
  'roster.c',
)
