unit_tests += {'stream_stages': files('ends.c', 'rows.c', 'rows_framing.c', 'test_chains.c',
  'test_examples.c', 'test_junctions.c', 'test_overflow.c', 'trial.c')}
