unit_tests += {
  'config': files('test_config.c'),
  'node': files('test_node.c'),
}

foreach name : ['desk', 'faulty']
  shared_module(name, 'modules' / name + '.c', name_prefix: '', dependencies: brant)
endforeach
executable('embedder', 'embedder.c', dependencies: brant)
