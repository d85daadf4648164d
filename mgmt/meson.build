install_subdir('include/brant', install_dir: get_option('includedir'))
import('pkgconfig').generate(name: 'brant', version: meson.project_version(),
  description: 'Kernel-bypass actor messaging',
  libraries: ['-L${libdir}', '-lbrant', '-pthread'])

# The node runs in the shared library, which its modules use as well. From the static one brantd
# takes only what is not exported: the table of keys and its helpers.
executable('brantd', 'brantd/main.c', 'brantd/notify.c', 'brantd/options.c',
  dependencies: [brant, brant_internal, dependency('libsystemd')],
  install: true,
  install_rpath: get_option('prefix') == '/usr' ? '' : '$ORIGIN/..' / get_option('libdir'))

# It does not load libbrant or DPDK, so it starts at once.
brantctl_sources = files(
  'brantctl/actor_commands.c',
  'brantctl/archive.c',
  'brantctl/archive_commands.c',
  'brantctl/bench_commands.c',
  'brantctl/canvass.c',
  'brantctl/capture_commands.c',
  'brantctl/catalogue.c',
  'brantctl/causes.c',
  'brantctl/client.c',
  'brantctl/cluster_commands.c',
  'brantctl/completion_commands.c',
  'brantctl/config_commands.c',
  'brantctl/data_commands.c',
  'brantctl/data_phrase.c',
  'brantctl/data_print.c',
  'brantctl/data_update.c',
  'brantctl/doctor_commands.c',
  'brantctl/examine.c',
  'brantctl/dead_letter_commands.c',
  'brantctl/findings.c',
  'brantctl/help.c',
  'brantctl/journal_commands.c',
  'brantctl/key_commands.c',
  'brantctl/ledger_commands.c',
  'brantctl/lines.c',
  'brantctl/main.c',
  'brantctl/manual_commands.c',
  'brantctl/message_commands.c',
  'brantctl/monitor_commands.c',
  'brantctl/node_commands.c',
  'brantctl/terminal.c',
  'brantctl/push_commands.c',
  'brantctl/remedies.c',
  'brantctl/shard_commands.c',
  'brantctl/story.c',
  'brantctl/story_print.c',
  'brantctl/subscriber.c',
  'brantctl/table.c',
  'brantctl/top_commands.c',
  'brantctl/top_view.c',
  'brantctl/topic_commands.c',
  'brantctl/topic_view.c',
  'brantctl/trace_commands.c',
  'brantctl/values.c',
  'brantctl/watching.c',
  'brantctl/why_commands.c',
  'brantctl/wording.c',
)
subdir('doctor')
brantctl = executable('brantctl', brantctl_sources,
  link_with: [doctor, library_objects],
  include_directories: [root_include, public_include],
  dependencies: [jansson, libcrypto, dependency('libpcap'), dependency('libxxhash'), dependency('inih')],
  install: true)

foreach page, section : {'brantctl': '1', 'brant.conf': '5', 'brantd': '8'}
  custom_target(output: page + '.' + section, command: [brantctl, 'manual', page], capture: true,
    install: true, install_dir: get_option('mandir') / 'man' + section)
endforeach
# bash-completion loads the file that has the command's name, or that with .bash added.
foreach program : ['brantd', 'brantctl']
  custom_target(output: program + '.bash', command: [brantctl, 'completion'], capture: true,
    install: true, install_dir: get_option('datadir') / 'bash-completion/completions')
endforeach

foreach program : ['brantd', 'brantctl']
  run_command('ln', '-sfn', 'mgmt' / program, meson.project_build_root() / program, check: true)
endforeach

subdir('modules')
