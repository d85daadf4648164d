unit_tests += {'seeds': files('dnsmasq.c', 'test_seeds.c')}
