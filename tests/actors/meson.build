foreach name : ['messaging', 'overload', 'tree']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach
