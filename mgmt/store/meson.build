library_sources += files('member_file.c', 'member_store.c')
