/*
 * Routers: one ref in front of many actors. Give one to brant_spawn() in its options.
 *
 * Thread: `hash_key` runs wherever a message is routed, on several threads at once, and must not
 * block. Ownership and errors: as brant_spawn().
 */
#ifndef BRANT_ROUTER_H
#define BRANT_ROUTER_H

#include <brant/supervision.h>

#define BRANT_ROUTEES_MAX 4096        /* Of one router. */
#define BRANT_HASHED_ROUTEES_MAX 1024 /* The same, with consistent hashing. */

typedef enum brant_routing {
	BRANT_ROUND_ROBIN = 1,
	BRANT_RANDOM,
	BRANT_SMALLEST_MAILBOX,
	BRANT_BROADCAST,
	BRANT_SCATTER_GATHER,
	BRANT_TAIL_CHOPPING,
	BRANT_CONSISTENT_HASHING,
	BRANT_ADAPTIVE, /* By the load that members report. It needs `members`. */
} brant_routing;

typedef enum brant_router_members {
	BRANT_ALL_MEMBERS = 1,
	BRANT_OTHER_MEMBERS, /* Without the router's own node. */
} brant_router_members;

/**
 * brant_spawn() copies it, and what it points to, and returns -EINVAL if it contradicts itself or
 * is past a limit. Zero means the default.
 */
typedef struct brant_router {
	brant_routing routing;

	/* A pool spawns its routees as its children, from the type and the options of the spawn. */
	unsigned size;
	unsigned size_min; /* With `size_max`, the pool resizes with its load. */
	unsigned size_max;
	/*
	 * Of the routees. Not copied. Its `decide` runs as the router, and so must leave the state
	 * alone, and neither become nor use tags.
	 */
	const brant_supervision *supervision;

	/* A group routes to actors that live elsewhere, and is spawned with a NULL type. */
	const char *const *paths;
	unsigned path_count;
	const brant_ref *refs;
	unsigned ref_count;

	uint64_t within_ns; /* Scatter-gather and tail-chopping: how long to await a reply; 5 s. */
	uint64_t interval_ns; /* Tail-chopping: between attempts; 10 ms. */

	/** Consistent hashing: the bytes of @p msg to hash, or NULL to leave it unhandled. */
	const void *(*hash_key)(const brant_msg *msg, size_t *size);
	const char *hash_field; /* Or the name of a described field. By default, all the payload. */

	/*
	 * A pool of a fixed size spawns its routees on these nodes in turn, by the type's name, and
	 * replaces those that end: see <brant/remote_spawn.h>. Of the spawn's options they get only
	 * the `arguments`, and there must be no `state`.
	 */
	const char *const *nodes;
	size_t node_count;

	/*
	 * With `members`, the routees are on the cluster's members that are up and reachable. A
	 * group has its `paths`, which name no node, on each. A pool spawns as it does with
	 * `nodes`, and its `size` is the most in all: by default, the limit.
	 */
	brant_router_members members;
	unsigned size_per_member; /* 1 by default. */
	const char *role;         /* Only the members that have it. */

	const void *reserved[4];
} brant_router;

/*
 * What a router handles itself. One that changes the routees is answered, with `brant_routees`,
 * only if it was an ask, and from another node it takes `remoting.allow_stop`.
 */

/** Sends a message of `type` to every routee. From another node, Brant's own types but `json` and
 * `brant_identify` take `remoting.allow_stop`. */
struct brant_broadcast {
	uint32_t type;
	uint32_t reserved;
	uint8_t data[];
};
BRANT_MESSAGE(brant_broadcast, 0x20, BRANT_TAIL(brant_broadcast, data),
	      BRANT_FIELDS(BRANT_FIELD(brant_broadcast, type),
			   BRANT_TAIL_FIELD(brant_broadcast, data)));

/** Answered with `brant_routees`. */
BRANT_EMPTY_MESSAGE(brant_get_routees, 0x21);

struct brant_routees {
	uint32_t count;
	uint32_t reserved;
	brant_ref refs[]; /* For a path: whoever lives there on this node now, or nobody. */
};
BRANT_MESSAGE(brant_routees, 0x22, BRANT_TAIL(brant_routees, refs),
	      BRANT_FIELDS(BRANT_FIELD(brant_routees, count),
			   BRANT_TAIL_FIELD(brant_routees, refs)));

/** Answered with `brant_routee_paths`. */
BRANT_EMPTY_MESSAGE(brant_get_routee_paths, 0x23);

struct brant_routee_paths {
	uint32_t count;
	char paths[]; /* A line for each routee, empty for one known only by ref. No NUL. */
};
BRANT_MESSAGE(brant_routee_paths, 0x24, BRANT_TAIL(brant_routee_paths, paths),
	      BRANT_FIELDS(BRANT_FIELD(brant_routee_paths, count),
			   BRANT_TAIL_FIELD(brant_routee_paths, paths)));

/** Give the ref or an absolute path. Adding a routee again changes nothing. */
struct brant_add_routee {
	brant_ref actor;
	char path[];
};
BRANT_MESSAGE(brant_add_routee, 0x25, BRANT_TAIL(brant_add_routee, path),
	      BRANT_FIELDS(BRANT_FIELD(brant_add_routee, actor),
			   BRANT_TAIL_FIELD(brant_add_routee, path)));

/** The same. A pool's own routee stops, once it has handled what it was sent. */
struct brant_remove_routee {
	brant_ref actor;
	char path[];
};
BRANT_MESSAGE(brant_remove_routee, 0x26, BRANT_TAIL(brant_remove_routee, path),
	      BRANT_FIELDS(BRANT_FIELD(brant_remove_routee, actor),
			   BRANT_TAIL_FIELD(brant_remove_routee, path)));

/** Grows or shrinks a pool. One that resizes stays between its bounds. */
struct brant_adjust_pool {
	int32_t change;
};
BRANT_MESSAGE(brant_adjust_pool, 0x27, BRANT_FIELDS(BRANT_FIELD(brant_adjust_pool, change)));

#endif
