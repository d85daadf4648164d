library_sources += files('journal.c', 'link.c', 'network.c', 'node.c', 'platform.c', 'schedule.c', 'sim.c')
