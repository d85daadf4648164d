/* The guarantees under seeded storms. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/actors/delivery/post.h"
#include "tests/support/seeds.h"

#define BLOWS 40
#define BATCH_MAX 40

enum sink {
	SINK_BOOK,
	SINK_PARENT,
	SINK_CLERK,
	SINK_KINDS
};

static enum sink sink;
static uint32_t shipped_before_crash;

static uint64_t below(uint64_t limit)
{
	return brant_sim_random(post.sim) % limit;
}

/* An actor that a failure has stopped is started again, as is one whose node has crashed. */
static void spawn_missing(void)
{
	const brant_actor_type *types[] = { &post.book_type.actor, &parent_type,
					    &post.clerk_type.actor };
	brant_ref ref;

	if (brant_resolve(post_ctx(SENDER), "/user/shipper", &post.shipper) < 0)
		post_spawn_shipper();
	if (brant_resolve(post_ctx(RECEIVER), "/user/sink", &ref) < 0)
		post_spawn(RECEIVER, types[sink], "sink");
}

static bool stumble(brant_ctx *ctx, const struct item *item)
{
	(void)item;
	return brant_random(ctx) % 200 || brant_fail(ctx, 1, "stumbled") < 0;
}

static void set_journal(brant_sim_node *node, bool is_faulty)
{
	brant_sim_journal journal = { .delay_ns = BRANT_US(50) << below(8),
				      .jitter_ns = below(BRANT_MS(2)) };

	if (is_faulty) {
		journal.failure = 0.1 * (double)below(3);
		journal.failure_after_commit = 0.2 * (double)below(3);
		journal.is_unreachable = !below(5);
	}
	OK(brant_sim_set_journal(node, &journal, &post.error));
}

static void strike(void)
{
	unsigned index = below(2);
	brant_sim_node *node = post.nodes[index], *other = post.nodes[!index];
	uint64_t blow = below(12);

	if (blow < 2) {
		post_crash(index);
	} else if (blow < 3) {
		brant_sim_pause(node, below(BRANT_SECONDS(4)));
	} else if (blow < 4) {
		brant_sim_cut(post.sim, node, other);
	} else if (blow < 7) {
		brant_sim_heal(post.sim, NULL, NULL);
	} else if (blow < 8) {
		OK(brant_sim_set_link(post.sim, node, other,
				      &(brant_sim_link){ .loss = 0.1 * (double)below(3),
							 .duplication = 0.05,
							 .jitter_ns = below(BRANT_MS(3)) },
				      &post.error));
	} else {
		set_journal(node, blow < 10);
	}
}

static void calm(void)
{
	post.admits = NULL;
	brant_sim_heal(post.sim, NULL, NULL);
	OK(brant_sim_set_link(post.sim, NULL, NULL, NULL, &post.error));
	for (unsigned i = 0; i < 2; i++)
		OK(brant_sim_set_journal(post.nodes[i], NULL, &post.error));
	post_run(BRANT_SECONDS(15));
	spawn_missing();
	for (unsigned i = 0; i < 10 && post_report(); i++)
		post_run(BRANT_SECONDS(10));
	/* What counts is what is stored. */
	shipped_before_crash = post.shipped;
	post_crash(SENDER);
	post_crash(RECEIVER);
	spawn_missing();
	post_run(BRANT_SECONDS(10));
	post_report();
}

static void storm(uint64_t seed, const char *guarantee)
{
	static const char *const windows[] = { "1024", "64", "8" };

	post_begin(seed,
		   (const char *[]){ "delivery.guarantee", guarantee, "delivery.window",
				     windows[seed % 3], "delivery.retry", seed % 2 ? "1s" : "100ms",
				     "lcores", seed % 5 ? "1" : "2", NULL });
	sink = below(2) ? SINK_BOOK : below(SINK_KINDS);
	post.admits = stumble;
	post.shipper_type.snapshot_every = below(3) * 40;
	post.book_type.snapshot_every = below(3) * 40;
	post.shipper_type.deletes_events = post.book_type.deletes_events = below(2);
	for (unsigned i = 0; i < BLOWS; i++) {
		spawn_missing();
		post_run(below(BRANT_SECONDS(2)));
		post_ship(SINK, 1 + below(BATCH_MAX), below(8) ? 0 : below(3000));
		/* Most blows fall while those items are under way. */
		post_run(below(BRANT_US(100) << below(8)));
		strike();
	}
	calm();
	post_finish();
}

struct tally {
	uint64_t items, lost, repeated, invented, misordered;
};

static struct tally judge(void)
{
	struct tally tally = { .items = post.shipped };

	for (uint32_t i = 0; i < ITEMS_MAX; i++) {
		tally.lost += i < post.shipped && !post.books.counts[i];
		tally.repeated += post.books.counts[i] > 1;
		tally.invented += i >= post.shipped && post.handlings[i];
	}
	tally.misordered = sink == SINK_BOOK ? post.books.out_of_turn : 0;
	return tally;
}

static struct tally run_storms(const char *guarantee, bool may_lose, bool may_repeat,
			       unsigned seeds)
{
	struct tally sum = { 0 };

	FOR_EACH_SEED(seed, .usual = seeds, .sanitized = seeds / 10) {
		struct tally tally;
		bool holds;

		storm(seed, guarantee);
		tally = judge();
		holds = !post.unconfirmed && post.shipped == shipped_before_crash &&
			!tally.invented && (may_lose || !tally.lost) &&
			(may_repeat || !tally.repeated) &&
			(may_lose || may_repeat || !tally.misordered);
		if (!holds)
			printf("\n%" PRIu64 " unconfirmed, %" PRIu64 " lost, %" PRIu64
			       " repeated, %" PRIu64 " never shipped, %" PRIu64 " out of turn\n",
			       post.unconfirmed, tally.lost, tally.repeated, tally.invented,
			       tally.misordered);
		REQUIRE(holds);
		sum.items += tally.items;
		sum.lost += tally.lost;
		sum.repeated += tally.repeated;
	}
	printf("\n%" PRIu64 " items, %" PRIu64 " lost, %" PRIu64 " repeated\n", sum.items, sum.lost,
	       sum.repeated);
	return sum;
}

TEST(exactly_once_loses_repeats_and_reorders_nothing)
{
	CU_ASSERT(run_storms("exactly-once", false, false, 100).items > 0 || seeds_are_chosen());
}

/* These two also show that the storms are rough enough. */

TEST(at_least_once_repeats_but_loses_nothing)
{
	CU_ASSERT(run_storms("at-least-once", false, true, 30).repeated > 0 || seeds_are_chosen());
}

TEST(at_most_once_loses_but_repeats_nothing)
{
	CU_ASSERT(run_storms("at-most-once", true, false, 20).lost > 0 || seeds_are_chosen());
}
