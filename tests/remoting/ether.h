/* One wire of the simulator's network, for tests that look at each datagram on it. */
#ifndef TESTS_REMOTING_ETHER_H
#define TESTS_REMOTING_ETHER_H

#include "mgmt/sim/network.h"

#define ETHER_DELAY_NS NETWORK_DEFAULT_DELAY_NS

struct weather {
	unsigned loss_percent;
	unsigned repeat_percent;
	unsigned jitter_ns;
};

struct ether {
	unsigned seed;
	struct weather weather;
	struct flight_list air; /* In the order of arrival. */
};

void ether_open(struct ether *ether, unsigned seed);
void ether_close(struct ether *ether);

void ether_send(struct ether *ether, struct flight *flight, uint64_t now_ns);
/** @return A datagram that has arrived, for the caller to free(), or NULL. */
struct flight *ether_take(struct ether *ether, uint64_t now_ns);
uint64_t ether_next_ns(const struct ether *ether);

#endif
