/* A router's settings: checked, and copied into one block that is the router's arguments. */
#ifndef ACTORS_ROUTERS_SETTINGS_H
#define ACTORS_ROUTERS_SETTINGS_H

#include "actors/host.h"

#define NODE_NAME_BYTES (SYSTEM_NAME_MAX + 1)

/** The block moves, so what follows the struct is found by offsets. An offset of 0 is nothing. */
struct router_settings {
	size_t bytes;
	brant_router router; /* With its defaults filled in, and without its arrays and text. */
	const brant_actor_type *type; /* NULL for a group. */
	const struct deployment *deployment;
	brant_spawn_options routee; /* Without its pointers, but for the supervision. */
	size_t state_at;
	size_t arguments_at;
	size_t dispatcher_at;
	size_t hash_field_at;
	size_t role_at;
	size_t refs_at;
	size_t nodes_at; /* NODE_NAME_BYTES for each. */
	size_t paths_at; /* One after another, each absolute and with its NUL. */
};

/** Free it with pool_free(). @return 0, -EINVAL or -ENOBUFS. */
int settings_create(struct host *host, const brant_actor_type *type,
		    const brant_spawn_options *options, const struct deployment *deployment,
		    struct router_settings **created);

/** Whether a routee can be at @p path: it is well formed, absolute and has no wildcard. */
bool routee_path_is_legal(const char *path, size_t size);

static inline const void *settings_part(const struct router_settings *settings, size_t offset)
{
	return offset ? (const char *)settings + offset : NULL;
}

static inline unsigned routing_routees_max(brant_routing routing)
{
	return routing == BRANT_CONSISTENT_HASHING ? BRANT_HASHED_ROUTEES_MAX : BRANT_ROUTEES_MAX;
}

static inline bool options_stay_here(const brant_spawn_options *options)
{
	return options->placement == BRANT_PLACE_HERE ||
	       (options->dispatcher && strcmp(options->dispatcher, BRANT_CALLING_THREAD) == 0);
}

#endif
