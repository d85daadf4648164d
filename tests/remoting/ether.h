/* Datagrams in flight in memory, lost, repeated and reordered as a seed decides. */
#ifndef TESTS_REMOTING_ETHER_H
#define TESTS_REMOTING_ETHER_H

#include <sys/queue.h>

#include "dataplane/clock.h"
#include "dataplane/link/link.h"

#define ETHER_DELAY_NS BRANT_US(10)

struct flight {
	TAILQ_ENTRY(flight) in_air;
	uint64_t arrives_ns;
	struct net_address from;
	struct net_address to;
	size_t size;
	uint8_t bytes[];
};

struct weather {
	unsigned loss_percent;
	unsigned repeat_percent;
	unsigned jitter_ns;
};

struct ether {
	unsigned seed;
	struct weather weather;
	TAILQ_HEAD(flight_list, flight) air;
};

void ether_open(struct ether *ether, unsigned seed);
void ether_close(struct ether *ether);

/** Ownership: the caller's, to free() or to give to ether_send(). */
struct flight *flight_create(struct net_address from, struct net_address to, size_t size);
struct flight *flight_copy(const struct flight *flight);
void flights_free(struct flight_list *list);

void ether_send(struct ether *ether, struct flight *flight, uint64_t now_ns);
/** @return A datagram that has arrived, for the caller to free(), or NULL. */
struct flight *ether_take(struct ether *ether, uint64_t now_ns);
uint64_t ether_next_ns(const struct ether *ether);

#endif
