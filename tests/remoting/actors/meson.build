foreach name : ['messaging', 'watch', 'permission', 'spawn', 'routers']
  unit_tests += {'far_' + name: files('test_' + name + '.c')}
endforeach
