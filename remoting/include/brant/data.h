/*
 * Replicated data: every member holds a replica of every key, which it can read and write through a
 * partition, for as long as it stays a member. The node's replicator keeps them, on a thread of its
 * own.
 *
 *	BRANT_DATA_UPDATE(ctx, "visits", BRANT_GCOUNTER, { BRANT_DATA_INCREMENT, .amount = 1 });
 *	brant_data_get(ctx, &(brant_data_request){ "visits", .consistency = BRANT_MAJORITY });
 *
 * An actor then receives exactly one outcome for each request, under its tag: `brant_data_reply`,
 * or `brant_ask_failed` if the replicator has stopped or is far behind. An attached thread blocks.
 * A caller's requests for one key apply in order, so it reads its own writes without waiting.
 *
 * Thread: the context's own. Ownership: a request is copied before the call returns.
 * Errors: as brant_ask() or brant_ask_wait(), and then nothing was sent; -EINVAL for a malformed
 * request, -ENAMETOOLONG for its key, -EMSGSIZE for a change. On an attached thread, a reply with a
 * reason gives -ENOENT (no_such_key), -EIDRM (key_deleted), -EPROTOTYPE (wrong_data_type),
 * -EOVERFLOW, -ENOSPC (data_full), -EAGAIN (too_many_asks), -ENOBUFS (over_budget), -EINVAL
 * (malformed), -ETIMEDOUT or -EIO.
 */
#ifndef BRANT_DATA_H
#define BRANT_DATA_H

#include <brant/actor.h>
#include <brant/data_types.h>

#define BRANT_DATA_KEY_MAX 255 /* Bytes. A key is never empty. */

/** How many replicas a request waits for, this node's included. */
typedef enum brant_consistency {
	BRANT_LOCAL,
	BRANT_N_REPLICAS, /* `replicas` of them, or all if there are fewer. */
	BRANT_MAJORITY,   /* Such a read sees every such write that has succeeded. */
	BRANT_ALL,
} brant_consistency;

/** The outcome of a request, or a notice of a change. */
struct brant_data_reply {
	uint64_t tag;
	/*
	 * A brant_reason: none on success. After `timeout` or `write_failed` a write may have been
	 * applied, as `is_applied` says. After any other, it changed nothing.
	 */
	uint32_t reason;
	uint32_t type;     /* A brant_data_type, or 0 if there is no value. */
	uint32_t replicas; /* How many took part. */
	bool is_applied;   /* The write is in this node's replica, and will spread from there. */
	bool is_notice;
	/* Nodes that could not hear each other made the key with different types. Each type's value
	 * lives on, for the requests that name it, until the key is deleted. */
	bool has_other_types;
	uint8_t reserved[9];
	char key[BRANT_DATA_KEY_MAX + 1];
	char text[256];      /* With a reason: the cause, for people. */
	uint64_t private_[]; /* For brant_data_value(). */
};
BRANT_MESSAGE(brant_data_reply, 0x250, BRANT_TAIL(brant_data_reply, private_));

/** Zero means the default. */
typedef struct brant_data_request {
	const char *key;
	brant_data_type type; /* An update needs it. Otherwise 0 takes whichever the key has. */
	const brant_change *changes; /* Of an update. With none, it only creates the key. */
	size_t change_count;

	brant_consistency consistency;
	unsigned replicas;
	uint64_t timeout_ns; /* 3 s by default. */
	uint64_t tag;

	/* For a write at BRANT_LOCAL: there is no outcome to wait for. A failure is a dead letter.
	 */
	bool is_one_way;
	/* For an attached thread: where to put the reply, or NULL if there was none. It is borrowed
	 * like the outcome of brant_ask_wait(). */
	const struct brant_data_reply **reply;
} brant_data_request;

/** Read a key. Beyond BRANT_LOCAL it merges what the others have, and repairs their replicas. */
#define brant_data_get(ctx, ...) brant_data_get_sized(ctx, __VA_ARGS__, sizeof(brant_data_request))
BRANT_API int brant_data_get_sized(brant_ctx *ctx, const brant_data_request *request, size_t size);

/** Apply changes to a key, all or none, and create it if this node lacks it. */
#define brant_data_update(ctx, ...) \
	brant_data_update_sized(ctx, __VA_ARGS__, sizeof(brant_data_request))
BRANT_API int brant_data_update_sized(brant_ctx *ctx, const brant_data_request *request,
				      size_t size);

/** In a request: `BRANT_CHANGES({ BRANT_DATA_ADD, .value = brant_text("tea") })`. */
#define BRANT_CHANGES(...)                                \
	.changes = (const brant_change[]){ __VA_ARGS__ }, \
	.change_count = sizeof((const brant_change[]){ __VA_ARGS__ }) / sizeof(brant_change)

/** A local, one-way update. */
#define BRANT_DATA_UPDATE(ctx, name, data_type, ...)                              \
	brant_data_update(ctx, &(brant_data_request){ .key = (name),              \
						      .type = (data_type),        \
						      BRANT_CHANGES(__VA_ARGS__), \
						      .is_one_way = true })

/** Delete a key for good, whether or not it exists. It can never be used again. */
#define brant_data_delete(ctx, ...) \
	brant_data_delete_sized(ctx, __VA_ARGS__, sizeof(brant_data_request))
BRANT_API int brant_data_delete_sized(brant_ctx *ctx, const brant_data_request *request,
				      size_t size);

/**
 * Have the calling actor sent a notice with the key's value, now if it exists and after changes,
 * until it unsubscribes or stops. A notice is a `brant_data_reply` with `is_notice`, and with the
 * request's tag in `tag` alone. The next waits until the last has been handled, so changes are
 * merged, and a full mailbox takes it. One with a reason, such as `key_deleted`, is the last.
 * Subscribing again replaces the type and the tag. There is no other outcome. @return Also -EPERM
 * if no actor is calling.
 */
#define brant_data_subscribe(ctx, ...) \
	brant_data_subscribe_sized(ctx, __VA_ARGS__, sizeof(brant_data_request))
BRANT_API int brant_data_subscribe_sized(brant_ctx *ctx, const brant_data_request *request,
					 size_t size);
/** A notice that is on its way still arrives. */
BRANT_API int brant_data_unsubscribe(brant_ctx *ctx, const char *key);

/**
 * The value that a get or a notice brought, without a copy. It is borrowed like the message; see
 * brant_value_keep(). It is empty in any other reply, in a copy of one, and on another node.
 */
BRANT_API brant_value brant_data_value(const struct brant_data_reply *reply);

/**
 * Start the replicator now, so that it catches up with the cluster before the first request, which
 * would otherwise start it. @return 0, or as brant_spawn().
 */
BRANT_API int brant_data_start(brant_ctx *ctx);

#endif
