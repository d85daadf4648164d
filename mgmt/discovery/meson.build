library_sources += files('answer.c', 'resolver.c', 'seed.c', 'seeds.c')
# c-ares gives no TTL for SRV records, so libresolv's parser reads it.
library_dependencies += [dependency('libcares'), cc.find_library('resolv')]
