/* A shipper that delivers numbered items, and receivers that note them, on two simulated nodes. */
#ifndef TESTS_ACTORS_DELIVERY_POST_H
#define TESTS_ACTORS_DELIVERY_POST_H

#include <brant/delivery.h>
#include <brant/sim.h>

#include "tests/support/suite.h"

#define ITEMS_MAX 8192
#define SINK "brant://b/user/sink"
#define OK(call) CHECK_TEXT((call) == 0 ? "" : post.error.text[0] ? post.error.text : #call, "")

enum {
	SENDER,
	RECEIVER
};

/** To a shipper: deliver its next `count` items, in one command. */
struct ship {
	uint32_t count;
	uint32_t padding_bytes;
	char path[64];
};
BRANT_MESSAGE(ship, 0x7400);

struct item {
	uint32_t number; /* From 0, for each shipper. */
	uint8_t padding[];
};
BRANT_MESSAGE(item, 0x7401, BRANT_TAIL(item, padding));

/** To a receiver: unstash all. */
BRANT_EMPTY_MESSAGE(release, 0x7402);
/** To a shipper or a book: copy the state into `post`. */
BRANT_EMPTY_MESSAGE(report, 0x7403);

/** The state of a persistent receiver. */
struct book {
	uint32_t total;
	uint32_t next;
	uint32_t out_of_turn;
	uint8_t counts[ITEMS_MAX];
};

extern struct post {
	brant_sim *sim;
	brant_sim_node *nodes[2];
	brant_error error;
	brant_ref shipper;

	/* Copies that a test may change before it spawns. */
	brant_persistent_type shipper_type;
	brant_persistent_type book_type;
	brant_persistent_type clerk_type; /* A persistent `parent_type`. */
	/** Runs first in each receiver. @return false if it has dealt with the item. */
	bool (*admits)(brant_ctx *ctx, const struct item *item);

	/* Every call of a handler that took an item, whether or not that became durable. */
	uint32_t handled;
	uint32_t handlings[ITEMS_MAX];
	int last_rc; /* Of brant_deliver(). */

	/* From reports. Those of books add up. */
	uint32_t shipped;
	uint64_t unconfirmed;
	struct book books;
} post;

extern const brant_actor_type plain_type;
/** Forwards each item to its child for that number, which is a book. */
extern const brant_actor_type parent_type;

/** Start nodes a and b, with the keys and values of @p settings, which ends with NULL. */
void post_begin(uint64_t seed, const char *const *settings);
#define POST_BEGIN(...) post_begin(1, (const char *[]){ __VA_ARGS__, NULL })
void post_finish(void);

brant_ref post_spawn(unsigned node, const brant_actor_type *type, const char *name);
void post_spawn_shipper(void);
/** Crash a node and start it again, with no actors. */
void post_crash(unsigned node);
void post_ship(const char *path, uint32_t count, uint32_t padding_bytes);
void post_run(uint64_t duration_ns);
/** Have the shipper and /user/sink report. @return The shipper's unconfirmed messages. */
uint64_t post_report(void);
uint64_t post_dead_letters(unsigned node, brant_reason reason);
/** How many of the first @p count items the books hold exactly once. */
uint32_t post_booked_once(uint32_t count);

static inline brant_ctx *post_ctx(unsigned node)
{
	return brant_sim_ctx(post.nodes[node]);
}

#endif
