shared_module('demo', 'demo.c', 'gateway.c', 'rally.c', name_prefix: '', dependencies: brant)
import('fs').copyfile('demo.py', 'brant-demo')
import('fs').copyfile('interrupts.py')
