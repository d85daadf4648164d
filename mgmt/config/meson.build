library_sources += files(
  'check.c',
  'config.c',
  'file.c',
  'forms.c',
  'key_file.c',
  'keys.c',
  'layout.c',
  'listing.c',
  'lookup.c',
  'nearest.c',
  'quantity.c',
  'reference.c',
  'section.c',
  'settings.c',
  'text.c',
  'value.c',
)
library_dependencies += dependency('inih')
