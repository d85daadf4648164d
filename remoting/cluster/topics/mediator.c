/*
 * The mediator: it carries the registry's messages, follows the members and keeps the promises.
 * It starts with the first subscription, here or on another member. Thread: the first lcore.
 */
#include "remoting/cluster/topics/state.h"

#include <errno.h>

#include "actors/cluster/members.h"
#include "actors/life/spawn.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"

#define REGISTRY_PATH TOPICS_ROOT ":R/registry"
#define PROMISES_PER_STEP_MAX 256

struct topic_mediator {
	struct tie tie; /* Of its actor, so that it ends with that. */
	struct host *host;
	struct topics *topics;
	brant_ref actor;
	struct timer step;
	uint64_t gossip_ns;
	bool has_new_view;
	bool awaits_cluster; /* So it cannot know yet who has to be told. */
};

static struct route *route_to(struct topic_mediator *mediator, uint64_t node)
{
	struct route *route;

	return topics_route(mediator->host, node, &route) == BRANT_REASON_NONE ? route : NULL;
}

/* What cannot go now is not sent at all, since a delta is repeated until it is answered. */
static void send_to(struct topic_mediator *mediator, uint64_t node, uint32_t type,
		    const void *bytes, size_t size)
{
	struct route *route = route_to(mediator, node);
	struct parcel parcel = { .path = REGISTRY_PATH,
				 .path_size = strlen(REGISTRY_PATH),
				 .type = type,
				 .size = size,
				 .sender = mediator->actor,
				 .data = bytes };

	if (!route || !route_admits(route, &parcel) || !route_push(route, &parcel, NEED_RELIEF))
		return;
	counter_add(&mediator->host->tally.sent, 1);
	counter_add(&mediator->topics->delta_bytes, size);
}

/* @return When the next is due. */
static uint64_t send_deltas(struct topic_mediator *mediator, uint64_t now_ns)
{
	struct topic_sync *sync = &mediator->topics->sync;
	uint8_t delta[TOPIC_DELTA_MAX_BYTES];
	struct topic_peer *peer;
	uint64_t due_ns;

	if (now_ns >= mediator->gossip_ns) {
		sync_check_next(sync);
		mediator->gossip_ns = now_ns + topics_settings(mediator->host)->gossip_ns;
	}
	due_ns = TAILQ_EMPTY(&sync->peers) ? TIME_NEVER : mediator->gossip_ns;
	TAILQ_FOREACH(peer, &sync->peers, in_sync) {
		if (sync_due_ns(sync, peer) <= now_ns)
			send_to(mediator, peer->node, BRANT_ID(brant_topic_delta), delta,
				sync_write_delta(sync, peer, now_ns, delta));
		due_ns = MIN(due_ns, sync_due_ns(sync, peer));
	}
	return due_ns;
}

static void promise_free_first(struct topics *topics, struct topic_promises *promises)
{
	struct topic_promise *promise = STAILQ_FIRST(promises);

	STAILQ_REMOVE_HEAD(promises, in_topics);
	pool_free(&topics->registry.pool, promise, promise_bytes(promise->name_size));
}

void promises_drop(struct topics *topics)
{
	STAILQ_CONCAT(&topics->void_promises, &topics->promises);
	while (!STAILQ_EMPTY(&topics->void_promises))
		promise_free_first(topics, &topics->void_promises);
}

static void acknowledge(struct topic_mediator *mediator, const struct topic_promise *promise,
			uint32_t unaware)
{
	union {
		struct brant_subscribed head;
		char bytes[sizeof(struct brant_subscribed) + BRANT_TOPIC_NAME_MAX + 1];
	} answer = { .head = { .tag = promise->tag, .unaware = unaware } };

	_Static_assert(sizeof(struct brant_unsubscribed) == sizeof(answer.head), "one layout");
	if (!host_is_local(mediator->host, promise->actor.place))
		return;
	memcpy(answer.bytes + sizeof(answer.head), promise->name, promise->name_size);
	counter_add(&mediator->host->tally.sent, 1);
	post_onward(mediator->host,
		    &(struct parcel){ .to = promise->actor,
				      .type = promise->type,
				      .size = sizeof(answer.head) + promise->name_size,
				      .sender = host_nobody(mediator->host),
				      .data = &answer },
		    NEED_PROMISED);
}

/* @return When to look again. */
static uint64_t keep_promises(struct topic_mediator *mediator, uint64_t now_ns)
{
	struct topics *topics = mediator->topics;

	for (unsigned i = 0; i < PROMISES_PER_STEP_MAX; i++) {
		const struct topic_promise *promise = STAILQ_FIRST(&topics->promises);
		const struct topic_peer *peer;
		uint32_t unaware = mediator->awaits_cluster;

		if (!promise)
			return TIME_NEVER;
		if (mediator->awaits_cluster && now_ns < promise->deadline_ns)
			return promise->deadline_ns;
		TAILQ_FOREACH(peer, &topics->sync.peers, in_sync) {
			if (peer->confirmed >= promise->version)
				continue;
			if (peer->is_reachable && now_ns < promise->deadline_ns)
				return promise->deadline_ns;
			unaware++;
		}
		acknowledge(mediator, promise, unaware);
		promise_free_first(topics, &topics->promises);
	}
	return now_ns;
}

static bool is_peer(const brant_member *member)
{
	return member && !member->is_self && member->status <= BRANT_MEMBER_EXITING;
}

/* With the lock. */
static void follow_members(struct topic_mediator *mediator)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(mediator->host->system);
	struct topic_sync *sync = &mediator->topics->sync;
	struct topic_peer *peer;
	struct topic_peer *next;

	TAILQ_FOREACH_SAFE(peer, &sync->peers, in_sync, next)
		if (!is_peer(topics_member(mediator->host, peer->node)))
			sync_remove(sync, peer);
	mediator->awaits_cluster = mediator->host->system->config.sharding.expects_others;
	for (const brant_member *at = view->members; at < view->members + view->count; at++) {
		mediator->awaits_cluster &= at->is_self && at->status < BRANT_MEMBER_UP;
		if (!is_peer(at))
			continue;
		peer = sync_find(sync, at->incarnation) ?: sync_add(sync, at->incarnation);
		peer->is_reachable = at->is_reachable;
	}
	rcu_leave(entered);
}

static void step(struct timer *timer)
{
	struct topic_mediator *mediator = CONTAINER_OF(timer, struct topic_mediator, step);
	struct worker *worker = &mediator->host->worker;
	struct topics *topics = mediator->topics;
	uint64_t due_ns;
	uint64_t promise_ns;

	if (mediator->host->is_fenced)
		return;
	pthread_mutex_lock(&topics->lock);
	if (mediator->has_new_view)
		follow_members(mediator);
	mediator->has_new_view = false;
	due_ns = send_deltas(mediator, worker->now_ns);
	promise_ns = keep_promises(mediator, worker->now_ns);
	due_ns = sync_tidy(&topics->sync) ? 0 : MIN(due_ns, promise_ns);
	pthread_mutex_unlock(&topics->lock);
	if (due_ns != TIME_NEVER)
		timer_start(&worker->timers, timer, MAX(due_ns, worker->now_ns + 1));
}

static void step_soon(struct topic_mediator *mediator)
{
	struct worker *worker = &mediator->host->worker;

	timer_start(&worker->timers, &mediator->step, worker->now_ns);
}

/* The node may go on as a new incarnation, and other lcores wait for the lock meanwhile. */
static void clear_some(struct timer *timer)
{
	struct topics *topics = CONTAINER_OF(timer, struct topics, clearing);
	struct worker *worker = &topics->system->hosts[0]->worker;
	bool has_more;

	pthread_mutex_lock(&topics->lock);
	for (unsigned i = 0; i < PROMISES_PER_STEP_MAX && !STAILQ_EMPTY(&topics->void_promises);
	     i++)
		promise_free_first(topics, &topics->void_promises);
	has_more = sync_tidy(&topics->sync) || !STAILQ_EMPTY(&topics->void_promises);
	pthread_mutex_unlock(&topics->lock);
	if (has_more)
		timer_start(&worker->timers, timer, worker->now_ns + 1);
}

static void mediator_end(struct host *host, struct tie *tie)
{
	struct topic_mediator *mediator = (struct topic_mediator *)tie;
	struct topics *topics = mediator->topics;

	pthread_mutex_lock(&topics->lock);
	sync_remove_all(&topics->sync);
	STAILQ_CONCAT(&topics->void_promises, &topics->promises);
	pthread_mutex_unlock(&topics->lock);
	topics->clearing.fire = clear_some;
	timer_start(&host->worker.timers, &topics->clearing, host->worker.now_ns);
	topics->mediator = NULL;
	timer_stop(&host->worker.timers, &mediator->step);
	tie_free(host, tie);
}

static const struct tie_kind mediator_tie = { false, mediator_end, mediator_end };

static int mediator_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_subscribe_members(ctx);
}

static void mediator_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct topic_mediator *mediator = topics_of(brant_system_of(ctx))->mediator;

	(void)state;
	if (msg->type != BRANT_ID(brant_member_changed) &&
	    msg->type != BRANT_ID(brant_members_listed) &&
	    msg->type != BRANT_ID(brant_cluster_left)) {
		brant_unhandled(ctx);
		return;
	}
	mediator->has_new_view = true;
	step_soon(mediator);
}

static const brant_actor_type mediator_actor = { .name = "mediator",
						 .receive = mediator_receive,
						 .pre_start = mediator_start };

/* @return NULL while the node stops, or past the budget. */
static struct topic_mediator *mediator_ensure(struct host *host)
{
	struct topics *topics = topics_of(host->system);
	struct topic_mediator *mediator = topics->mediator;
	brant_ref actor;

	if (host->is_fenced)
		return NULL;
	if (mediator ||
	    spawn_under(host, SLOT_NONE, &mediator_actor,
			&(brant_spawn_options){ .placement = BRANT_PLACE_HERE, .is_system = true },
			&actor) < 0)
		return mediator;
	mediator = tie_create(host, slot_of(&host->cells, actor.cell), &mediator_tie, BRANT_NOBODY,
			      sizeof(*mediator), NEED_PROMISED);
	mediator->host = host;
	mediator->topics = topics;
	mediator->actor = actor;
	mediator->step.fire = step;
	mediator->has_new_view = true;
	mediator->gossip_ns = host->worker.now_ns + topics_settings(host)->gossip_ns;
	return topics->mediator = mediator;
}

static void wake(struct timer *timer)
{
	struct topics *topics = CONTAINER_OF(timer, struct topics, summons);
	struct host *host = topics->system->hosts[0];
	struct topic_mediator *mediator = mediator_ensure(host);

	if (mediator)
		step_soon(mediator);
	else if (!host->is_fenced && !host->stopping_guardian)
		timer_start(&host->worker.timers, timer, host->worker.now_ns + SYNC_RETRY_NS);
}

static void heed(struct host *host, void *argument, bool is_discarded)
{
	struct topics *topics = argument;

	if (is_discarded)
		return;
	pthread_mutex_lock(&topics->lock);
	topics->is_roused = false;
	pthread_mutex_unlock(&topics->lock);
	topics->summons.fire = wake;
	timer_start(&host->worker.timers, &topics->summons, host->worker.now_ns);
}

void mediator_rouse(struct host *host)
{
	struct topics *topics = topics_of(host->system);

	if (topics->is_roused)
		return;
	topics->is_roused = true;
	signal_call(host, 0, heed, topics);
}

/* @return 0, or why the message was of no use. */
static int take(struct topic_mediator *mediator, const struct parcel *parcel)
{
	uint64_t node = place_incarnation(parcel->sender.place);
	struct topic_sync *sync = &mediator->topics->sync;
	struct topic_peer *peer = sync_find(sync, node);
	uint8_t status[TOPIC_HEAD_BYTES];
	int rc;

	if (!peer) {
		follow_members(mediator);
		peer = sync_find(sync, node);
	}
	/* A member that this node has yet to hear of sends it again. */
	if (!peer)
		return -ENOENT;
	if (parcel->type == BRANT_ID(brant_topic_status))
		return sync_take_status(sync, peer, parcel->data, parcel->size);
	if (parcel->type != BRANT_ID(brant_topic_delta))
		return -EBADMSG;
	rc = sync_take_delta(sync, peer, parcel->data, parcel->size, status);
	if (rc == 0)
		send_to(mediator, node, BRANT_ID(brant_topic_status), status, sizeof(status));
	return rc;
}

void mediator_admit(struct host *host, const struct parcel *parcel)
{
	struct topic_mediator *mediator;
	int rc = -ESHUTDOWN;

	if (host->index != 0) {
		if (!route_push(route_to_worker(host, 0), parcel, NEED_RELIEF))
			dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
		return;
	}
	mediator = mediator_ensure(host);
	if (mediator) {
		pthread_mutex_lock(&mediator->topics->lock);
		rc = take(mediator, parcel);
		pthread_mutex_unlock(&mediator->topics->lock);
		step_soon(mediator);
	}
	if (rc == -EBADMSG || rc == -ENOBUFS)
		dead_letter(host, parcel,
			    rc == -EBADMSG ? BRANT_REASON_MALFORMED : BRANT_REASON_OVER_BUDGET);
	else
		counter_add(&host->tally.handled, 1);
}
