/* What a backend promises of leases, if it has them. */
#include <pthread.h>
#include <stdio.h>

#include "tests/mgmt/journal/subject.h"

#define RIVALS 3
#define TRIES 60
#define LARGE_BYTES 8192

static bool open_if_it_has_leases(void)
{
	subject_open();
	if (!backend->swap_lease)
		printf("(skipped: this backend has no leases) ");
	return backend->swap_lease != NULL;
}

static struct seen swapped(brant_bytes id, uint64_t expected, uint64_t stamp, brant_bytes bytes)
{
	struct seen seen = { 0 };

	CHECK_EQUAL(CALL(swap_lease, &(brant_stored){ id, stamp, .bytes = bytes }, expected, see,
			 &seen),
		    0);
	return seen;
}

static bool holds(struct seen seen, uint64_t stamp, const char *story)
{
	return seen.count == 1 && seen.last.sequence == stamp && strcmp(seen.story, story) == 0;
}

TEST(a_lease_is_replaced_only_from_its_present_stamp)
{
	brant_bytes id;

	if (!open_if_it_has_leases())
		return;
	id = ID("it's ../é");
	CHECK_EQUAL(swapped(id, 0, 0, text("read")).count, 0);
	CHECK_EQUAL(swapped(id, 5, 6, text("early")).count, 0);
	CU_ASSERT(holds(swapped(id, 0, INT64_MAX, text("first")), INT64_MAX, "first"));
	CU_ASSERT(holds(swapped(id, 0, 8, text("late")), INT64_MAX, "first"));
	CU_ASSERT(holds(swapped(id, INT64_MAX, 0, text("read")), INT64_MAX, "first"));
	CU_ASSERT(holds(swapped(id, INT64_MAX, 1, text("second")), 1, "second"));
	CU_ASSERT(holds(swapped(id, INT64_MAX, 9, text("late")), 1, "second"));
	CHECK_EQUAL(swapped(ID("it"), 0, 0, text("")).count, 0);
	CHECK_EQUAL(claim(id).epoch, 1);
	if (subject_is_durable())
		subject_reopen();
	CU_ASSERT(holds(swapped(id, 0, 0, text("")), 1, "second"));
}

TEST(a_lease_holds_any_bytes)
{
	brant_bytes large;

	if (!open_if_it_has_leases())
		return;
	large = (brant_bytes){ scratch(LARGE_BYTES), LARGE_BYTES };
	CHECK_EQUAL(swapped(ID("any"), 0, 1, large).last.bytes.size, LARGE_BYTES);
	CU_ASSERT(holds(swapped(ID("any"), 1, 2, (brant_bytes){ 0 }), 2, ""));
}

/* A stamp is a count of the swaps so far, and then the number of the rival that made the last. */
struct rival {
	pthread_t thread;
	brant_bytes id;
	unsigned number;
	uint64_t stamp;
	unsigned wins;
	int rc;
};

static bool take_stamp(void *rival, const brant_stored *stored)
{
	((struct rival *)rival)->stamp = stored->sequence;
	return true;
}

static void *contend(void *argument)
{
	struct rival *rival = argument;

	for (unsigned i = 0; i < TRIES && rival->rc == 0; i++) {
		brant_stored wanted = { .id = rival->id,
					.sequence = (rival->stamp / RIVALS + 1) * RIVALS +
						    rival->number };

		rival->rc = CALL(swap_lease, &wanted, rival->stamp, take_stamp, rival);
		rival->wins += rival->stamp == wanted.sequence;
	}
	return NULL;
}

TEST(of_rivals_that_expect_one_stamp_only_one_replaces_it)
{
	struct rival rivals[RIVALS];
	unsigned wins = 0;

	if (!open_if_it_has_leases())
		return;
	for (unsigned i = 0; i < RIVALS; i++)
		rivals[i] = (struct rival){ .id = ID("prize"), .number = i };
	for (unsigned i = 0; i < RIVALS; i++)
		REQUIRE(pthread_create(&rivals[i].thread, NULL, contend, &rivals[i]) == 0);
	for (unsigned i = 0; i < RIVALS; i++) {
		pthread_join(rivals[i].thread, NULL);
		CHECK_EQUAL(rivals[i].rc, 0);
		wins += rivals[i].wins;
	}
	CU_ASSERT(wins > 0);
	CHECK_EQUAL(swapped(ID("prize"), 0, 0, text("")).last.sequence / RIVALS, wins);
}
