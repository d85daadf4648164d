foreach name : ['logics', 'races', 'pools', 'load']
  unit_tests += {'router_' + name: files('test_' + name + '.c')}
endforeach
