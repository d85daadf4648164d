/* Routers: one ref in front of many actors. Give one to brant_spawn() in its options. */
#ifndef BRANT_ROUTER_H
#define BRANT_ROUTER_H

#include <brant/supervision.h>

typedef enum brant_routing {
	BRANT_ROUND_ROBIN = 1,
	BRANT_RANDOM,
	BRANT_SMALLEST_MAILBOX,
	BRANT_BROADCAST,
	BRANT_SCATTER_GATHER,
	BRANT_TAIL_CHOPPING,
	BRANT_CONSISTENT_HASHING,
} brant_routing;

/** brant_spawn() copies it, and what it points to. Zero means the default. */
typedef struct brant_router {
	brant_routing routing;

	/* A pool spawns its routees as its children, from the type and the options of the spawn. */
	unsigned size;
	unsigned size_min; /* With `size_max`, the pool resizes with its load. */
	unsigned size_max;
	const brant_supervision *supervision; /* Of the routees. Not copied. */

	/* A group routes to actors that live elsewhere, and is spawned with a NULL type. */
	const char *const *paths;
	unsigned path_count;
	const brant_ref *refs;
	unsigned ref_count;

	uint64_t within_ns;   /* Scatter-gather and tail-chopping: how long to await a reply. */
	uint64_t interval_ns; /* Tail-chopping: between attempts. */

	/** Consistent hashing: the bytes of @p msg to hash. */
	const void *(*hash_key)(const brant_msg *msg, size_t *size);
	const char *hash_field; /* Or the name of a described field. By default, all the payload. */

	const void *reserved[8];
} brant_router;

#endif
