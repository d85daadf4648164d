/* Only a change's author sends it, and once. Comparisons find whatever that misses. */
#include "remoting/cluster/data/gossip.h"

#include <errno.h>

#include "remoting/cluster/data/keeping.h"
#include "remoting/cluster/data/notices.h"

#define KEYS_PER_FLUSH_MAX 1024
#define BACKLOG_MAX_BYTES MIB(8) /* For one peer. */

void gossip_add(struct replicator *self, struct data_key *key, struct facet *facet,
		const struct crdt *delta)
{
	if (!self->peers.count)
		return;
	if (facet->delta)
		crdt_merge(facet->delta, delta, NULL);
	else
		facet->delta = crdt_copy(delta);
	key_queue(self, key);
}

void gossip_send(struct replicator *self, struct data_key *key)
{
	struct data_peer *peer;

	PEERS_FOREACH(peer, self) {
		if (peer->backlog_bytes > BACKLOG_MAX_BYTES)
			continue;
		if (key->owes_deletion)
			outbox_add_deletion(self, peer, key);
		for (const struct facet *facet = key->facets; facet; facet = facet->next)
			if (facet->delta)
				outbox_add_value(self, peer, key, facet->delta, false);
	}
	key->owes_deletion = false;
	for (struct facet *facet = key->facets; facet; facet = facet->next) {
		crdt_destroy(facet->delta);
		facet->delta = NULL;
	}
}

void gossip_flush(struct timer *timer)
{
	struct replicator *self = CONTAINER_OF(timer, struct replicator, gossip);
	struct keys *keys = &self->keys;

	if (self->host->is_fenced)
		return;
	keys->due_count = MIN(keys->due_count ?: SIZE_MAX, keys->changed_count);
	for (unsigned i = 0; i < KEYS_PER_FLUSH_MAX && keys->due_count; i++, keys->due_count--) {
		struct data_key *key = TAILQ_FIRST(&keys->changed);

		key_unqueue(self, key);
		gossip_send(self, key);
		if (!keeping_holds(self, key) && notices_send(self, key))
			key_queue(self, key);
	}
	if (keys->changed_count)
		data_wake_in(self, timer, keys->due_count ? 1 : self->config->gossip_ns);
}

/* @p whole is the value that the record completes, or NULL if it stands alone. */
static int absorb(struct replicator *self, const struct data_record *record,
		  const struct crdt *whole)
{
	struct data_key *key = key_enter(self, record->key);
	int rc;

	if (!key)
		return -ENOBUFS;
	if (record->kind == RECORD_DELETED)
		rc = key_delete(self, key);
	else
		rc = whole ? key_merge_value(self, key, whole) : key_merge(self, key, record->body);
	if (rc > 0 && whole)
		keeping_store_delta(self, key, whole);
	else if (rc > 0)
		keeping_store(self, key, key->is_deleted ? (brant_bytes){ 0 } : record->body);
	key_release(self, key);
	return rc;
}

int gossip_take(struct replicator *self, struct data_peer *peer, const struct data_record *record)
{
	bool is_part =
		record->kind == RECORD_PIECE && record->flags & (PIECE_PRECEDES | PIECE_FOLLOWS);
	struct crdt *whole = NULL;
	int rc = is_part ? staging_take(self, &peer->staging, record, &whole) : 1;

	if (rc > 0)
		rc = absorb(self, record, whole);
	crdt_destroy(whole);
	if (rc == -ENOBUFS || rc == -ENOMEM)
		return -ENOBUFS;
	return rc < 0 ? -EBADMSG : 0;
}
