unit_tests += {'stream_stages': files('ends.c', 'rows.c', 'rows_framing.c', 'rows_timing.c',
  'test_chains.c', 'test_ends.c', 'test_examples.c', 'test_junctions.c', 'test_overflow.c', 'trial.c')}
unit_tests += {
  'stream_ends': files('stand.c', 'test_actors.c', 'test_asks.c', 'test_budget.c', 'test_core.c',
    'test_fairness.c', 'test_items.c', 'test_queues.c', 'test_restarts.c', 'test_samples.c',
    'test_timing.c') + samples,
  'sim_stream_refs': files('stand.c', 'test_refs.c'),
}
