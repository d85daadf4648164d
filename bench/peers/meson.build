# brant-compare builds the peers. This target only tells clang-tidy and editors how to read them.
static_library('peers', 'caf/peer.cpp', 'floor.c', 'floor_udp.c', 'zeromq.c',
  build_by_default: false)
