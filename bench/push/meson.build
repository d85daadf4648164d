import('fs').copyfile('compare.py', 'brant-push-bench')
foreach file : ['load.js', 'server.js', '../demo/demo.py', '../demo/interrupts.py']
  import('fs').copyfile(file)
endforeach
