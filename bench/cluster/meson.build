import('fs').copyfile('cluster.py', 'brant-cluster')
