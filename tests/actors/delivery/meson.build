unit_tests += {
  'delivery': files('test_delivery.c'),
  'delivery_flow': files('test_flow.c'),
  'delivery_storms': files('test_storms.c', '../../mgmt/sim/cheap_keys.c'),
}
shared_module('transfer', 'transfer.c', name_prefix: '', dependencies: brant)

test('delivery_sample',
  executable('test_delivery_sample', 'test_sample.c',
    link_with: test_support, dependencies: [brant_internal, cunit]),
  env: {'BRANT_DELIVERY_SAMPLE': meson.current_source_dir() / 'records-1.bin'})
