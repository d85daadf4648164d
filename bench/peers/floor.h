/* The floor: what a message costs with no supervision, limits, counters or encryption. */
#ifndef BENCH_PEERS_FLOOR_H
#define BENCH_PEERS_FLOOR_H

#include "peer.h"

/* Two loops of send and recv on loopback, both polling. */
void floor_udp_serve(void);
double floor_udp_round_trip_us(double seconds);

#endif
