/* Datagrams in memory: lost, repeated, delayed and reordered as a seed decides. */
#ifndef MGMT_SIM_NETWORK_H
#define MGMT_SIM_NETWORK_H

#include <sys/queue.h>

#include <brant/sim.h>

#include "dataplane/link/link.h"
#include "dataplane/random.h"
#include "dataplane/timer.h"

#define NETWORK_DEFAULT_DELAY_NS BRANT_US(10)

/** A datagram. Whoever holds it may free() it. */
struct flight {
	struct timer landing;
	TAILQ_ENTRY(flight) in_air;
	uint64_t arrives_ns;
	struct net_address from;
	struct net_address to;
	bool is_data; /* It is not for a listening address. */
	size_t size;
	uint8_t bytes[];
};

TAILQ_HEAD(flight_list, flight);

/** One direction between two machines. Zero is a sound one. */
struct wire {
	brant_sim_link link;
	uint64_t busy_until_ns; /* With sending what has been queued. */
	bool is_cut;
};

/** Zero is empty. */
struct network {
	uint64_t random_state;
	struct timers air; /* The flights, in the order of their landing. */
};

static inline bool is_chance(double number)
{
	return number >= 0 && number <= 1;
}

static inline bool chance_happens(uint64_t *random_state, double chance)
{
	return chance > 0 && (double)(random_next(random_state) >> 11) * 0x1p-53 < chance;
}

/** The bytes are not set. @return NULL without memory. */
struct flight *flight_create(struct net_address from, struct net_address to, size_t size);
struct flight *flight_copy(const struct flight *flight);
/** @return The first of @p list, which leaves it, or NULL. */
struct flight *flights_pop(struct flight_list *list);
void flights_free(struct flight_list *list);

/** Decide the fate of @p flight: it is freed, or joins @p survivors with any copy of it. */
void wire_carry(struct wire *wire, uint64_t *random_state, struct flight *flight, uint64_t now_ns,
		struct flight_list *survivors);

/** Ownership: takes @p flight. */
void network_send(struct network *network, struct wire *wire, struct flight *flight,
		  uint64_t now_ns);
/** @return A flight that has landed by @p now_ns, which is the caller's, or NULL. */
struct flight *network_take(struct network *network, uint64_t now_ns);
void network_close(struct network *network);

static inline uint64_t network_next_ns(const struct network *network)
{
	return timers_next_ns(&network->air);
}

#endif
