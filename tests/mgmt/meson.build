unit_tests += {
  'config': files('test_config.c'),
  'modules': files('test_modules.c'),
  'sections': files('test_sections.c'),
  'node': files('test_node.c'),
}

foreach name : ['desk', 'faulty', 'tuned', 'ward']
  shared_module(name, 'modules' / name + '.c', name_prefix: '', dependencies: brant)
endforeach
executable('embedder', 'embedder.c', dependencies: brant)
