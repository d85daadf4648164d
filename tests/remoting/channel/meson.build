
unit_tests += {
  'remoting_congestion': files('test_congestion.c'),
  'remoting_paths': files('test_paths.c'),
  'remoting_queues': files('test_queues.c'),
}
