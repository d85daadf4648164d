install_subdir('include/brant', install_dir: get_option('includedir'))

subdir('types')
