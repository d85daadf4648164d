traffic = files('traffic.c')
unit_tests += {
  'link_cpus': files('test_cpus.c'),
  'link_frame': files('test_frame.c'),
  'link_port': files('test_port.c') + traffic,
  'link_udp': files('test_udp.c') + traffic,
}

executable('link-peer', 'peer.c', traffic, dependencies: brant_internal)
