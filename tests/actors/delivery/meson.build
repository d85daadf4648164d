unit_tests += {
  'delivery': files('test_delivery.c', 'post.c'),
  'delivery_flow': files('test_flow.c', 'post.c'),
  'delivery_storms': files('test_storms.c', 'post.c'),
}
shared_module('transfer', 'transfer.c', name_prefix: '', dependencies: brant)
