/*
 * How registries are kept alike. It does no I/O. Thread: the registry's.
 *
 * Each node tells every other member of its own subscribers, and of nobody else's. Each change
 * gives its key the node's next version. A delta has the present count of every key whose version
 * is after `from` and up to `to`. One is on its way to a member at a time, until a status answers
 * it or it is sent again, so changes that come fast are merged.
 *
 * A round starts from version 0. Once a delta of it is complete, the receiver forgets the keys that
 * the round has not named. A new one starts for a new member, for one whose status is behind what
 * it had confirmed, and for one that has missed a tombstone. Tombstones go when every member has
 * them, or when they outnumber both the live keys and TOMBSTONES_KEPT.
 *
 * Anti-entropy is an empty delta to one member in turn.
 */
#ifndef REMOTING_CLUSTER_TOPICS_SYNC_H
#define REMOTING_CLUSTER_TOPICS_SYNC_H

#include "remoting/cluster/topics/delta.h"
#include "remoting/cluster/topics/registry.h"

#define TOMBSTONES_KEPT 4096
#define SYNC_RETRY_NS BRANT_MS(250)

struct topic_peer {
	TAILQ_ENTRY(topic_peer) in_sync;
	uint64_t node;
	bool is_reachable;

	/* What it has of this node's registry. */
	uint64_t round;
	uint64_t round_began_at; /* A version, like the next two. */
	uint64_t taken;
	uint64_t confirmed;     /* It has every change up to here. */
	struct topic_head sent; /* With a round, it has yet to be answered. */
	uint64_t retry_ns;
	bool is_to_be_checked;

	/* What this node has of its. */
	uint64_t heard_round;
	uint64_t heard;
	uint64_t stale_before; /* Holdings of an earlier round are to be forgotten. */
	struct topic_holdings holdings;
};

TAILQ_HEAD(topic_peers, topic_peer);

struct topic_sync {
	struct topic_registry *registry;
	struct topic_peers peers;
	struct topic_peers gone; /* Their holdings have yet to be forgotten. */
	uint64_t rounds;
};

void sync_open(struct topic_sync *sync, struct topic_registry *registry);
/** Close the registry next: it still has the members' holdings. */
void sync_close(struct topic_sync *sync);

/** @return NULL if there is none. */
struct topic_peer *sync_find(const struct topic_sync *sync, uint64_t node);
struct topic_peer *sync_add(struct topic_sync *sync, uint64_t node);
void sync_remove(struct topic_sync *sync, struct topic_peer *peer);
void sync_remove_all(struct topic_sync *sync);
/** Have the next member in turn sent a delta, even an empty one. */
void sync_check_next(struct topic_sync *sync);

/** When a delta for @p peer is due: 0 for now, or up to TIME_NEVER. */
uint64_t sync_due_ns(const struct topic_sync *sync, const struct topic_peer *peer);
/** @return Its size. */
size_t sync_write_delta(struct topic_sync *sync, struct topic_peer *peer, uint64_t now_ns,
			uint8_t delta[TOPIC_DELTA_MAX_BYTES]);
/**
 * @return 0 with the status to answer with; -EBADMSG, with nothing changed; or -ENOBUFS, and then
 *         the delta will come again.
 */
int sync_take_delta(struct topic_sync *sync, struct topic_peer *peer, const uint8_t *delta,
		    size_t size, uint8_t status[TOPIC_HEAD_BYTES]);
/** @return 0 or -EBADMSG. */
int sync_take_status(struct topic_sync *sync, struct topic_peer *peer, const uint8_t *status,
		     size_t size);

/** Drop a bounded number of tombstones and stale holdings. @return Whether more are left. */
bool sync_tidy(struct topic_sync *sync);

#endif
