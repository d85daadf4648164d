library_sources += files('agent.c', 'book.c', 'coordinator.c', 'policy.c', 'wards.c')
