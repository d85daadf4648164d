foreach name : ['chaos', 'messaging', 'overload', 'tree']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach

foreach name : ['behaviour', 'events', 'large_family', 'life_cycle', 'mailboxes', 'selection',
                'supervision']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach

unit_tests += {
  'dispatchers': files('test_dispatchers.c', 'test_io.c'),
  'misuse': files('test_misuse.c'),
}
