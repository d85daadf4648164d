unit_tests += {
  'sim_push': files('stand_in.c', 'test_session_storms.c', 'test_sessions.c',
    'test_session_strains.c', 'test_stored.c',
    '../../mgmt/sim/cheap_keys.c') + push_parser_sources + push_session_sources + samples,
}
unit_tests += {'push_packets': files('test_packets.c') + push_parser_sources}
shared_module('doorman', 'doorman.c', name_prefix: '', dependencies: brant_push,
  gnu_symbol_visibility: 'hidden')
shared_module('concierge', 'concierge.c', name_prefix: '', dependencies: brant_push,
  gnu_symbol_visibility: 'hidden')
