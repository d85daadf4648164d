/*
 * Sharding: send to an id, and the cluster finds that entity, or starts it. An entity is an actor
 * at the path "/sharded/TYPE/ID", which works from every node and in every kind of send. The id is
 * all that follows the type's slash, from 1 to BRANT_ENTITY_ID_MAX bytes, and is only data.
 *
 * Thread: the context's own, but `shard_of` and `id_of` run on any, several at once, and must not
 * block. Ownership: ids and payloads are copied before a call returns.
 */
#ifndef BRANT_SHARDING_H
#define BRANT_SHARDING_H

#include <brant/actor.h>

#define BRANT_ENTITY_ID_MAX 512
#define BRANT_ENTITY_TYPE_MAX 63           /* Bytes in a type's name. */
#define BRANT_ENTITY_STATE_MAX (256 << 20) /* Bytes of state that move with one entity. */
#define BRANT_SHARDS_MAX 16384
#define BRANT_NEVER UINT64_MAX

/** A kind of entity. It must outlive the system, so make it static. Only `actor` is required. */
typedef struct brant_entity_type {
	const brant_actor_type *actor; /* Its name is TYPE. It may be a persistent one's. */

	/** The same on every node, like `shard_of`; 1,000 by default. */
	uint32_t shards;
	/** Any number, which is taken modulo `shards`. By default, a hash of the id. */
	uint64_t (*shard_of)(const char *id, size_t size);
	/**
	 * Finds the id in a message for "/sharded/TYPE". By default it is the described field "id",
	 * and a number is written in decimal. @return Its length, or 0 if there is none.
	 */
	size_t (*id_of)(const brant_msg *msg, char id[BRANT_ENTITY_ID_MAX]);

	const char *role; /* Only members with it host entities. */
	bool is_proxy;    /* This node hosts none. */

	uint64_t idle_ns; /* With no message by id for this long, it stops; 2 minutes by default. */
	uint32_t entities_max; /* On one node. Past it, those that have long been idle stop. */

	/* One that runs comes back, with no message, after a move or a crash. */
	bool is_remembered;

	/*
	 * Without these three, an entity that is not persistent starts afresh after a move. One
	 * that is takes a snapshot along if it has `save` or `snapshot_every`, or this `is_flat`.
	 */
	bool is_flat; /* Its state holds no pointers, and moves as it is. */
	/** Write what `load` needs, if it fits in @p capacity. @return Its size, even if not. */
	size_t (*save)(const void *state, void *bytes, size_t capacity);
	/**
	 * Runs after `pre_start`; with `is_flat`, only for a state of another version or size.
	 * @p bytes are aligned to 8. A negative errno fails the entity.
	 */
	int (*load)(brant_ctx *ctx, void *state, uint32_t version, const void *bytes, size_t size);
	uint32_t state_version; /* What `load` is told. With no `load`, another version is lost. */

	const brant_supervision *supervision; /* Of the entities. Never all-for-one. */
	brant_mailbox mailbox;
	unsigned mailbox_capacity;
	unsigned stash_capacity;

	const void *reserved[12];
} brant_entity_type;

/**
 * Let this node send to, and host, entities of @p type. Call it in a module's start.
 * @return 0; -EINVAL, with the cause in the log; -EEXIST if another type has that name; or as
 *         brant_spawn().
 */
BRANT_API int brant_shard(brant_ctx *ctx, const brant_entity_type *type);

/**
 * The fastest way to tell an entity. @p id need not be terminated.
 * @return As brant_send(); -EINVAL for an id that is empty or too long.
 */
BRANT_API int brant_tell_entity(brant_ctx *ctx, const brant_entity_type *type, const char *id,
				size_t id_size, uint32_t message_type, const void *data,
				size_t size);

/** BRANT_TELL_ENTITY(ctx, &counters, "visits", add, .amount = 1) */
#define BRANT_TELL_ENTITY(ctx, type, id, tag, ...)                                                \
	brant_tell_entity(ctx, type, id, strlen(id), BRANT_ID(tag), &(struct tag){ __VA_ARGS__ }, \
			  BRANT_HEAD_SIZE_(tag))

/**
 * Advice, for an actor type's `prefetch` hook: that entity is about to be told. The hook has no
 * context, so the actor keeps its own in its state.
 */
BRANT_API void brant_prefetch_entity(const brant_ctx *ctx, const brant_entity_type *type,
				     const char *id, size_t id_size);

/** As brant_forward(), and -EINVAL for an id that is empty or too long. */
BRANT_API int brant_forward_to_entity(brant_ctx *ctx, const brant_entity_type *type, const char *id,
				      size_t id_size);

/** The calling entity's id, terminated and as lasting as the entity; or NULL. @p size may be NULL.
 */
BRANT_API const char *brant_entity_id(const brant_ctx *ctx, size_t *size);

/**
 * Stop the calling entity once it has handled its mail. Unlike brant_stop() it loses nothing: later
 * messages wait, and start the next, which also gets its stash and the outcomes of its open asks.
 * @return 0, or -EPERM if no entity is calling.
 */
BRANT_API int brant_passivate(brant_ctx *ctx);

#endif
