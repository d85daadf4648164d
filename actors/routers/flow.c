#include "actors/routers/flow.h"

#include "actors/messaging/signal.h"

/* For what no `brant_room` tells: the awaited routee was removed, or another has drained. */
#define REVIEW_NS BRANT_MS(20)
#define PROBES_PER_HIGH_MARK 8

static bool is_dammed(const struct router *router)
{
	return timer_is_running(&router->flow.review);
}

/* Runs on the routee's worker. A slot that has a new tenant does no harm: it is judged as it is. */
static void probe_arrive(struct host *host, void *argument, bool is_discarded)
{
	uint32_t slot = (uintptr_t)argument / HOSTS_MAX;
	uint64_t place = host_worker_ref(host, (uintptr_t)argument % HOSTS_MAX).place;
	struct mailbox *mailbox;
	struct router *nested;

	if (is_discarded || !phase_takes_mail(cell_phase(&host->cells, slot)))
		return;
	mailbox = cell_mailbox(&host->cells, slot);
	nested = router_at(host, slot);
	if (mailbox && mailbox->bytes >= host->system->config.high_mark_bytes)
		pressure_dam_actor(host, &mailbox->dams, slot, place);
	else if (nested && is_dammed(nested))
		pressure_dam_actor(host, &nested->flow.dams, slot, place);
}

/*
 * A full mailbox warns the workers of its messages' senders, and a router is not their sender. So
 * now and then it asks to be warned too.
 */
static void probe(struct host *host, struct routee *routee)
{
	brant_ref actor = routee_resolve(host, routee);
	const struct host *home;
	uintptr_t packed;

	routee->unprobed_bytes = 0;
	if (brant_is_nobody(actor) || !host_knows_worker(host, actor.place))
		return;
	home = host->system->hosts[place_worker(actor.place)];
	packed = (uintptr_t)slot_of(&home->cells, actor.cell) * HOSTS_MAX + host->index;
	signal_call(host, home->index, probe_arrive, (void *)packed);
}

static bool has_room(struct host *host, const struct routee *routee)
{
	struct parcel target = { 0 };

	routee_address(routee, &target);
	return pressure_has_room(host, &target);
}

/* @return A routee to wait for, or NULL. Smallest-mailbox needs room at only one. */
static const struct routee *find_obstacle(const struct router *router)
{
	bool needs_all = router->routing != BRANT_SMALLEST_MAILBOX;
	const struct routee *obstacle = NULL;

	for (unsigned i = 0; i < router->routees.count; i++) {
		const struct routee *routee = router->routees.all[i];

		obstacle = has_room(router->host, routee) ? NULL : routee;
		if (needs_all == (obstacle != NULL))
			break;
	}
	return obstacle;
}

void flow_release(struct router *router)
{
	timer_stop(&router->host->worker.timers, &router->flow.review);
	router->flow.awaits_room = false;
	pressure_lift(&router->flow.dams);
}

static void review(struct timer *timer);

static void review_later(struct router *router)
{
	struct worker *worker = &router->host->worker;

	router->flow.review.fire = review;
	timer_start(&worker->timers, &router->flow.review, worker->now_ns + REVIEW_NS);
}

static void review(struct timer *timer)
{
	struct router *router = CONTAINER_OF(timer, struct router, flow.review);

	if (find_obstacle(router))
		review_later(router);
	else
		flow_release(router);
}

static void await_room(struct router *router, const struct routee *routee)
{
	brant_ctx *ctx = router_ctx(router);
	int rc = brant_is_nobody(routee->ref) ? brant_path_await_room(ctx, routee->path)
					      : brant_await_room(ctx, routee->ref);

	router->flow.awaits_room = rc == 0;
}

void flow_note_room(struct router *router)
{
	const struct routee *obstacle;

	if (!router->flow.awaits_room)
		return;
	obstacle = find_obstacle(router);
	if (obstacle)
		await_room(router, obstacle);
	else
		flow_release(router);
}

void flow_note_send(struct router *router, struct routee *routee, brant_ref sender, size_t size)
{
	struct host *host = router->host;
	struct flow *flow = &router->flow;

	routee->unprobed_bytes += sizeof(struct letter) + size;
	if (routee->unprobed_bytes >= host->system->config.high_mark_bytes / PROBES_PER_HIGH_MARK)
		probe(host, routee);
	if (!is_dammed(router)) {
		if (has_room(host, routee))
			return;
		review_later(router);
		await_room(router, routee);
	} else if (flow->last_dammed_place == sender.place) {
		return;
	}
	flow->last_dammed_place = sender.place;
	pressure_dam_actor(host, &flow->dams, router->tie.slot, sender.place);
}
