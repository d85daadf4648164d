library_sources += files('clerks.c', 'command.c', 'desk.c', 'entity.c', 'journal.c', 'memory.c',
  'record.c', 'replay.c', 'retention.c', 'scroll.c', 'snapshot.c', 'write.c')
