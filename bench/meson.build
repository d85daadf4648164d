executable('brant-bench', 'duet.c', 'main.c', 'partner.c', 'shim.cc', 'stage.c',
  'cases/crowd.c', 'cases/fanin.c', 'cases/remote.c', 'cases/rings.c', 'cases/tree.c',
  dependencies: [brant, dependency('benchmark')],
  install: true, install_rpath: '$ORIGIN/..' / get_option('libdir'))
run_command('ln', '-sfn', 'bench/brant-bench', meson.project_build_root() / 'brant-bench',
  check: true)

subdir('cluster')
subdir('demo')
subdir('loss')
