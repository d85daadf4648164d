shared_module('load', 'load.c', name_prefix: '', dependencies: [brant, dependency('jansson')])
import('fs').copyfile('failover.py', 'brant-failover')
import('fs').copyfile('../demo/demo.py')
import('fs').copyfile('../postgres.py')
