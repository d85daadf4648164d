library_sources += files('census.c', 'badges.c', 'extraction.c',
  'hand_off.c', 'kinds.c', 'parking.c', 'region.c',
  'remembered.c',
  'resident.c', 'retirement.c', 'routing.c')
library_sources += files('cargo.c', 'duties.c', 'luggage.c')
library_sources += files('roll.c', 'roll_format.c', 'roll_store.c')
library_sources += files('data/durable.c', 'data/durable_format.c', 'data/durable_keys.c',
  'data/durable_load.c')
foreach name : ['changes', 'crdt', 'pruning', 'record', 'shape', 'store', 'summary', 'treap',
    'update', 'value', 'writing']
  library_sources += files('data/types' / name + '.c')
endforeach
foreach name : ['calls', 'exchange', 'gossip', 'intake', 'keeping', 'keys', 'listing', 'notices',
    'outbox', 'peers', 'prune', 'quorum', 'records', 'repair', 'replicator', 'replies', 'serving', 'staging']
  library_sources += files('data' / name + '.c')
endforeach
subdir('topics')
