unit_tests += {'sharding': files('test_sharding.c')}
trail = files('trail.c', 'entities.c', 'judge.c',
  '../sim/cheap_keys.c')
unit_tests += {'sharding_storms': files('test_storms.c') + trail}
unit_tests += {'sharding_failures': files('test_failures.c', 'test_closing.c') + trail}
unit_tests += {'placement': files('test_placement.c')}
unit_tests += {'placement_policy': files('test_placement_policy.c')}
unit_tests += {'client': files('test_client.c') + samples}
unit_tests += {'sharding_entities': files('test_entities.c')}
unit_tests += {'sharding_regions': files('test_regions.c')}
unit_tests += {'sharding_heirlooms': files('test_heirlooms.c')}
unit_tests += {'sharding_moves': files('tenant.c', 'test_cargo.c', 'test_move_steps.c',
  'test_moves.c')}
unit_tests += {
  'remembered': files('test_remembered.c', 'test_singleton.c'),
}
