/* The replicator's life: its start, its mail, and the hand-over when its node leaves. */
#include "remoting/cluster/data/replicator.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/life/spawn.h"
#include "actors/messaging/dead_letter.h"
#include "remoting/cluster/data/durable.h"
#include "remoting/cluster/data/exchange.h"
#include "remoting/cluster/data/gossip.h"
#include "remoting/cluster/data/intake.h"
#include "remoting/cluster/data/keeping.h"
#include "remoting/cluster/data/notices.h"
#include "remoting/cluster/data/orders.h"
#include "remoting/cluster/data/quorum.h"
#include "remoting/cluster/data/serving.h"

#define PLEA_NS BRANT_MS(500)
#define PLEAS_MAX 3 /* A thread may write on for ever. */
#define STORING_NS BRANT_MS(1)

/** From the replicator to itself, since only a handler can end its hook. */
BRANT_EMPTY_MESSAGE(brant_data_handed_over, 0x256);

static void destroy_shared(brant_system *system)
{
	free(system->replicated);
}

static struct replicated *shared_ensure(brant_system *system)
{
	struct replicated *shared = (struct replicated *)system->replicated;

	/* The name admits one replicator at a time. */
	if (!shared && (shared = calloc(1, sizeof(*shared)))) {
		shared->hooks.destroy = destroy_shared;
		system->replicated = &shared->hooks;
	}
	return shared;
}

void data_read_status(brant_system *system, struct data_status *status)
{
	const struct replicated *shared = (struct replicated *)system->replicated;

	*status = (struct data_status){ .has_started = shared != NULL };
	if (!shared)
		return;
	status->keys = counter_read(&shared->keys);
	status->bytes = counter_read(&shared->bytes);
	status->requests = counter_read(&shared->requests);
	status->subscriptions = counter_read(&shared->subscriptions);
	for (unsigned i = 0; i < DATA_COUNTER_COUNT; i++)
		status->counters[i] = counter_read(&shared->counters[i]);
}

static void follow_members(struct replicator *self)
{
	brant_system *system = self->host->system;
	bool has_other_members = peers_follow(self);

	if (self->peers.count && system_message_max_bytes(system) < RECORDS_MAX_BYTES &&
	    !self->has_told_of_small_messages) {
		log_write(system_log(system), BRANT_ERROR, REPLICATOR_NAME,
			  "replicated data needs a limits.message_size of at least 64KiB");
		self->has_told_of_small_messages = true;
	}
	repair_review(self, has_other_members);
	quorums_review(self, has_other_members);
	if (has_other_members)
		prune_postpone(self);
	if (timer_is_running(&self->hand_over))
		data_wake_in(self, &self->hand_over, 0);
}

static uint64_t count_updates(const struct replicator *self)
{
	return counter_read(&self->shared->counters[DATA_UPDATES]);
}

static void begin_plea(struct replicator *self)
{
	self->plea = ++self->last_id;
	self->plea_count++;
	self->pleaded_updates = count_updates(self);
	self->is_relieved = false;
}

/* One member that stays must have all that this one has. The rest get it from there. */
static void hand_over(struct timer *timer)
{
	struct replicator *self = CONTAINER_OF(timer, struct replicator, hand_over);
	unsigned stayers = 0, heirs = 0;
	struct data_peer *peer;

	if (self->host->is_fenced)
		return;
	if (self->is_relieved && self->pleaded_updates != count_updates(self) &&
	    self->plea_count < PLEAS_MAX)
		begin_plea(self);
	PEERS_FOREACH(peer, self) {
		if (self->is_relieved || !counter_read(&self->shared->keys) || peer->is_leaving)
			continue;
		stayers++;
		heirs += outbox_add(self, peer,
				    &(struct data_record){ RECORD_PLEA, .id = self->plea });
	}
	if (stayers && !heirs) {
		log_write(system_log(self->host->system), BRANT_WARNING, REPLICATOR_NAME,
			  "no member can be reached, so the last writes are not handed on");
		self->is_relieved = true;
		self->plea_count = PLEAS_MAX;
	}
	if (heirs)
		data_wake_in(self, timer, PLEA_NS);
	else if ((self->durable && durable_is_behind(self->durable)) ||
		 BRANT_TELL(&self->host->ctx, self->actor, brant_data_handed_over) < 0)
		data_wake_in(self, timer, STORING_NS);
}

static void take_records(struct replicator *self, const brant_msg *msg)
{
	uint64_t node = place_incarnation(msg->sender.place);
	struct data_peer *peer = peer_find(self, node);
	brant_reason reason;

	if (!peer) {
		follow_members(self);
		peer = peer_find(self, node);
	}
	/* A member that this node has yet to hear of tries again. */
	if (!peer)
		return;
	reason = intake_take(self, peer, (brant_bytes){ brant_msg_data(msg), msg->size });
	if (reason)
		dead_letter_being_handled(self->host, reason);
}

static void take_local(struct replicator *self, const brant_msg *msg)
{
	brant_ctx *ctx = &self->host->ctx;

	switch (msg->type) {
	case BRANT_ID(brant_data_order):
		serve_order(self, msg);
		break;
	case BRANT_ID(brant_member_changed):
	case BRANT_ID(brant_members_listed):
	case BRANT_ID(brant_cluster_left):
		follow_members(self);
		break;
	case BRANT_ID(brant_data_loaded):
		self->holds_orders &= !self->is_loaded && !*self->load_fault.text;
		brant_unstash_all(ctx);
		break;
	case BRANT_ID(brant_leave):
		begin_plea(self);
		data_wake_in(self, &self->gossip, 0);
		data_wake_in(self, &self->hand_over, 0);
		break;
	case BRANT_ID(brant_data_handed_over):
		if (self->plea)
			brant_leave_done(ctx, LEAVE_LAST_WRITES);
		break;
	default:
		brant_unhandled(ctx);
	}
}

static void replicator_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_data_list *list = BRANT_AS(msg, brant_data_list);
	struct replicator *self = *(struct replicator **)state;

	if (msg->type == BRANT_ID(brant_data_records))
		take_records(self, msg);
	else if (msg->sender.place && !host_is_local(host_of(ctx), msg->sender.place))
		dead_letter_being_handled(self->host, BRANT_REASON_NOT_PERMITTED);
	else if (terminated)
		notices_forget(self, terminated->actor);
	else if (list)
		serve_listing(self, list);
	else
		take_local(self, msg);
}

static void replicator_end(struct host *host, struct tie *tie)
{
	struct replicator *self = (struct replicator *)tie;

	durable_close(self->durable);
	quorums_close(self, BRANT_REASON_NONE);
	notices_close(self);
	for (struct data_key *key = key_after(self, brant_text("")); key;
	     key = key_next_by_name(key))
		exchange_settle_debts(self, key, UINT64_MAX, false);
	keys_close(self);
	peers_close(self);
	data_stop_timer(self, &self->gossip);
	data_stop_timer(self, &self->hand_over);
	data_stop_timer(self, &self->repair.timer);
	data_stop_timer(self, &self->pruning.timer);
	tie_free(host, tie);
}

static const struct tie_kind replicator_tie = { false, replicator_end, replicator_end };

static struct replicator *replicator_create(struct host *host)
{
	struct replicated *shared = shared_ensure(host->system);
	struct replicator *self = shared ? tie_create(host, host_caller(host), &replicator_tie,
						      BRANT_NOBODY, sizeof(*self), NEED_PROMISED)
					 : NULL;

	if (!self)
		return NULL;
	self->host = host;
	self->shared = shared;
	self->config = &host->system->config.data;
	self->actor = brant_self(&host->ctx);
	/* One that was stopped took its sequence numbers with it, so the next is another writer. */
	self->author = place_make(place_incarnation(self->actor.place),
				  (uint16_t)(2 * counter_read(&shared->starts)));
	counter_add(&shared->starts, 1);
	self->gossip.fire = gossip_flush;
	self->hand_over.fire = hand_over;
	keys_open(self);
	peers_open(self);
	repair_open(self);
	keeping_open(self);
	follow_members(self);
	return self;
}

static int replicator_start(brant_ctx *ctx, void *state)
{
	struct host *host = host_of(ctx);
	struct replicator *self = tie_find(host, host_caller(host), &replicator_tie, BRANT_NOBODY)
					  ?: replicator_create(host);

	if (!self)
		return -ENOMEM;
	*(struct replicator **)state = self;
	return brant_subscribe_members(ctx)
		       ?: leave_enlist(host, host_caller(host), LEAVE_LAST_WRITES, NEED_PROMISED);
}

/* Where there was no hand-over, the last changes may still get out. */
static void replicator_stop(brant_ctx *ctx, void *state)
{
	struct replicator *self = *(struct replicator **)state;

	(void)ctx;
	quorums_close(self, BRANT_REASON_SHUTDOWN);
	gossip_flush(&self->gossip);
	outboxes_pump(&self->peers.pump);
}

static const brant_actor_type replicator_type = { .name = REPLICATOR_NAME,
						  .state_size = sizeof(struct replicator *),
						  .receive = replicator_receive,
						  .pre_start = replicator_start,
						  .post_stop = replicator_stop };

int replicator_find(brant_ctx *ctx, brant_ref *replicator)
{
	struct host *host = host_of(ctx);
	int rc = brant_resolve(ctx, REPLICATOR_PATH, replicator);

	if (rc == -ENOENT)
		rc = spawn_under(host, SLOT_NONE, &replicator_type,
				 &(brant_spawn_options){
					 .name = REPLICATOR_NAME,
					 .dispatcher = BRANT_PINNED,
					 .stash_capacity = host->system->config.data.requests_max,
					 .is_system = true },
				 replicator);
	return rc == -EEXIST ? brant_resolve(ctx, REPLICATOR_PATH, replicator) : rc;
}
