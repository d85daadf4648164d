foreach name : ['logics', 'races', 'pools', 'load']
  unit_tests += {'router_' + name: files('crew.c', 'test_' + name + '.c')}
endforeach
