#include "mgmt/sim/network.h"

#include <stdlib.h>

#include "dataplane/random.h"

#define DEFAULT_QUEUE_BYTES KIB(256)
#define DEFAULT_REORDERING_DELAYS 4

struct flight *flight_create(struct net_address from, struct net_address to, size_t size)
{
	struct flight *flight = malloc(sizeof(*flight) + size);

	if (flight)
		*flight = (struct flight){ .from = from, .to = to, .size = size };
	return flight;
}

struct flight *flight_copy(const struct flight *flight)
{
	struct flight *copy = flight_create(flight->from, flight->to, flight->size);

	if (copy)
		memcpy(copy->bytes, flight->bytes, flight->size);
	return copy;
}

struct flight *flights_pop(struct flight_list *list)
{
	struct flight *flight = TAILQ_FIRST(list);

	if (flight)
		TAILQ_REMOVE(list, flight, in_air);
	return flight;
}

void flights_free(struct flight_list *list)
{
	struct flight *next;

	for (struct flight *flight = TAILQ_FIRST(list); flight; flight = next) {
		next = TAILQ_NEXT(flight, in_air);
		free(flight);
	}
	TAILQ_INIT(list);
}

static uint64_t up_to(uint64_t *random_state, uint64_t most)
{
	return most ? 1 + random_next(random_state) % most : 0;
}

static uint64_t pick_arrival_ns(const struct wire *wire, uint64_t *random_state)
{
	const brant_sim_link *link = &wire->link;
	uint64_t delay_ns = link->delay_ns ?: NETWORK_DEFAULT_DELAY_NS;
	uint64_t held_max_ns = link->reordering_ns ?: DEFAULT_REORDERING_DELAYS * delay_ns;

	delay_ns = time_after(delay_ns, up_to(random_state, link->jitter_ns));
	if (chance_happens(random_state, link->reordering))
		delay_ns = time_after(delay_ns, up_to(random_state, held_max_ns));
	return time_after(wire->busy_until_ns, delay_ns);
}

/* A packet that finds the wire idle is taken, however small the queue. @return Whether it fits. */
static bool enqueue(struct wire *wire, size_t packet_bytes, uint64_t now_ns)
{
	uint64_t queue_bytes = wire->link.queue_bytes ?: DEFAULT_QUEUE_BYTES;
	uint64_t backlog_ns = wire->busy_until_ns - MIN(wire->busy_until_ns, now_ns);
	double byte_ns;

	if (!wire->link.bits_per_second) {
		wire->busy_until_ns = now_ns;
		return true;
	}
	byte_ns = 8e9 / (double)wire->link.bits_per_second;
	if (backlog_ns && (double)backlog_ns / byte_ns + (double)packet_bytes > (double)queue_bytes)
		return false;
	wire->busy_until_ns = now_ns + backlog_ns + (uint64_t)((double)packet_bytes * byte_ns);
	return true;
}

void wire_carry(struct wire *wire, uint64_t *random_state, struct flight *flight, uint64_t now_ns,
		struct flight_list *survivors)
{
	const brant_sim_link *link = &wire->link;
	size_t packet_bytes = flight->size + LINK_IP_UDP_HEADER_BYTES;
	struct flight *copy;

	if (wire->is_cut || (link->mtu_bytes && packet_bytes > link->mtu_bytes) ||
	    !enqueue(wire, packet_bytes, now_ns) || chance_happens(random_state, link->loss) ||
	    (flight->is_data && chance_happens(random_state, link->data_loss))) {
		free(flight);
		return;
	}
	copy = chance_happens(random_state, link->duplication) ? flight_copy(flight) : NULL;
	if (copy) {
		copy->arrives_ns = pick_arrival_ns(wire, random_state);
		TAILQ_INSERT_TAIL(survivors, copy, in_air);
	}
	flight->arrives_ns = pick_arrival_ns(wire, random_state);
	TAILQ_INSERT_TAIL(survivors, flight, in_air);
}

void network_send(struct network *network, struct wire *wire, struct flight *flight,
		  uint64_t now_ns)
{
	struct flight_list survivors = TAILQ_HEAD_INITIALIZER(survivors);

	wire_carry(wire, &network->random_state, flight, now_ns, &survivors);
	while ((flight = flights_pop(&survivors)))
		timer_start(&network->air, &flight->landing, flight->arrives_ns);
}

struct flight *network_take(struct network *network, uint64_t now_ns)
{
	struct timer *landing = network->air.first;

	if (!landing || landing->due_ns > now_ns)
		return NULL;
	timer_stop(&network->air, landing);
	return CONTAINER_OF(landing, struct flight, landing);
}

void network_close(struct network *network)
{
	while (network->air.first)
		free(network_take(network, TIME_NEVER));
}
