unit_tests += {
  'bench': files('operation/test_bench.c'),
  'config': files('test_config.c'),
  'health': files('operation/test_health.c'),
  'modules': files('test_modules.c'),
  'sections': files('test_sections.c'),
  'node': files('test_node.c'),
  'rebirth': files('test_rebirth.c'),
}

foreach name : ['desk', 'faulty', 'lookout', 'tardy', 'tuned', 'ward']
  shared_module(name, 'modules' / name + '.c', name_prefix: '', dependencies: brant)
endforeach
shared_module('scout', 'modules/scout.c', name_prefix: '',
  dependencies: [brant, dependency('threads')])
shared_module('witness', 'modules/witness.c', name_prefix: '', dependencies: brant)
shared_module('babbler', 'modules/babbler.c', name_prefix: '', dependencies: brant)
shared_module('account', 'modules/account.c', name_prefix: '', dependencies: brant)
shared_module('beacon', 'modules/beacon.c', name_prefix: '', dependencies: brant)
shared_module('bazaar', 'operation/bazaar.c', name_prefix: '', dependencies: brant)
shared_module('exporter', 'modules/exporter.c', name_prefix: '', dependencies: brant)
executable('embedder', 'embedder.c', dependencies: brant)

foreach version : ['old', 'new']
  name = 'depot_' + version
  generated = custom_target(input: 'modules' / name + '.proto',
    output: [name + '.pb-c.c', name + '.pb-c.h'],
    command: [protoc, '--proto_path', meson.current_source_dir() / 'modules', '--c_out=@OUTDIR@',
      '@PLAINNAME@'])
  shared_module(name, 'modules/depot.c', generated, name_prefix: '',
    c_args: '-DIS_' + version.to_upper(), dependencies: [brant, brant_protobuf])
endforeach

executable('journal_probe', 'postgresql/probe.c', dependencies: [brant, dependency('dl')])

foreach version : ['1', '2']
  shared_module('meters_' + version, 'modules/meters.c', name_prefix: '',
    c_args: '-DVERSION=' + version, dependencies: brant)
endforeach

shared_module('mishaps', 'modules/mishaps.c', name_prefix: '', dependencies: brant)
