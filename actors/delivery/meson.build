library_sources += files('courier.c', 'inbox.c', 'outbox.c')
