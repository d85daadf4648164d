/* This node's replica of every key, with the digests that tell two nodes' apart. */
#ifndef REMOTING_CLUSTER_DATA_KEYS_H
#define REMOTING_CLUSTER_DATA_KEYS_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "remoting/cluster/data/types/crdt.h"

#define KEY_BUCKETS 256
#define KEY_BUCKET_SHIFT 56

struct replicator;

/** A key's value of one type. It has several only after a conflict. */
struct facet {
	struct facet *next; /* Of a higher type. */
	struct crdt *value;
	struct crdt *delta; /* This node's changes since the last gossip, or NULL. */
};

/** With no value, and not deleted, it only holds a place for whoever waits on it. */
struct data_key {
	RB_ENTRY(data_key) in_names;
	RB_ENTRY(data_key) in_hashes;
	TAILQ_ENTRY(data_key) in_changed;
	uint64_t hash;
	uint64_t digest; /* 0 unless it exists. */
	size_t charged_bytes;
	struct facet *facets;
	struct quorum *quorum;
	struct forgetting *forgetting;
	LIST_HEAD(, subscription) subscriptions;
	LIST_HEAD(, debt) debts;
	uint64_t version; /* Counts its changes. */
	brant_bytes name; /* Terminated. */
	bool exists;      /* As a value or as a deletion. */
	bool is_deleted;
	bool is_durable;
	bool is_durable_elsewhere;
	bool is_being_pruned;
	bool is_changed;    /* In the queue for the next gossip. */
	bool owes_deletion; /* To the next gossip. */
	bool is_unstored;   /* It changed before the journal had been read. */
};

struct keys {
	RB_HEAD(key_names, data_key) by_name;
	RB_HEAD(key_hashes, data_key) by_hash;
	TAILQ_HEAD(, data_key) changed;
	size_t changed_count;
	size_t due_count; /* Of those, the first so many have waited long enough. */
	uint64_t digest;
	uint64_t buckets[KEY_BUCKETS];
};

static inline unsigned key_bucket(uint64_t hash)
{
	return hash >> KEY_BUCKET_SHIFT;
}

void keys_open(struct replicator *self);
/** Only once nothing waits on any key. */
void keys_close(struct replicator *self);

struct data_key *key_find(struct replicator *self, brant_bytes name);
/** Find it or hold a place for it, until key_release(). @return NULL past the budget. */
struct data_key *key_enter(struct replicator *self, brant_bytes name);
/** Free it if it only holds a place, and nothing waits there. */
void key_release(struct replicator *self, struct data_key *key);
/** The first key after @p name, which may be empty; or NULL. */
struct data_key *key_after(struct replicator *self, brant_bytes name);
struct data_key *key_next_by_name(struct data_key *key);
/** The first key whose hash is at least @p hash, or NULL. */
struct data_key *key_from_hash(struct replicator *self, uint64_t hash);
struct data_key *key_next_by_hash(struct data_key *key);

/** The value of @p type, or with 0 that of the lowest type; or NULL. */
struct facet *key_facet(const struct data_key *key, brant_data_type type);

/** A change to one value, which is undone if memory is short and it would take more. */
struct key_edit {
	struct data_key *key;
	struct facet *facet;
	struct crdt *before; /* Only while memory is short. */
	bool is_new;
};

/** @return 0, or -ENOBUFS. */
int key_edit_begin(struct replicator *self, struct data_key *key, brant_data_type type,
		   struct key_edit *edit);
/** @p rc is as from crdt_merge(). @return The same, but 1 for a new value; or -ENOBUFS. */
int key_edit_end(struct replicator *self, struct key_edit *edit, int rc);

/** Merge a piece. @return As crdt_merge_piece(), or -ENOBUFS. */
int key_merge(struct replicator *self, struct data_key *key, brant_bytes piece);
int key_merge_value(struct replicator *self, struct data_key *key, const struct crdt *value);
/** @return Whether that is news. */
bool key_delete(struct replicator *self, struct data_key *key);
/** After a change: bring the digests and the budget up to date, and queue it for the gossip. */
void key_settle(struct replicator *self, struct data_key *key);
void key_queue(struct replicator *self, struct data_key *key);
void key_unqueue(struct replicator *self, struct data_key *key);

/** About how much memory a replica takes. */
size_t data_footprint(const struct crdt *crdt);

#endif
