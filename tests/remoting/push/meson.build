unit_tests += {
  'sim_push': files('stand_in.c', 'test_session_storms.c', 'test_sessions.c',
    '../../mgmt/sim/cheap_keys.c') + push_parser_sources + push_session_sources,
}
