/*
 * The replicator: one actor on a thread of its own, which holds this node's replica of every key.
 * Its parts share this state. They also run from its worker's timers, between handlers.
 */
#ifndef REMOTING_CLUSTER_DATA_REPLICATOR_H
#define REMOTING_CLUSTER_DATA_REPLICATOR_H

#include "actors/life/tie.h"
#include "remoting/cluster/data/keys.h"
#include "remoting/cluster/data/operator.h"
#include "remoting/cluster/data/peers.h"
#include "remoting/cluster/data/prune.h"
#include "remoting/cluster/data/repair.h"

/** What outlasts the actor, for any thread to read. */
struct replicated {
	struct replicated_hooks hooks;
	struct counter starts;
	struct counter keys;
	struct counter bytes;
	struct counter requests;
	struct counter subscriptions;
	struct counter counters[DATA_COUNTER_COUNT];
};

struct replicator {
	struct tie tie; /* Of its actor, so that it ends with that. */
	struct host *host;
	struct replicated *shared;
	const struct data_config *config;
	brant_ref actor;
	uint64_t author; /* The incarnation, above twice the number of earlier replicators. */
	uint64_t last_id;

	struct keys keys;
	struct peers peers;
	struct repair repair;
	struct pruning pruning;
	LIST_HEAD(, quorum) quorums;
	struct map subscribers;
	struct timer gossip;
	struct timer hand_over;
	uint64_t plea;            /* The id of its own, from when the node begins to leave. */
	uint64_t pleaded_updates; /* The count of updates, as of that plea. */
	unsigned plea_count;
	bool is_relieved;
	bool has_told_of_small_messages;

	struct durable *durable; /* NULL if no key is. */
	bool is_loaded;
	bool holds_orders; /* For durable keys, until the journal has been read or has failed. */
	brant_error load_fault;

	uint8_t scratch[RECORDS_MAX_BYTES]; /* For a record's body or a message being written. */
};

static inline struct pool *data_pool(const struct replicator *self)
{
	return host_pool(self->host);
}

static inline uint64_t data_now_ns(const struct replicator *self)
{
	return self->host->worker.now_ns;
}

static inline void data_count(struct replicator *self, enum data_counter counter, uint64_t amount)
{
	counter_add(&self->shared->counters[counter], amount);
}

/** Have @p timer fire by @p due_ns, if it would not already. */
static inline void data_wake_by(struct replicator *self, struct timer *timer, uint64_t due_ns)
{
	if (due_ns != TIME_NEVER && (!timer_is_running(timer) || timer->due_ns > due_ns))
		timer_start(&self->host->worker.timers, timer, due_ns);
}

static inline void data_wake_in(struct replicator *self, struct timer *timer, uint64_t delay_ns)
{
	data_wake_by(self, timer, time_after(data_now_ns(self), delay_ns));
}

static inline void data_stop_timer(struct replicator *self, struct timer *timer)
{
	timer_stop(&self->host->worker.timers, timer);
}

#endif
