#include "tests/remoting/ether.h"

#include <string.h>

#include "tests/remoting/dice.h"

void ether_open(struct ether *ether, unsigned seed)
{
	*ether = (struct ether){ .seed = seed };
	TAILQ_INIT(&ether->air);
}

void ether_close(struct ether *ether)
{
	flights_free(&ether->air);
}

void flights_free(struct flight_list *list)
{
	struct flight *flight = TAILQ_FIRST(list);

	TAILQ_INIT(list);
	while (flight) {
		struct flight *next = TAILQ_NEXT(flight, in_air);

		free(flight);
		flight = next;
	}
}

struct flight *flight_create(struct net_address from, struct net_address to, size_t size)
{
	struct flight *flight = malloc(sizeof(*flight) + size);

	if (!flight)
		abort();
	*flight = (struct flight){ .from = from, .to = to, .size = size };
	return flight;
}

struct flight *flight_copy(const struct flight *flight)
{
	struct flight *copy = flight_create(flight->from, flight->to, flight->size);

	memcpy(copy->bytes, flight->bytes, flight->size);
	return copy;
}

static void launch(struct ether *ether, struct flight *flight, uint64_t now_ns)
{
	struct flight *before = TAILQ_LAST(&ether->air, flight_list);

	flight->arrives_ns =
		now_ns + ETHER_DELAY_NS + roll(&ether->seed, ether->weather.jitter_ns + 1);
	while (before && before->arrives_ns > flight->arrives_ns)
		before = TAILQ_PREV(before, flight_list, in_air);
	if (before)
		TAILQ_INSERT_AFTER(&ether->air, before, flight, in_air);
	else
		TAILQ_INSERT_HEAD(&ether->air, flight, in_air);
}

void ether_send(struct ether *ether, struct flight *flight, uint64_t now_ns)
{
	if (chance(&ether->seed, ether->weather.loss_percent)) {
		free(flight);
		return;
	}
	if (chance(&ether->seed, ether->weather.repeat_percent))
		launch(ether, flight_copy(flight), now_ns);
	launch(ether, flight, now_ns);
}

struct flight *ether_take(struct ether *ether, uint64_t now_ns)
{
	struct flight *flight = TAILQ_FIRST(&ether->air);

	if (!flight || flight->arrives_ns > now_ns)
		return NULL;
	TAILQ_REMOVE(&ether->air, flight, in_air);
	return flight;
}

uint64_t ether_next_ns(const struct ether *ether)
{
	return TAILQ_EMPTY(&ether->air) ? TIME_NEVER : TAILQ_FIRST(&ether->air)->arrives_ns;
}
