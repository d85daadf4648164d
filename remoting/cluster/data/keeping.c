#include "remoting/cluster/data/keeping.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/messaging/post.h"
#include "dataplane/error.h"
#include "remoting/cluster/data/durable.h"
#include "remoting/cluster/data/exchange.h"
#include "remoting/cluster/data/quorum.h"

/* In the place of a piece: its version, and no type. */
static const uint8_t deletion[] = { 1, 0 };

static int merge(void *owner, brant_bytes name, brant_bytes piece)
{
	struct replicator *self = owner;
	struct data_key *key = key_name_is_valid(name) ? key_enter(self, name) : NULL;
	int rc;

	if (!key)
		return key_name_is_valid(name) ? -ENOBUFS : -EBADMSG;
	if (piece.size == sizeof(deletion) && memcmp(piece.data, deletion, piece.size) == 0)
		rc = key_delete(self, key);
	else
		rc = key_merge(self, key, piece);
	/* A key that is off the list goes on being stored, or it would come back stale. */
	key->is_durable = true;
	key_release(self, key);
	return MIN(rc, 0);
}

static void loaded(void *owner, const char *cause)
{
	struct replicator *self = owner;
	bool was_silent = !*self->load_fault.text;

	self->is_loaded = !cause;
	self->peers.standing.is_loading = cause;
	error_format(&self->load_fault, "%s", cause ?: "");
	if (cause && !was_silent)
		return;
	repair_review(self, false);
	for (struct data_key *key = key_after(self, brant_text("")); key;
	     key = key_next_by_name(key)) {
		if (key->is_unstored)
			keeping_store(self, key, (brant_bytes){ 0 });
		if (key->exists && key->is_durable && !LIST_EMPTY(&key->subscriptions))
			key_queue(self, key);
	}
	counter_add(&self->host->tally.sent, 1);
	post_onward(self->host,
		    &(struct parcel){ .to = self->actor,
				      .sender = self->actor,
				      BRANT_BODY(brant_data_loaded) },
		    NEED_PROMISED);
}

static void save(void *owner, brant_bytes name)
{
	struct replicator *self = owner;
	const struct data_key *key = key_find(self, name);

	if (key && key->is_deleted)
		durable_put_whole(self->durable, (brant_bytes){ deletion, sizeof(deletion) });
	for (const struct facet *facet = key ? key->facets : NULL; facet; facet = facet->next) {
		for (struct crdt_cursor cursor = { 0 }; !cursor.is_done;) {
			size_t size = crdt_encode(facet->value, &cursor, self->scratch,
						  sizeof(self->scratch));

			durable_put_whole(self->durable, (brant_bytes){ self->scratch, size });
		}
	}
}

static void stored(void *owner, brant_bytes name, uint64_t ticket, const char *cause)
{
	struct replicator *self = owner;
	struct data_key *key = key_find(self, name);

	if (!key)
		return;
	exchange_settle_debts(self, key, ticket, !cause);
	quorum_stored(key, ticket, cause);
}

static const struct durable_hooks hooks = { merge, loaded, save, stored };

void keeping_open(struct replicator *self)
{
	if (!self->config->durable_count)
		return;
	self->holds_orders = self->peers.standing.is_loading = true;
	self->durable = durable_open(self->host, self->config->cluster, &hooks, self);
}

const char *keeping_fault(struct replicator *self, const struct data_key *key, brant_reason *reason)
{
	if (!key->is_durable)
		return NULL;
	*reason = self->is_loaded ? BRANT_REASON_RECOVERY_FAILED : BRANT_REASON_JOURNAL_UNAVAILABLE;
	return self->is_loaded ? durable_fault(self->durable, key->name) : self->load_fault.text;
}

bool keeping_is_sound(struct replicator *self, const struct data_key *key)
{
	brant_reason reason;

	return !keeping_fault(self, key, &reason);
}

void keeping_store(struct replicator *self, struct data_key *key, brant_bytes piece)
{
	key->is_unstored = key->is_durable && !self->is_loaded;
	if (key->is_durable && self->is_loaded)
		durable_write(self->durable, key->name, piece);
}

void keeping_store_delta(struct replicator *self, struct data_key *key, const struct crdt *delta)
{
	size_t room = key->is_durable ? crdt_size(delta) : 0;
	void *piece = room ? malloc(room) : NULL;
	size_t size = piece ? crdt_encode(delta, &(struct crdt_cursor){ 0 }, piece, room) : 0;

	/* As one piece, so that a crash keeps all of an update or none. */
	keeping_store(self, key, (brant_bytes){ piece, size });
	free(piece);
}

uint64_t keeping_awaited(struct replicator *self, const struct data_key *key)
{
	return key->is_durable && self->is_loaded ? durable_awaited(self->durable, key->name) : 0;
}
