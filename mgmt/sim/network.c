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
		TAILQ_REMOVE(list, flight, in_list);
	return flight;
}

void flights_free(struct flight_list *list)
{
	struct flight *next;

	for (struct flight *flight = TAILQ_FIRST(list); flight; flight = next) {
		next = TAILQ_NEXT(flight, in_list);
		free(flight);
	}
	TAILQ_INIT(list);
}

static bool happens(struct network *network, double chance)
{
	return chance > 0 && (double)(random_next(&network->random_state) >> 11) * 0x1p-53 < chance;
}

static uint64_t up_to(struct network *network, uint64_t most)
{
	return most ? 1 + random_next(&network->random_state) % most : 0;
}

static void launch(struct network *network, const brant_sim_link *link, struct flight *flight,
		   uint64_t sent_ns)
{
	uint64_t delay_ns = link->delay_ns ?: NETWORK_DEFAULT_DELAY_NS;
	uint64_t held_max_ns = link->reordering_ns ?: DEFAULT_REORDERING_DELAYS * delay_ns;

	if (!flight)
		return;
	delay_ns = time_after(delay_ns, up_to(network, link->jitter_ns));
	if (happens(network, link->reordering))
		delay_ns = time_after(delay_ns, up_to(network, held_max_ns));
	timer_start(&network->air, &flight->landing, time_after(sent_ns, delay_ns));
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

void network_send(struct network *network, struct wire *wire, struct flight *flight,
		  uint64_t now_ns)
{
	const brant_sim_link *link = &wire->link;
	size_t packet_bytes = flight->size + LINK_IP_UDP_HEADER_BYTES;

	if (wire->is_cut || (link->mtu_bytes && packet_bytes > link->mtu_bytes) ||
	    !enqueue(wire, packet_bytes, now_ns) || happens(network, link->loss)) {
		free(flight);
		return;
	}
	if (happens(network, link->duplication))
		launch(network, link, flight_copy(flight), wire->busy_until_ns);
	launch(network, link, flight, wire->busy_until_ns);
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
