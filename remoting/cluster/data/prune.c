/*
 * Each step follows an exchange with every member, so none rests on timing.
 *
 * The oldest member folds. It first becomes a writer of the value: should it die with the only copy
 * of its fold, whoever folds next shuts that copy out too.
 * Any member forgets a writer that was shut out and has no entries, once all know that much. A
 * durable key forgets nobody, since a journal may bring that writer's entries back at any time.
 */
#include "remoting/cluster/data/gossip.h"
#include "remoting/cluster/data/keeping.h"
#include "remoting/cluster/data/quorum.h"

#define KEYS_PER_STEP_MAX 256
#define BUSY_KEYS_MAX 32
#define BUSY_NS BRANT_MS(1)
#define EXCHANGE_TIMEOUT_NS BRANT_SECONDS(10)
#define FORGOTTEN_MAX 64    /* For one key in one sweep. */
#define REMEMBERED_SWEEPS 2 /* By then the others have forgotten too. */

struct forgetting {
	uint64_t sweep;
	unsigned capacity;
	unsigned count;
	unsigned agreed_count; /* The first so many are forgotten, and the rest are to be. */
	struct {
		uint64_t writer;
		brant_data_type type;
	} writers[];
};

typedef void step_fn(struct replicator *self, struct data_key *key,
		     const struct data_request *request, brant_reason reason, const char *cause);

/*
 * A writer of its own. An update's delta carries its author's whole total, and could bring the
 * folded shares to a replica that still counts them under the removed node.
 */
static uint64_t heir_of(const struct replicator *self)
{
	return self->author + 1;
}

static size_t forgetting_bytes(unsigned capacity)
{
	return offsetof(struct forgetting, writers[capacity]);
}

void prune_drop_forgetting(struct replicator *self, struct data_key *key)
{
	if (key->forgetting)
		pool_free(data_pool(self), key->forgetting,
			  forgetting_bytes(key->forgetting->capacity));
	key->forgetting = NULL;
}

void prune_forget_again(const struct data_key *key, struct facet *facet)
{
	const struct forgetting *forgetting = key->forgetting;

	for (unsigned i = 0; forgetting && i < forgetting->agreed_count; i++)
		if (forgetting->writers[i].type == crdt_type(facet->value))
			crdt_forget(facet->value, forgetting->writers[i].writer);
}

/* Step @p writer, whose node starts as 0, to the value's next that is no member. */
static bool next_removed(struct replicator *self, const struct crdt *value,
			 struct crdt_writer *writer)
{
	while (writer->node < UINT64_MAX && crdt_next_node(value, writer->node + 1, &writer->node))
		if (!peers_has_member(self, place_incarnation(writer->node)))
			return crdt_next_writer(value, writer->node, writer);
	return false;
}

static bool is_kept_anywhere(const struct data_key *key)
{
	return key->is_durable || key->is_durable_elsewhere;
}

/* Where nobody is forgotten, shutting out one with no shares would only lose what it has stored. */
static bool needs_pruning(const struct data_key *key, const struct crdt_writer *writer)
{
	bool is_heir = writer->node & 1;

	return !writer->is_pruned && (!is_kept_anywhere(key) || writer->has_shares || is_heir);
}

static void exchange_with_all(struct replicator *self, struct data_key *key, step_fn *then)
{
	self->pruning.busy_keys++;
	key->is_being_pruned = true;
	quorum_add(self, key,
		   &(struct data_request){ .deadline_ns = data_now_ns(self) + EXCHANGE_TIMEOUT_NS,
					   .consistency = BRANT_ALL,
					   .is_read = true,
					   .stored_ticket = keeping_awaited(self, key),
					   .end = then,
					   .tag = self->peers.standing.view });
}

static bool may_go_on(struct replicator *self, struct data_key *key,
		      const struct data_request *request, brant_reason reason)
{
	self->pruning.busy_keys--;
	key->is_being_pruned = false;
	return !reason && request->tag == self->peers.standing.view && !key->is_deleted;
}

/* Apply @p act to each value of the key, as an update of this node's. */
static void amend(struct replicator *self, struct data_key *key,
		  bool (*act)(struct replicator *self, const struct data_key *key,
			      struct crdt *value, struct crdt *delta))
{
	for (struct facet *facet = key->facets; facet; facet = facet->next) {
		struct crdt *delta = crdt_create(crdt_type(facet->value), host_random(self->host));

		if (delta && act(self, key, facet->value, delta)) {
			key_settle(self, key);
			gossip_add(self, key, facet, delta);
			keeping_store_delta(self, key, delta);
		}
		crdt_destroy(delta);
	}
}

static bool enlist(struct replicator *self, const struct data_key *key, struct crdt *value,
		   struct crdt *delta)
{
	struct crdt_writer writer = { 0 };

	while (next_removed(self, value, &writer))
		if (writer.has_shares && needs_pruning(key, &writer))
			return crdt_enlist(value, heir_of(self), delta) > 0;
	return false;
}

static bool fold(struct replicator *self, const struct data_key *key, struct crdt *value,
		 struct crdt *delta)
{
	struct crdt_writer writer = { 0 };
	struct crdt_writer heir;
	bool is_enlisted =
		crdt_next_writer(value, heir_of(self), &heir) && heir.node == heir_of(self);
	unsigned count = 0;

	while (next_removed(self, value, &writer))
		if (needs_pruning(key, &writer) && (is_enlisted || !writer.has_shares))
			count += crdt_prune(value, writer.node, heir_of(self), delta) > 0;
	data_count(self, DATA_PRUNED, count);
	return count;
}

static void fold_key(struct replicator *self, struct data_key *key,
		     const struct data_request *request, brant_reason reason, const char *cause)
{
	(void)cause;
	if (!may_go_on(self, key, request, reason))
		return;
	amend(self, key, fold);
	/* Until a member has it, its removal of a map's key misses the folded share. */
	gossip_send(self, key);
}

static void forget_key(struct replicator *self, struct data_key *key,
		       const struct data_request *request, brant_reason reason, const char *cause)
{
	(void)cause;
	if (!may_go_on(self, key, request, reason) || !key->forgetting || is_kept_anywhere(key))
		return;
	key->forgetting->agreed_count = key->forgetting->count;
	key->forgetting->sweep = self->pruning.sweep;
	for (struct facet *facet = key->facets; facet; facet = facet->next)
		prune_forget_again(key, facet);
	key_settle(self, key);
}

static bool make_room_to_forget(struct replicator *self, struct data_key *key)
{
	const struct forgetting *old = key->forgetting;
	unsigned capacity = old ? 2 * old->capacity : 1;
	struct forgetting *grown;

	if (old && old->count < old->capacity)
		return true;
	if (capacity > FORGOTTEN_MAX)
		return false;
	grown = pool_alloc_zeroed(data_pool(self), forgetting_bytes(capacity), NEED_CONGESTED);
	if (!grown)
		return false;
	if (old)
		memcpy(grown, old, forgetting_bytes(old->count));
	grown->capacity = capacity;
	prune_drop_forgetting(self, key);
	key->forgetting = grown;
	return true;
}

static void plan_to_forget(struct replicator *self, struct data_key *key, brant_data_type type,
			   uint64_t writer)
{
	if (!make_room_to_forget(self, key))
		return;
	key->forgetting->writers[key->forgetting->count].type = type;
	key->forgetting->writers[key->forgetting->count++].writer = writer;
}

static void sweep_key(struct replicator *self, struct data_key *key)
{
	bool has_unpruned = false;

	if (key->is_being_pruned || !keeping_is_sound(self, key))
		return;
	if (key->forgetting && self->pruning.sweep > key->forgetting->sweep + REMEMBERED_SWEEPS)
		prune_drop_forgetting(self, key);
	if (key->forgetting)
		key->forgetting->count = key->forgetting->agreed_count;
	for (const struct facet *facet = key->facets; facet; facet = facet->next) {
		for (struct crdt_writer writer = { 0 };
		     next_removed(self, facet->value, &writer);) {
			has_unpruned |= needs_pruning(key, &writer);
			if (writer.is_pruned && !writer.has_entries && !is_kept_anywhere(key))
				plan_to_forget(self, key, crdt_type(facet->value), writer.node);
		}
	}
	if (has_unpruned && self->peers.is_oldest) {
		amend(self, key, enlist);
		exchange_with_all(self, key, fold_key);
	} else if (key->forgetting && key->forgetting->count > key->forgetting->agreed_count) {
		exchange_with_all(self, key, forget_key);
	}
}

static bool all_are_reachable(struct replicator *self)
{
	struct data_peer *peer;

	PEERS_FOREACH(peer, self)
		if (!peer->is_reachable)
			return false;
	return true;
}

static void sweep(struct timer *timer)
{
	struct replicator *self = CONTAINER_OF(timer, struct replicator, pruning.timer);
	struct pruning *pruning = &self->pruning;
	struct data_key *key = key_after(self, brant_text(pruning->after));

	if (self->host->is_fenced || self->peers.is_adrift)
		return;
	if (!all_are_reachable(self)) {
		prune_postpone(self);
		return;
	}
	for (unsigned i = 0; key && i < KEYS_PER_STEP_MAX && pruning->busy_keys < BUSY_KEYS_MAX;
	     i++, key = key_next_by_name(key)) {
		memcpy(pruning->after, key->name.data, key->name.size + 1);
		sweep_key(self, key);
	}
	if (key) {
		data_wake_in(self, timer, BUSY_NS);
		return;
	}
	pruning->sweep++;
	prune_postpone(self);
}

void prune_postpone(struct replicator *self)
{
	struct pruning *pruning = &self->pruning;

	*pruning->after = '\0';
	pruning->timer.fire = sweep;
	data_stop_timer(self, &pruning->timer);
	data_wake_in(self, &pruning->timer, self->config->prune_ns);
}
