unit_tests += {'sharding': files('test_sharding.c', '../sim/crowd.c')}
unit_tests += {'placement': files('test_placement.c', '../sim/crowd.c')}
unit_tests += {'placement_policy': files('test_placement_policy.c')}
unit_tests += {'client': files('test_client.c', '../sim/crowd.c')}
unit_tests += {'sharding_entities': files('test_entities.c', 'lodger.c')}
unit_tests += {'sharding_regions': files('test_regions.c', 'lodger.c', '../sim/crowd.c')}
unit_tests += {'sharding_heirlooms': files('test_heirlooms.c', 'lodger.c', '../sim/crowd.c')}
unit_tests += {
  'remembered': files('test_remembered.c', 'test_singleton.c', '../sim/crowd.c'),
}
