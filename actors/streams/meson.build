library_sources += files('confirmation.c', 'graph.c', 'island.c', 'link.c', 'link_receiver.c',
  'link_sender.c', 'ports.c', 'run.c')

library_sources += files('stages/map.c', 'stages/operator.c')
