/* One seed's run of remoting: its nodes, and a record of all that was sent between them. */
#ifndef TESTS_MGMT_SIM_WORLD_H
#define TESTS_MGMT_SIM_WORLD_H

#include <brant/sim.h>

#include "dataplane/util.h"

#define SITES_MAX 4
#define SINKS 2        /* On each node. */
#define TALKERS 2      /* The same. */
#define THREAD TALKERS /* As an author: the attached thread. */
#define ITEMS_MAX 8192
#define STREAMS_MAX 1024
#define WATCHES_MAX 64

/** A machine. Each start of its node is a new life, numbered across the world. */
struct site {
	brant_sim_node *node;
	unsigned index;
	unsigned life;
	bool is_up; /* Not from the moment that it begins to stop. */
	uint64_t paused_until_ns;
	uint64_t peers_lost;
	uint64_t broke_ns; /* When it was last seen to have lost a peer, or to end. */
	brant_ref sinks[SINKS];
	brant_ref talkers[TALKERS];
	brant_ref relay;
};

/** A crossing from one node to another. */
struct hop {
	struct site *from;
	struct site *to;
	uint64_t began_ns;
	bool was_associated;
};

enum form {
	BY_REF,
	BY_NAME,
	BY_ADDRESS,
	BY_RELAY, /* By ref to an actor that forwards it. */
	FORM_COUNT
};

/** What order is promised for. A life that does not matter is 0. */
struct stream_key {
	unsigned author_life;
	unsigned author;
	unsigned form;
	unsigned relay_life;
	unsigned site;
	unsigned sink_life;
	unsigned sink;
};

struct stream {
	struct stream_key key;
	struct item *last_sent;
	struct item *last_delivered;
};

enum manner {
	TELL,
	ASK,
	RECEIPT
};

/** A message. Its number is its place in the world's list. */
struct item {
	struct stream *stream; /* NULL if the send was refused. */
	struct item *previous;
	struct site *author;
	struct hop hop; /* The latest. */
	enum manner manner;
	size_t tail_size;
	bool is_delivered;
	bool has_outcome;
	bool has_succeeded;
};

struct watch {
	struct hop hop;
	unsigned watcher_life;
	unsigned actor_life;
	brant_ref actor;
	bool has_begun;
	bool is_doomed;
	bool has_ended;
};

struct world {
	brant_sim *sim;
	bool tells_story;
	bool has_failed;
	brant_error error; /* The first failure. */

	unsigned site_count;
	struct site sites[SITES_MAX];
	unsigned lives;
	brant_ledger ended; /* The sum for the lives that are over. */

	unsigned item_count;
	unsigned stream_count;
	unsigned watch_count;
	struct watch watches[WATCHES_MAX];
	struct stream streams[STREAMS_MAX];
	struct item items[ITEMS_MAX];
};

/** A number below @p limit. */
static inline uint64_t pick(struct world *world, uint64_t limit)
{
	return brant_sim_random(world->sim) % limit;
}

static inline struct site *pick_other(struct world *world, const struct site *site)
{
	return &world->sites[(site->index + 1 + pick(world, world->site_count - 1)) %
			     world->site_count];
}

/* storm.c */

/** Run one seed. @return Its digest. Then `has_failed` and `error` say how it went. */
uint64_t storm_run(struct world *world, uint64_t seed, bool tells_story);

/* traffic.c */

/** Spawn the actors of a node that has just started. */
void traffic_open(struct world *world, struct site *site);
/** Have a talker or the thread send a run of @p count messages of every kind. */
void traffic_burst(struct world *world, struct site *site, unsigned author, unsigned count);
/** Have a talker ask each other node by name and by ref, with time enough for any answer. */
void traffic_call_round(struct site *site);
/** Spawn an actor on another node, and have a talker watch it. */
void traffic_watch(struct world *world, struct site *site);
/** Stop a watched actor, if it still runs. */
void traffic_doom(struct watch *watch);

/* audit.c */

void world_fail(struct world *world, const char *format, ...) PRINTF_LIKE(2, 3);
/** Fail unless @p rc is 0. */
void world_check(struct world *world, int rc, const brant_error *error);

struct hop audit_begin_hop(struct world *world, struct site *from, struct site *to,
			   unsigned to_life);
void audit_delivery(struct world *world, struct item *item);
/** @p reason is none for a reply, or a receipt that says "delivered". */
void audit_outcome(struct world *world, struct item *item, brant_reason reason);
void audit_terminated(struct world *world, const struct brant_terminated *terminated);
/** Add the ledger of a node that has just ended. */
void audit_end_of_life(struct world *world, struct site *site);

/** @return What has yet to happen before the world is at rest, or NULL. */
const char *audit_unrest(struct world *world);
/** Once it is at rest. */
void audit_rest(struct world *world);
/** Once every node has ended. */
void audit_ledgers(struct world *world);

#endif
