unit_tests += {'link_tcp': files('test_tcp.c', '../link/traffic.c')}
