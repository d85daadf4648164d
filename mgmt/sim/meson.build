library_sources += files('link.c', 'network.c', 'node.c', 'platform.c', 'schedule.c', 'sim.c')
