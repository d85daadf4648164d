/* What a node knows of each durable key's history. Thread: the host's. */
#ifndef REMOTING_CLUSTER_DATA_DURABLE_KEYS_H
#define REMOTING_CLUSTER_DATA_DURABLE_KEYS_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "remoting/cluster/data/durable_format.h"

#define DURABLE_PREFIX_BYTES (sizeof(DURABLE_PREFIX "//") + 2 * (size_t)SYSTEM_NAME_MAX)

struct durable_key {
	RB_ENTRY(durable_key) in_tree;
	TAILQ_ENTRY(durable_key) in_queue;
	brant_bytes name;      /* The end of the id. */
	brant_history history; /* Its epoch is 0 without a claim. */
	struct scroll deltas;  /* A run of pieces that wait. */
	uint64_t ticket;       /* Of the last durable_write(). */
	uint64_t settled_ticket;
	size_t whole_bytes;
	size_t stored_bytes;
	brant_error *fault; /* In the pool. */
	bool is_unread;
	bool is_busy; /* In a queue, or with an errand. */
	bool wants_whole;
};
TAILQ_HEAD(durable_queue, durable_key);

struct durable_keys {
	struct host *host;
	RB_HEAD(durable_tree, durable_key) tree;
	char prefix[DURABLE_PREFIX_BYTES]; /* Of this node's ids. */
};

void durable_keys_open(struct durable_keys *keys, struct host *host, const char *cluster);
void durable_keys_close(struct durable_keys *keys);
struct durable_key *durable_keys_find(struct durable_keys *keys, brant_bytes name);
/** Find it, or add it with a history under this node's name. */
struct durable_key *durable_keys_enter(struct durable_keys *keys, brant_bytes name);
/**
 * Take a history from durable_list(). Of several for one key, the one with this node's name wins.
 * @return NULL if it is passed over.
 */
struct durable_key *durable_keys_adopt(struct durable_keys *keys, brant_bytes listed);

#endif
