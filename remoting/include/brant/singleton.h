/*
 * A singleton: an actor of which one instance runs in the cluster, on a member with a role. It
 * starts with no message, moves when that member leaves, starts elsewhere after a crash, and starts
 * again if it stops. Every node that declares it sends to it at "/sharded/NAME", where messages
 * wait while there is no instance, as they do for an entity.
 *
 * Thread: the context's own.
 */
#ifndef BRANT_SINGLETON_H
#define BRANT_SINGLETON_H

#include <brant/actor.h>

/** It must outlive the system, so make it static. Only `actor` is required. */
typedef struct brant_singleton {
	const brant_actor_type *actor; /* Its name is NAME. It may be a persistent one's. */
	const char *role;              /* Only a member with it runs the instance. */
	bool is_proxy;                 /* This node only sends to it. */

	/* The rest are as in a brant_entity_type, of <brant/sharding.h>. */
	bool is_flat;
	uint32_t state_version;
	size_t (*save)(const void *state, void *bytes, size_t capacity);
	int (*load)(brant_ctx *ctx, void *state, uint32_t version, const void *bytes, size_t size);

	const brant_supervision *supervision;
	brant_mailbox mailbox;
	unsigned mailbox_capacity;
	unsigned stash_capacity;

	const void *reserved[8];
} brant_singleton;

/**
 * Let this node send to @p singleton, and run it when it is chosen. Call it in a module's start.
 * @return 0; -EINVAL, with the cause in the log; -EEXIST if another singleton or an entity type has
 *         that name; or as brant_spawn().
 */
BRANT_API int brant_declare_singleton(brant_ctx *ctx, const brant_singleton *singleton);

#endif
