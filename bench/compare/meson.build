import('fs').copyfile('brant_compare.py', 'brant-compare')
foreach file : ['chart.py', 'matchups.py', 'peers.py', 'programs.py', 'results.py',
    'standings.py', 'table.py', 'trials.py', '../demo/demo.py', '../demo/interrupts.py']
  import('fs').copyfile(file)
endforeach
