#include "remoting/cluster/data/exchange.h"

#include <errno.h>

#include "remoting/cluster/data/keeping.h"
#include "remoting/wire/bytes.h"

#define ASK_HEAD_BYTES 16
#define DONE_BYTES (8 + STANDING_BYTES)
#define SECTION_HEAD_BYTES 3 /* Of a summary: a type and a size. */
#define SECTION_MIN_BYTES 640
#define SECTION_MAX_BYTES 6000 /* So that those of all ten types fit in a message. */

/** An answer that waits until the key is stored. */
struct debt {
	LIST_ENTRY(debt) in_key;
	uint64_t node;
	uint64_t id;
	uint64_t ticket;
	uint8_t done[DONE_BYTES];
};

static size_t summarize(const struct data_key *key, uint8_t *summary)
{
	uint8_t *at = summary;

	for (const struct facet *facet = key ? key->facets : NULL; facet; facet = facet->next) {
		size_t room =
			MIN(SECTION_MIN_BYTES + crdt_size(facet->value) / 8, SECTION_MAX_BYTES);
		size_t size = crdt_summarize(facet->value, at + SECTION_HEAD_BYTES, room);

		at[0] = crdt_type(facet->value);
		store16(at + 1, size);
		at += SECTION_HEAD_BYTES + size;
	}
	return at - summary;
}

/* @return Bytes whose data is NULL if the other has no value of that type. */
static brant_bytes section_of(brant_bytes summary, brant_data_type type)
{
	const uint8_t *head;

	while ((head = bytes_take(&summary, SECTION_HEAD_BYTES))) {
		const uint8_t *section = bytes_take(&summary, load16(head + 1));

		if (section && head[0] == type)
			return (brant_bytes){ section, load16(head + 1) };
	}
	return (brant_bytes){ 0 };
}

bool exchange_ask(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		  struct data_record ask, uint64_t since)
{
	store64(self->scratch, since);
	store64(self->scratch + 8, key ? key->digest : 0);
	ask.kind = RECORD_ASK;
	ask.body = (brant_bytes){ self->scratch, ASK_HEAD_BYTES };
	if (ask.flags & ASK_FETCHES)
		ask.body.size += summarize(key, self->scratch + ASK_HEAD_BYTES);
	return outbox_add(self, peer, &ask);
}

bool exchange_supply(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		     brant_bytes summary)
{
	bool is_sent = !key->is_deleted || outbox_add_deletion(self, peer, key);

	for (const struct facet *facet = key->facets; facet && is_sent; facet = facet->next) {
		brant_bytes section = section_of(summary, crdt_type(facet->value));
		struct crdt *lacking = crdt_difference(facet->value, section.data, section.size);

		is_sent = lacking && ((section.data && !crdt_digest(lacking)) ||
				      outbox_add_value(self, peer, key, lacking, !section.size));
		crdt_destroy(lacking);
	}
	return is_sent;
}

int exchange_read_done(const struct data_peer *peer, const struct data_record *done,
		       struct data_standing *standing)
{
	const uint8_t *body = done->body.data;

	if (done->body.size < DONE_BYTES)
		return -EBADMSG;
	*standing = standing_read(body + 8);
	return peer_is_whole_since(peer, load64(body));
}

static void send_done(struct replicator *self, struct data_peer *peer, const struct data_key *key,
		      const struct debt *debt)
{
	outbox_add(self, peer,
		   &(struct data_record){ RECORD_DONE, key->is_durable ? DONE_IS_DURABLE : 0,
					  debt->id, key->name,
					  .body = { debt->done, sizeof(debt->done) } });
}

/* A peer has one exchange for a key at a time, so a new debt replaces its last. */
static void owe(struct replicator *self, struct data_key *key, const struct debt *owed)
{
	struct debt *debt;

	LIST_FOREACH(debt, &key->debts, in_key)
		if (debt->node == owed->node)
			break;
	if (debt)
		LIST_REMOVE(debt, in_key);
	else
		debt = pool_alloc(data_pool(self), sizeof(*debt), NEED_PROMISED);
	*debt = *owed;
	LIST_INSERT_HEAD(&key->debts, debt, in_key);
}

void exchange_settle_debts(struct replicator *self, struct data_key *key, uint64_t ticket,
			   bool is_stored)
{
	struct debt *debt;
	struct debt *next;

	LIST_FOREACH_SAFE(debt, &key->debts, in_key, next) {
		struct data_peer *peer = is_stored ? peer_find(self, debt->node) : NULL;

		if (debt->ticket > ticket)
			continue;
		if (peer)
			send_done(self, peer, key, debt);
		LIST_REMOVE(debt, in_key);
		pool_free(data_pool(self), debt, sizeof(*debt));
	}
}

static void answer(struct replicator *self, struct data_peer *peer, struct data_key *key,
		   const struct data_record *ask, uint64_t digest, brant_bytes summary)
{
	struct debt debt = { .node = peer->node, .id = ask->id };
	bool differs = digest != key->digest;

	if (differs && ask->flags & ASK_COMPARES && !key->is_deleted) {
		outbox_add(self, peer,
			   &(struct data_record){
				   RECORD_SUMMARY, .id = ask->id, .key = key->name,
				   .body = { self->scratch, summarize(key, self->scratch) } });
		return;
	}
	store64(debt.done, peer->next_sequence);
	standing_write(debt.done + 8, self->peers.standing);
	if (differs && (ask->flags & ASK_FETCHES || key->is_deleted) &&
	    !exchange_supply(self, peer, key, summary))
		return;
	debt.ticket = ask->flags & ASK_REPAIRS ? 0 : keeping_awaited(self, key);
	if (debt.ticket)
		owe(self, key, &debt);
	else
		send_done(self, peer, key, &debt);
}

int exchange_answer(struct replicator *self, struct data_peer *peer, const struct data_record *ask)
{
	brant_bytes summary = ask->body;
	const uint8_t *head = bytes_take(&summary, ASK_HEAD_BYTES);
	struct data_key *key;

	if (!head)
		return -EBADMSG;
	if (!(ask->flags & ASK_REPAIRS) && !peer_is_whole_since(peer, load64(head)))
		return 0;
	key = key_enter(self, ask->key);
	if (!key)
		return -ENOBUFS;
	if (ask->flags & ASK_REPAIRS || keeping_is_sound(self, key))
		answer(self, peer, key, ask, load64(head + 8), summary);
	key_release(self, key);
	return 0;
}
