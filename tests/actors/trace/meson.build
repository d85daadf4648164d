unit_tests += {
  'trace': files('test_trace.c', 'trail.c'),
  'far_trace': files('test_far_trace.c', 'trail.c'),
  'trace_story': files('test_story.c', '../../../mgmt/brantctl/story.c'),
}
shared_module('relay', 'relay.c', name_prefix: '', dependencies: brant)
