# Relative to the prefix: systemd reads both /usr/lib and /usr/local/lib.
configure_file(input: 'brant.service.in', output: 'brant.service',
  configuration: {'bindir': get_option('prefix') / get_option('bindir')},
  install_dir: 'lib/systemd/system')
install_data('brant.sysusers', rename: 'brant.conf', install_dir: 'lib/sysusers.d')
# Not into /etc, where a second install would overwrite the operator's edits.
install_data('brant.conf', install_dir: get_option('datadir') / 'brant')
install_subdir(meson.project_source_root() / 'docs', strip_directory: true,
  exclude_files: 'examples/meson.build', install_dir: get_option('datadir') / 'doc/brant')
