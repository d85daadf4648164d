executable('brant-bench', 'course.c', 'duet.c', 'main.c', 'partner.c', 'shim.cc', 'stage.c',
  'cases/baseline.c', 'cases/crowd.c', 'cases/fanin.c', 'cases/journal.c', 'cases/remote.c',
  'cases/fanout.c', 'cases/latency.c', 'cases/payload.c',
  'cases/entities.c', 'cases/move.c', 'cases/rings.c', 'cases/skew.c', 'cases/tree.c',
  'cases/fused.c', 'cases/updates.c',
  dependencies: [brant, dependency('benchmark'), cc.find_library('leveldb'), dependency('libpq')],
  install: true, install_rpath: '$ORIGIN/..' / get_option('libdir'))
run_command('ln', '-sfn', 'bench/brant-bench', meson.project_build_root() / 'brant-bench',
  check: true)
import('fs').copyfile('journal.py', 'brant-journal-bench')
import('fs').copyfile('postgres.py')

subdir('cluster')
subdir('compare')
subdir('demo')
subdir('failover')
subdir('http')
subdir('loss')
subdir('peers')
subdir('push')
subdir('soak')
subdir('watch')
