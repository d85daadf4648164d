#include "tests/remoting/ether.h"

#include <stdlib.h>

void ether_open(struct ether *ether, unsigned seed)
{
	*ether = (struct ether){ .seed = seed };
	TAILQ_INIT(&ether->air);
}

void ether_close(struct ether *ether)
{
	flights_free(&ether->air);
}

static void launch(struct ether *ether, struct flight *flight)
{
	struct flight *before = TAILQ_LAST(&ether->air, flight_list);

	while (before && before->arrives_ns > flight->arrives_ns)
		before = TAILQ_PREV(before, flight_list, in_air);
	if (before)
		TAILQ_INSERT_AFTER(&ether->air, before, flight, in_air);
	else
		TAILQ_INSERT_HEAD(&ether->air, flight, in_air);
}

void ether_send(struct ether *ether, struct flight *flight, uint64_t now_ns)
{
	struct wire wire = { .link = { .loss = ether->weather.loss_percent / 100.0,
				       .duplication = ether->weather.repeat_percent / 100.0,
				       .jitter_ns = ether->weather.jitter_ns } };
	struct flight_list survivors = TAILQ_HEAD_INITIALIZER(survivors);
	uint64_t random_state = rand_r(&ether->seed);

	wire_carry(&wire, &random_state, flight, now_ns, &survivors);
	while ((flight = flights_pop(&survivors)))
		launch(ether, flight);
}

struct flight *ether_take(struct ether *ether, uint64_t now_ns)
{
	struct flight *flight = TAILQ_FIRST(&ether->air);

	return flight && flight->arrives_ns <= now_ns ? flights_pop(&ether->air) : NULL;
}

uint64_t ether_next_ns(const struct ether *ether)
{
	return TAILQ_EMPTY(&ether->air) ? TIME_NEVER : TAILQ_FIRST(&ether->air)->arrives_ns;
}
