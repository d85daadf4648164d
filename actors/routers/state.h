/* A running router, which the files of this folder share. Thread: the router's worker. */
#ifndef ACTORS_ROUTERS_STATE_H
#define ACTORS_ROUTERS_STATE_H

#include <bsd/bitstring.h>

#include "actors/life/tie.h"
#include "actors/routers/hashing.h"

/* The tags of a router's own timers and asks. */
enum {
	TAG_RESIZE = 1,
	TAG_SIZES,   /* The operator has changed them. */
	TAG_MEMBERS, /* The view of the cluster has changed. */
	TAG_POSTINGS_RETRY,
	TAG_REFILL, /* Plus its number, for the spawn of a routee on another node. */
	TAG_FIRST_RACE = TAG_REFILL + BRANT_ROUTEES_MAX + 1
};

/** From here up, for the spawn of a routee on a member. */
#define TAG_FIRST_POSTING (UINT64_C(1) << 62)

/** What those timers send. */
BRANT_EMPTY_MESSAGE(brant_router_tick, 0x2f);

struct flow {
	struct dam_list dams;
	struct timer review; /* Runs while there are dams. */
	uint64_t last_dammed_place;
	bool awaits_room;
};

struct resizer {
	bool is_ticking;
	bool has_routed; /* Since the last tick. */
	unsigned pressed_ticks;
	unsigned calm_ticks;
	uint64_t next_refill_ns;
};

struct far_pool {
	unsigned size;
	unsigned pending; /* Spawns. */
	bool is_ticking;
	bool has_pill; /* It came while the router was gathering. */
	bitstr_t bit_decl(failing, BRANT_ROUTEES_MAX);
};

struct postings {
	struct map by_tag;
	TAILQ_HEAD(, posting) all;
	unsigned first_tries; /* Pending spawns that follow no failure. */
	bool is_over_limit;
	bool is_withdrawn;
};

struct adaptive {
	uint64_t smoothed_ns;
	uint64_t weigh_due_ns; /* 0 once the routees have changed. */
	uint32_t position;
};

/** It is a tie of the router's cell, so that a restart keeps it. */
struct router {
	struct tie tie;
	struct host *host;
	LIST_ENTRY(router) in_host;
	const struct router_settings *settings;
	brant_routing routing;
	bool is_draining;  /* It has taken a poison pill. */
	bool is_gathering; /* Mail is stashed until the first spawns on other nodes have ended. */
	bool is_populated;
	unsigned turn;
	struct routees routees;
	struct hashing hashing;
	struct flow flow;
	struct resizer resizer;
	struct map races;
	LIST_HEAD(, race) open_races; /* The same, in an order that a seed replays. */
	uint64_t races_begun;

	/* The routees that the pool spawned. */
	unsigned own_count; /* Among `routees`. */
	unsigned retiring_count;
	LIST_HEAD(, routee) retiring; /* Out of the set, and finishing their mail. */
	bitstr_t bit_decl(numbers_taken, BRANT_ROUTEES_MAX);
	struct far_pool far_pool;
	struct postings postings;
	struct adaptive adaptive;
};

static inline brant_ctx *router_ctx(const struct router *router)
{
	return &router->host->ctx;
}

static inline bool router_resizes(const struct router *router)
{
	return router->settings->router.size_max != 0;
}

static inline bool router_is_far(const struct router *router)
{
	return router->settings->router.node_count != 0;
}

static inline bool router_follows_members(const struct router *router)
{
	return router->settings->router.members != 0;
}

/** The router that the live actor in @p slot is, or NULL. */
struct router *router_at(const struct host *host, uint32_t slot);

/** Add a routee to the set, and watch it. @return It, or NULL if the budget refuses. */
struct routee *router_admit(struct router *router, brant_ref ref, const char *path,
			    size_t path_size);
/** The same for one that routee_create() has made, or NULL. It is freed on failure. */
struct routee *router_enlist(struct router *router, struct routee *routee);
/** Take a routee out of the set, without freeing it. */
void router_dismiss(struct router *router, struct routee *routee);

#endif
