shared_module('throng', 'throng.c', name_prefix: '', dependencies: brant)
import('fs').copyfile('watch.py', 'brant-watch')
import('fs').copyfile('../demo/demo.py')
import('fs').copyfile('../demo/interrupts.py')
