shared_module('stream', 'stream.c', name_prefix: '', dependencies: brant)
import('fs').copyfile('loss.py', 'brant-loss')
import('fs').copyfile('../demo/interrupts.py')
import('fs').copyfile('../network.py')
