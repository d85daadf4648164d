library_sources += files('delta.c', 'hub.c', 'key.c', 'listing.c', 'loss.c', 'mediator.c', 'publishing.c',
  'registry.c', 'spread.c', 'state.c', 'strain.c', 'stream_ends.c', 'subscription.c', 'sync.c')
