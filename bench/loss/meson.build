shared_module('stream', 'stream.c', name_prefix: '', dependencies: brant)
import('fs').copyfile('loss.py', 'brant-loss')
