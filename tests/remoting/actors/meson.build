foreach name : ['messaging', 'watch', 'permission', 'spawn', 'routers']
  unit_tests += {'far_' + name: files('stage.c', 'test_' + name + '.c') + lab}
endforeach
