foreach name : ['messaging', 'overload', 'tree']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach

foreach name : ['behaviour', 'life_cycle', 'selection', 'supervision']
  unit_tests += {name: files('test_' + name + '.c', 'puppet.c')}
endforeach
