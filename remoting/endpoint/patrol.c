/*
 * An lcore sounds its paths to the cluster's members, and tells the management thread of those that
 * stay silent. That is no verdict yet, since the lcore at the other end may only be held up.
 */
#include "remoting/endpoint/state.h"

#define CALM_PERIOD_NS BRANT_MS(500)
/* With this many tries before a verdict, loss alone does not bring one about. */
#define DOUBTFUL_PERIOD_NS BRANT_MS(100)

/* Every port of both nodes is on one of the standing paths. Others count while they are in use. */
static bool is_on_patrol(const struct endpoint *endpoint, const struct association *association,
			 unsigned lcore)
{
	unsigned fewer = MIN(endpoint->config->profile.lcores, association->listing.profile.lcores);
	const struct conduit *conduit = association->conduits[lcore];

	return lcore % fewer == place_worker(endpoint->place) % fewer ||
	       (conduit && !sender_is_idle(&conduit->channel.sender));
}

/* @return A bit for each of the member's lcores that has not answered since the last round. */
static uint64_t sound_member(struct endpoint *endpoint, struct association *association)
{
	uint64_t silent = 0;

	for (unsigned lcore = 0; lcore < association->listing.profile.lcores; lcore++) {
		struct conduit *conduit;

		if (!is_on_patrol(endpoint, association, lcore))
			continue;
		conduit = conduit_get(endpoint, association, lcore);
		silent |= (uint64_t)!channel_check_path(&conduit->channel) << lcore;
		conduit_mark_ready(conduit);
	}
	return silent;
}

static void report(struct endpoint *endpoint, const struct association *association,
		   bool is_attentive)
{
	struct doubt doubt = { .session = association->listing.session.id,
			       .lcore = place_worker(endpoint->place),
			       .round = endpoint->patrol.rounds,
			       .silent = association->silent_lcores,
			       .is_attentive = is_attentive };
	uint64_t subject = (uint64_t)doubt.session << 32 | (uint32_t)doubt.round << 8 | doubt.lcore;

	endpoint_request(endpoint, &(struct request){ REQUEST_DOUBT, subject, .doubt = doubt });
}

static void make_round(struct timer *timer)
{
	struct endpoint *endpoint = CONTAINER_OF(timer, struct endpoint, patrol.timer);
	_Atomic uint8_t *vigil =
		&endpoint->config->directory->vigils[place_worker(endpoint->place)];
	struct patrol *patrol = &endpoint->patrol;
	bool is_attentive = endpoint->scratch.drained_ns > patrol->last_ns;
	uint64_t period_ns = TIME_NEVER;

	patrol->rounds++;
	patrol->last_ns = endpoint->worker->now_ns;
	atomic_fetch_add_explicit(vigil, is_attentive, memory_order_relaxed);
	for (struct association *association = association_next(endpoint, NULL); association;
	     association = association_next(endpoint, association)) {
		uint64_t were_silent = association->silent_lcores;

		association->silent_lcores =
			association->is_member ? sound_member(endpoint, association) : 0;
		if (were_silent || association->silent_lcores)
			report(endpoint, association, is_attentive);
		if (association->is_member)
			period_ns = MIN(period_ns, association->silent_lcores ? DOUBTFUL_PERIOD_NS
									      : CALM_PERIOD_NS);
	}
	if (period_ns != TIME_NEVER)
		timer_start(&endpoint->worker->timers, timer, patrol->last_ns + period_ns);
}

void patrol_begin(struct endpoint *endpoint)
{
	struct timer *timer = &endpoint->patrol.timer;

	timer->fire = make_round;
	if (!timer_is_running(timer))
		timer_start(&endpoint->worker->timers, timer,
			    endpoint->worker->now_ns + DOUBTFUL_PERIOD_NS);
}
