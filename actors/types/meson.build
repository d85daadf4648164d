library_sources += files('json.c', 'json_field.c', 'json_syntax.c', 'registry.c')
library_dependencies += [jansson, libcrypto]
