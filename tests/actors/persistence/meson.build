test('persistence', executable('test_persistence', 'commands.c', 'failures.c', 'office.c',
  'replays.c', 'sample.c', 'snapshots.c', 'purse.c', test_protos,
  include_directories: include_directories('../types'),
  link_with: test_support, dependencies: [brant_protobuf, brant_internal, cunit]), timeout: 120)
