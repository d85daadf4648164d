/* The ledger: where every message went. */
#ifndef BRANT_LEDGER_H
#define BRANT_LEDGER_H

#include <brant/base.h>

typedef struct brant_system brant_system;

/* X(number, ID, name, text). Numbers and names never change. Later versions add to the end. */
#define BRANT_REASONS(X)                                                                           \
	X(1, STALE_REF, "stale_ref", "the actor has stopped")                                      \
	X(2, NO_SUCH_PATH, "no_such_path", "no actor lives at that path")                          \
	X(3, NO_RECIPIENT, "no_recipient", "the message was sent to nobody")                       \
	X(4, UNHANDLED, "unhandled", "the actor does not handle that message")                     \
	X(5, LATE_REPLY, "late_reply", "the ask had already ended")                                \
	X(6, TIMEOUT, "timeout", "no reply came before the deadline")                              \
	X(7, OVER_BUDGET, "over_budget", "the node's memory budget is spent")                      \
	X(8, CONGESTED, "congested", "the target is too far behind")                               \
	X(9, TOO_LARGE, "too_large", "the message is over the size limit")                         \
	X(10, BAD_PATH, "bad_path", "that is not a well-formed path")                              \
	X(11, TOO_MANY_ASKS, "too_many_asks", "too many asks are waiting for replies")             \
	X(12, UNKNOWN_NODE, "unknown_node", "no such node is known")                               \
	X(13, STALE_INCARNATION, "stale_incarnation", "the ref's node has restarted since")        \
	X(14, CONNECTION_LOST, "connection_lost", "the node stopped answering")                    \
	X(15, SHUTDOWN, "shutdown", "the node is shutting down")                                   \
	X(16, MAILBOX_FULL, "mailbox_full", "the actor's bounded mailbox is full")                 \
	X(17, STASH_FULL, "stash_full", "the actor's stash is full")                               \
	X(18, NOT_PERMITTED, "not_permitted", "the sender may not ask for that")                   \
	X(19, NO_ROUTEES, "no_routees", "the router has nobody to route to")                       \
	X(20, UNKNOWN_TYPE, "unknown_type", "the receiving node has no such message type")         \
	X(21, WRONG_SIZE, "wrong_size", "the payload's size does not fit its type")                \
	X(22, MALFORMED, "malformed", "the payload cannot be decoded")                             \
	X(23, GATED, "gated", "the node has just failed, and is not being called yet")             \
	X(24, QUARANTINED, "quarantined", "that incarnation of the node is shut out")              \
	X(25, REJECTED, "rejected", "the command failed, and nothing of it was written")           \
	X(26, WRITE_FAILED, "write_failed",                                                        \
	  "the journal failed, and may or may not have the events")                                \
	X(27, JOURNAL_UNAVAILABLE, "journal_unavailable",                                          \
	  "the journal cannot be used, and nothing was written")                                   \
	X(28, SUPERSEDED, "superseded", "a newer writer has the history, and nothing was written") \
	X(29, RECOVERY_FAILED, "recovery_failed",                                                  \
	  "the actor cannot read its history; see the log")                                        \
	X(30, OUTBOX_FULL, "outbox_full",                                                          \
	  "too many deliveries are unconfirmed, and nothing was written")                          \
	X(31, DUPLICATE, "duplicate", "the delivery had been handled already")                     \
	X(32, OUT_OF_ORDER, "out_of_order",                                                        \
	  "an earlier delivery is missing, so both will come again")                               \
	X(33, BUFFER_FULL, "buffer_full", "too many messages wait for their shards or entities")   \
	X(34, NO_OWNER, "no_owner", "no member took the entity's shard in time")                   \
	X(35, OTHER_SHARDS, "other_shards", "this node's number of shards is not the cluster's")   \
	X(36, LOCAL_JOURNAL, "local_journal",                                                      \
	  "in a cluster, persistent entities need a shared journal, such as PostgreSQL")           \
	X(37, NO_CONTACT, "no_contact", "the client found no member with that type in time")       \
	X(38, WRONG_KEY, "wrong_key", "the client's key is not the cluster's")                     \
	X(39, WRONG_CLUSTER, "wrong_cluster",                                                      \
	  "the client's seeds are in a cluster of another name")                                   \
	X(40, NO_ID, "no_id",                                                                      \
	  "neither the path nor the message has an entity id of 1 to 512 bytes")                   \
	X(41, NO_SUBSCRIBERS, "no_subscribers", "nobody subscribes to that topic or path")         \
	X(42, LAGGING, "lagging", "the subscriber, or its node, is too far behind")                \
	X(43, NO_SUCH_KEY, "no_such_key", "no replica that was asked has that key")                \
	X(44, KEY_DELETED, "key_deleted", "the key has been deleted for good")                     \
	X(45, WRONG_DATA_TYPE, "wrong_data_type", "the request does not suit the key's type")      \
	X(46, OVERFLOW, "overflow", "the counter would leave its range")                           \
	X(47, DATA_FULL, "data_full", "there are too many keys, or the value is full")

#define BRANT_REASON_ENUM_(number, id, name, help) BRANT_REASON_##id = (number),

/** Why a message was refused or became a dead letter, or why an ask failed. */
typedef enum brant_reason {
	BRANT_REASON_NONE,
	BRANT_REASONS(BRANT_REASON_ENUM_)
} brant_reason;

/** A ledger counts the reasons below this. Check one from a message before you index by it. */
#define BRANT_REASON_LIMIT 64

/** A reason's name, such as "stale_ref", or NULL if it has none. Thread: any. Static. */
BRANT_API const char *brant_reason_name(brant_reason reason);
/** The same in a few words, for people. The wording may change. */
BRANT_API const char *brant_reason_text(brant_reason reason);

/** At rest, sent + received = handled + transmitted + unconfirmed + dead letters + in flight. */
typedef struct brant_ledger {
	uint64_t sent;        /* Accepted from this node's actors and threads. */
	uint64_t received;    /* Accepted from other nodes. */
	uint64_t handled;     /* Given to a handler. */
	uint64_t transmitted; /* Acknowledged by another node. */
	uint64_t unconfirmed; /* Put on the wire for a node that never acknowledged them. */
	uint64_t in_flight;   /* Counted in lanes, mailboxes and channels. */
	uint64_t dead_letters[BRANT_REASON_LIMIT];
	uint64_t refused[BRANT_REASON_LIMIT]; /* Never accepted, so outside the equation. */
} brant_ledger;

/**
 * Add up the workers' counters, without waiting for any worker. Under load they are read at
 * slightly different times. Thread: any.
 */
#define brant_ledger_read(system, ledger) brant_ledger_read_sized(system, ledger, sizeof(*(ledger)))
BRANT_API void brant_ledger_read_sized(brant_system *system, brant_ledger *ledger, size_t size);

/** Whether the equation holds. Thread: any. */
BRANT_API bool brant_ledger_balances(const brant_ledger *ledger);

#endif
