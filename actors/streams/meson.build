library_sources += files('confirmation.c', 'discard.c', 'graph.c', 'island.c', 'link.c', 'link_receiver.c',
  'link_sender.c', 'ports.c', 'run.c')

library_sources += files('stages/map.c', 'stages/operator.c')
library_sources += files('stages/buffer.c', 'stages/filter.c', 'stages/fold.c', 'stages/group.c',
  'stages/map_concat.c', 'stages/pile.c', 'stages/sinks.c', 'stages/slice.c', 'stages/sources.c')
library_sources += files('stages/fan_in.c', 'stages/fan_out.c', 'stages/length.c',
  'stages/reader.c', 'stages/split.c')
library_sources += files('stages/actor_ends.c', 'stages/ask.c', 'stages/feed.c',
  'stages/grouped_within.c', 'stages/inbox.c', 'stages/kill_switch.c', 'stages/outbox.c',
  'stages/queue.c', 'stages/restart.c', 'stages/restart_attempt.c', 'stages/throttle.c',
  'stages/tick.c')
