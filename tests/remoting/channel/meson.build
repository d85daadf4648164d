channel_lab = files('../probe.c') + lab

unit_tests += {
  'remoting_congestion': files('test_congestion.c', '../ether.c'),
  'remoting_paths': files('test_paths.c') + channel_lab,
  'remoting_queues': files('test_queues.c') + channel_lab,
}
