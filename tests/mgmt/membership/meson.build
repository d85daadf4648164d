foreach name : ['joining', 'partitions', 'storms']
  unit_tests += {'membership_' + name: files('test_' + name + '.c')}
endforeach
