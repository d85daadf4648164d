/*
 * A node's registry: which of its workers, and which other nodes, have subscribers for each key.
 * Thread: one at a time. Publishers read only the bulletins, under RCU.
 */
#ifndef REMOTING_CLUSTER_TOPICS_REGISTRY_H
#define REMOTING_CLUSTER_TOPICS_REGISTRY_H

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "dataplane/pool.h"
#include "dataplane/table.h"
#include "remoting/cluster/topics/key.h"

/** A worker of this node, or another node, and its subscribers for one key. */
struct topic_holder {
	uint64_t node; /* An incarnation, or 0 for this one. */
	uint32_t worker;
	uint32_t count;
	uint32_t stalled; /* Of those. A turn passes over them. */
};

/** What a publisher finds under a key. The counts are not kept up for a plain topic. */
struct topic_bulletin {
	_Atomic uint64_t turns[2]; /* In the cluster and on this node. Nothing else changes. */
	size_t count;
	struct topic_holder holders[];
};

/** What it finds under the key with an empty group. */
struct topic_roster {
	size_t size;
	char groups[]; /* Each with its NUL. */
};

struct topic_holding {
	struct topic_holder holder;
	struct topic_entry *entry;
	LIST_ENTRY(topic_holding) in_entry;
	TAILQ_ENTRY(topic_holding) in_node;
	uint64_t round; /* In which its node last spoke of it. */
};

/** Another node's, the longest unspoken of first. */
TAILQ_HEAD(topic_holdings, topic_holding);

/** With a version and no subscriber here, it is a tombstone. */
struct topic_entry {
	RB_ENTRY(topic_entry) by_key;
	RB_ENTRY(topic_entry) by_version;
	TAILQ_ENTRY(topic_entry) in_tombstones;
	LIST_HEAD(, topic_holding) holdings;
	uint64_t version; /* At which the next two last changed, or 0. */
	uint32_t here;
	uint32_t stalled_here;
	uint32_t key_size;
	const char *key;
};

struct topic_registry {
	struct pool pool;
	struct table *bulletins;
	RB_HEAD(topic_keys, topic_entry) keys;
	RB_HEAD(topic_versions, topic_entry) versions;
	TAILQ_HEAD(, topic_entry) tombstones;
	uint64_t version;
	uint64_t floor; /* The version of the last tombstone that was dropped. */
	uint64_t shuffle_state;

	uint64_t here_count;  /* Entries with a subscriber here. */
	uint64_t known_count; /* With one anywhere. */
	uint64_t subscription_count;
	uint64_t tombstone_count;
};

/** @return 0 or -ENOMEM. */
int registry_open(struct topic_registry *registry, struct budget *budget);
/** Thread: outside a read section. */
void registry_close(struct topic_registry *registry);

/**
 * Count one more subscriber on @p worker.
 * @return 0; -ENOSPC for a key past @p here_max or a group too many; or -ENOBUFS.
 */
int registry_join(struct topic_registry *registry, const struct topic_key *key, unsigned worker,
		  uint64_t here_max);
/** Undo that. */
void registry_leave(struct topic_registry *registry, const struct topic_key *key, unsigned worker);
/** Count one of the subscribers on @p worker as stalled, or no longer. It must not leave so. */
void registry_stall(struct topic_registry *registry, const struct topic_key *key, unsigned worker,
		    bool is_stalled);

/** Take another node's word, which @p holdings are of. @return 0 or -ENOBUFS. */
int registry_hear(struct topic_registry *registry, const struct topic_key *key,
		  struct topic_holder holder, struct topic_holdings *holdings, uint64_t round);
/** Forget the first of @p holdings. */
void registry_forget(struct topic_registry *registry, struct topic_holdings *holdings);
/** Drop the oldest tombstone. */
void registry_bury(struct topic_registry *registry);

/** The first entry after @p key, which may be empty, or the next after @p entry; or NULL. */
struct topic_entry *registry_after_key(struct topic_registry *registry,
				       const struct topic_key *key);
struct topic_entry *registry_next_key(struct topic_entry *entry);
/** The same in the order of versions. */
struct topic_entry *registry_after_version(struct topic_registry *registry, uint64_t version);
struct topic_entry *registry_next_version(struct topic_entry *entry);

#endif
