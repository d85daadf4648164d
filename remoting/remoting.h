/*
 * Remoting: carries a system's messages to other nodes. It does no I/O of its own. The lcores use
 * the link, and the management thread feeds it the node's listening socket and the time.
 *
 * Thread: management, unless a call says otherwise.
 */
#ifndef REMOTING_REMOTING_H
#define REMOTING_REMOTING_H

#include <brant/peers.h>

#include "actors/system.h"
#include "dataplane/link/link.h"

#define REMOTING_KEY_BYTES 32
#define REMOTING_KEYS_MAX 2  /* Valid at once. */
#define REMOTING_NAME_MAX 63 /* Bytes in a cluster's name. */
#define REMOTING_PEERS_MAX 1024
#define REMOTING_QUARANTINES_MAX 4096   /* Of each kind: replaced, and named. The oldest go. */
#define REMOTING_CONTROL_MAX_BYTES 1200 /* No datagram on the listening socket is longer. */
#define REMOTING_GOSSIP_MAX_BYTES 1150
#define REMOTING_DATAGRAM_MIN_BYTES 512 /* The least that a link must carry. */

#define REMOTING_DEFAULT_CLUSTER_NAME "brant"
#define REMOTING_DEFAULT_HEARTBEAT_NS BRANT_SECONDS(1)
#define REMOTING_DEFAULT_SILENCE_NS BRANT_SECONDS(10)
#define REMOTING_DEFAULT_CONNECT_NS BRANT_SECONDS(5)
#define REMOTING_DEFAULT_GATE_NS BRANT_SECONDS(1)
#define REMOTING_DEFAULT_QUARANTINE_NS BRANT_SECONDS(300)

struct remoting;

/** Zero means the default. The node's name and the log are the system's. */
struct remoting_config {
	brant_system *system;     /* Borrowed, and not yet started. */
	struct link *link;        /* Borrowed; one queue for each lcore. */
	const char *cluster_name; /* Copied. */
	const uint8_t *key;       /* REMOTING_KEY_BYTES, copied. NULL is a key that anyone knows. */
	const uint8_t *newer_key; /* A second one, used with the peers that have it too. */
	struct net_address listen;
	const struct net_address *seeds; /* Copied. They may include this node. */
	size_t seed_count;

	uint64_t heartbeat_ns;  /* Between heartbeats to a peer. */
	uint64_t silence_ns;    /* A peer that is silent for this long is given up. */
	uint64_t connect_ns;    /* How long messages wait for a node that has not answered. */
	uint64_t gate_ns;       /* How long they are not kept for one that has just failed. */
	uint64_t quarantine_ns; /* How long a replaced incarnation is refused, should it live. */
	size_t queue_bytes;     /* The most that may wait for one peer. */

	/** Send a datagram from the listening socket. It may be lost. */
	void (*send)(void *argument, struct net_address to, const void *data, size_t size);
	/** Have remoting_tick() called soon, as uv_async_send() would. Thread: any lcore. */
	void (*wake)(void *argument);
	/** Fill @p bytes. By default, from the kernel's generator. */
	void (*random)(void *argument, void *bytes, size_t size);
	/**
	 * The node @p by has said, in a fresh and sealed answer, that it has quarantined this
	 * incarnation. Remoting keeps calling it. Do not destroy remoting in the call. May be NULL.
	 */
	void (*shut_out)(void *argument, const char *by);
	/** Gossip came from a node with the key and the cluster's name. May be NULL. */
	void (*gossip)(void *argument, const void *data, size_t size, uint64_t now_ns);
	/** The same for a datagram of an operator's canvass. */
	void (*canvass)(void *argument, struct net_address from, const void *data, size_t size,
			uint64_t now_ns);
	void *argument;
};

/** Install a transport and a stage on each lcore. Call before system_start(). */
int remoting_create(const struct remoting_config *config, struct remoting **remoting,
		    brant_error *error);
/** Call after system_halt(), and before system_destroy() and closing the link. NULL is harmless. */
void remoting_destroy(struct remoting *remoting);

/** A datagram arrived on the listening socket. Any bytes are safe. Call remoting_tick() after. */
void remoting_receive(struct remoting *remoting, struct net_address from, const void *data,
		      size_t size, uint64_t now_ns);
/**
 * Do what is due. Call it once at the start, after datagrams, after `wake` and at the time that
 * it last returned; more often is harmless. @return When it is next due, or TIME_NEVER.
 */
uint64_t remoting_tick(struct remoting *remoting, uint64_t now_ns);
/**
 * Tell the peers that this node is going, and meet no more. What they have not acknowledged by
 * then is unconfirmed, so first give the ledger's `in_flight` a moment to reach zero.
 */
void remoting_goodbye(struct remoting *remoting);

/** Seal and send up to REMOTING_GOSSIP_MAX_BYTES, even after a goodbye. It needs no session. */
void remoting_send_gossip(struct remoting *remoting, struct net_address to, const void *data,
			  size_t size);
/** The same for a datagram of an operator's canvass. */
void remoting_send_canvass(struct remoting *remoting, struct net_address to, const void *data,
			   size_t size);
/** Call the node at @p address, as a message to it would. Call remoting_tick() after. */
void remoting_dial(struct remoting *remoting, struct net_address address, uint64_t now_ns);

/** The system's member view has changed: the lcores look at it again. */
void remoting_review_members(struct remoting *remoting);
/**
 * @p incarnation has left the view. Once its session is over it is called only if it is a seed,
 * since a member that comes back is found in the view.
 */
void remoting_release(struct remoting *remoting, uint64_t incarnation);

enum path_health {
	PATH_UNTRIED, /* There is no session. */
	PATH_SOUND,
	PATH_IN_DOUBT, /* Silent, perhaps because an lcore is held up. */
	PATH_DEAD,
};

struct peer_health {
	enum path_health path; /* Only a member's is ever in doubt. */
	int load;              /* As its last heartbeat gave it, or -1. */
};

struct peer_health remoting_read_health(const struct remoting *remoting, uint64_t incarnation);

/** Send and answer nothing more as this incarnation, not even a goodbye. Safe in `shut_out`. */
void remoting_fall_silent(struct remoting *remoting);
/**
 * End every session, and call the peers as @p incarnation. Keys, seeds, counters and quarantines
 * stay. Call it while every lcore is fenced, just before tenure_begin().
 */
void remoting_renew(struct remoting *remoting, uint64_t incarnation, uint64_t now_ns);
/** Publish the brant_shut_out that the last incarnation's actors stopped too soon for, if any. */
void remoting_repeat_shut_out(struct remoting *remoting);

/**
 * End any session with @p incarnation, and refuse it for @p duration_ns. TIME_NEVER is only for a
 * node that will start again when it is shut out. Call remoting_tick() after.
 * @return 0, -EINVAL for this node's own incarnation, or -ENOMEM.
 */
int remoting_quarantine(struct remoting *remoting, uint64_t incarnation, uint64_t duration_ns,
			uint64_t now_ns);

/** The ids of a node's keys, oldest first. 0 is none. */
struct key_ids {
	uint32_t ids[REMOTING_KEYS_MAX];
};

/**
 * Replace the cluster keys, as `key` and `newer_key` in the config, from the next remoting_tick(),
 * for which it calls `wake`. Sessions go on. Thread: any.
 * @return 0 with their @p ids; -EINVAL if two keys have one id; or -ENOMEM.
 */
int remoting_set_keys(struct remoting *remoting, const uint8_t *key, const uint8_t *newer_key,
		      struct key_ids *ids, brant_error *error);
/** The keys in force. */
struct key_ids remoting_key_ids(const struct remoting *remoting);

enum peer_state {
	PEER_CONNECTING, /* A seed or a dialled address that has not answered yet. */
	PEER_IDLE = BRANT_PEER_IDLE,
	PEER_ACTIVE = BRANT_PEER_ACTIVE,
	PEER_GATED = BRANT_PEER_GATED,
	PEER_QUARANTINED = BRANT_PEER_QUARANTINED,
};

/** Such as "active". Thread: any. */
const char *peer_state_name(enum peer_state state);

struct peer_status {
	char name[SYSTEM_NAME_MAX + 1]; /* Empty until it has answered. */
	struct net_address address;     /* Where it listens. */
	uint64_t incarnation;
	enum peer_state state;
	uint64_t since_ns;
	unsigned lcores;
	unsigned datagram_max_bytes; /* As agreed. */
	uint32_t key_id;          /* Of the key that seals what it is sent, while it is active. */
	struct key_ids held_keys; /* As it last said. */
	const char *problem;      /* The last, such as "wrong_key", or NULL. Static. */
};

/** Describe up to @p max peers. @return How many there are, at most REMOTING_PEERS_MAX. */
size_t remoting_read_peers(const struct remoting *remoting, struct peer_status *peers, size_t max);

#define REMOTING_COUNTERS(X)                                                                       \
	X(DATAGRAMS_SENT, "datagrams_sent", "sealed and given to the link")                        \
	X(DATAGRAMS_RECEIVED, "datagrams_received", "taken from the link and authentic")           \
	X(BYTES_SENT, "sent_bytes", "the UDP payloads of the datagrams that were sent")            \
	X(RESENDS, "resends", "datagrams sent again")                                              \
	X(REKEYS, "rekeys", "times that a channel moved to its next key")                          \
	X(PEERS_MET, "peers_met", "handshakes completed")                                          \
	X(PEERS_LOST, "peers_lost", "peers that fell silent, left or were replaced")               \
	X(SEARCHES, "searches", "unknown incarnations that the peers were asked about")            \
	X(OTHER_KEY, "key_switches", "calls that had to be repeated under the caller's other key") \
	X(MALFORMED, "dropped_malformed", "not in the wire format")                                \
	X(OVERSIZED, "dropped_oversized", "longer than was agreed")                                \
	X(WRONG_VERSION, "dropped_wrong_version", "another version of the protocol")               \
	X(WRONG_KEY, "dropped_wrong_key", "sealed under another cluster key")                      \
	X(WRONG_CLUSTER, "dropped_wrong_cluster", "from a cluster with another name")              \
	X(DUPLICATE_NAME, "dropped_duplicate_name", "from a node whose name is taken")             \
	X(QUARANTINED, "dropped_quarantined", "from an incarnation that is shut out")              \
	X(UNAUTHENTIC, "dropped_unauthentic", "the seal was broken")                               \
	X(UNKNOWN_SESSION, "dropped_unknown_session", "for a session that is not open")            \
	X(REPLAYED, "dropped_replayed", "a packet number or a challenge that was used or old")     \
	X(DUPLICATE, "dropped_duplicate", "resent, although the first had arrived")                \
	X(NO_CREDIT, "dropped_no_credit", "beyond the credit that the sender was given")           \
	X(NO_ROOM, "dropped_no_room", "the memory budget or the table of peers was full")

#define REMOTING_COUNTER_ENUM(id, name, help) REMOTING_##id,
enum remoting_counter {
	REMOTING_COUNTERS(REMOTING_COUNTER_ENUM) REMOTING_COUNTER_COUNT
};

/** Such as "resends". Thread: any. */
const char *remoting_counter_name(enum remoting_counter counter);

/** The last call that was refused for one reason. */
struct refusal_status {
	const char *problem; /* Such as "wrong_key"; NULL if there has been none. Static. */
	struct net_address from;
	uint64_t at_ns;
	uint64_t count;
	const char *remedy; /* Static. */
};

struct refusal_status remoting_read_refusal(const struct remoting *remoting,
					    enum remoting_counter reason);

/** The last of this node's own calls that was refused. */
struct refusal_status remoting_read_rebuff(const struct remoting *remoting);

/** Add up the counters of the lcores and of the handshake. Thread: any. */
void remoting_read_counters(const struct remoting *remoting,
			    uint64_t counters[REMOTING_COUNTER_COUNT]);

#endif
