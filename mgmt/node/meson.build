library_sources += files('management.c', 'modules.c', 'link.c', 'network.c', 'node.c',
  'machine.c', 'protocols.c',
  '../config/check.c', '../config/config.c', '../config/file.c', '../config/forms.c',
  '../config/key_file.c', '../config/keys.c', '../config/lookup.c', '../config/nearest.c',
  '../config/quantity.c', '../config/reference.c', '../config/text.c',
  '../config/layout.c', '../config/section.c', '../config/settings.c', '../config/value.c',
  '../control/answer.c', '../control/command.c', '../control/control.c',
  '../control/message_commands.c', '../control/node_commands.c', '../control/socket.c',
  '../control/diagnosis_commands.c', '../control/wire.c')
library_sources += files('journal.c', 'rebirth.c', 'unanswered.c')
library_sources += files('../control/peer_commands.c', '../control/member_commands.c',
  '../control/event_commands.c', '../control/operator_commands.c')
library_dependencies += [dependency('libuv'), dependency('inih'), dependency('dl'), jansson,
  libcrypto]
library_sources += files('../control/import_batch.c', '../control/import_commands.c',
  '../control/journal_commands.c', '../control/pager.c', '../control/spelling.c',
  '../control/survey_commands.c')
library_sources += files('../control/inquiry.c', '../control/shard_commands.c')
