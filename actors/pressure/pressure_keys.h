/* What the two sides of backpressure, pressure.c and dam.c, agree on. */
#ifndef ACTORS_PRESSURE_PRESSURE_KEYS_H
#define ACTORS_PRESSURE_PRESSURE_KEYS_H

#include <xxhash.h>

#include "actors/host.h"
#include "actors/naming/path.h"

/* A hold lapses unless its dam repeats itself, so that a node that dies releases its senders. */
#define DAM_REPEAT_NS BRANT_MS(500)
#define HOLD_LEASE_NS BRANT_SECONDS(2)

/* What is congested: a ref, a place with a cell of 0, or the hash of a text under one of these. */
enum {
	KEY_LOCAL_PATH = 1,
	KEY_NODE = 2,
	KEY_CAUSE = 3 /* As a second key: which of the queues behind the first is speaking. */
};
#define KEYS_MAX 2
#define KEY_IS_FULL 2 /* Flipped in a place's or a node's key: its queue takes no more. */

static inline struct map_key ref_key(brant_ref ref)
{
	return (struct map_key){ ref.place, ref.cell };
}

static inline struct map_key text_key(uint64_t kind, const char *text, size_t size)
{
	return (struct map_key){ kind, XXH3_64bits(text, size) };
}

/* Ids are too many to hold one by one, so a queue that they share speaks of "/sharded/TYPE". */
static inline struct map_key entity_type_key(const struct path *path)
{
	size_t prefix_size = strlen(SHARDED_PREFIX);
	const char *slash = memchr(path->local + prefix_size, '/', path->local_size - prefix_size);

	return text_key(KEY_LOCAL_PATH, path->local,
			slash ? (size_t)(slash - path->local) : path->local_size);
}

static inline struct map_key route_key(const struct parcel *parcel, bool is_full)
{
	struct map_key key = { parcel->to.place, 0 };
	struct path path;

	if (parcel->path && path_parse(parcel->path, parcel->path_size, &path))
		key = path.node_size    ? text_key(KEY_NODE, path.node, path.node_size)
		      : path.is_sharded ? entity_type_key(&path)
					: text_key(KEY_LOCAL_PATH, path.local, path.local_size);
	key.low ^= is_full ? KEY_IS_FULL : 0;
	return key;
}

/** Have pressure_check_routes() look at @p route until it has drained. */
void route_watch(struct host *host, struct route *route);
/** Lift the dams of a route that is being released, but for those whose sidings are congested. */
void dams_lift_drained(struct host *host, struct route *route);

#endif
