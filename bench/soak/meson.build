shared_module('soak', 'histories.c', 'writer.c', name_prefix: '', dependencies: brant)
import('fs').copyfile('soak.py', 'brant-soak')
foreach file : ['faults.py', 'fleet.py', 'history.py', 'verdicts.py', '../demo/demo.py',
    '../demo/interrupts.py', '../network.py', '../postgres.py']
  import('fs').copyfile(file)
endforeach
