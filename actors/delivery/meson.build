library_sources += files('courier.c', 'flow.c', 'inbox.c', 'outbox.c')
