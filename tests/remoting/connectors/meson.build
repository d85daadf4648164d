executable('hose', 'hose.c', override_options: quickly,
  dependencies: [brant_mqtt, brant_postgresql])
