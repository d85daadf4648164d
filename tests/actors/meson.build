foreach name : ['chaos', 'messaging', 'overload', 'tree']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach

foreach name : ['behaviour', 'dispatchers', 'events', 'large_family', 'life_cycle', 'mailboxes',
                'selection', 'supervision']
  unit_tests += {name: files('test_' + name + '.c')}
endforeach

unit_tests += {
  'misuse': files('test_misuse.c'),
}
