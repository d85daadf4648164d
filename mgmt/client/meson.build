library_sources += files('client.c', 'desk.c', 'reception.c')
