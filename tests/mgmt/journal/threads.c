/* What every backend promises while writers, readers and trims run at once. */
#include <inttypes.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#include "tests/mgmt/journal/subject.h"

#define WRITERS 3
#define IDS_PER_WRITER 4
#define IDS (WRITERS * IDS_PER_WRITER)
#define ROUNDS 60
#define RUN 3 /* Records in each append. */
#define LAST ((uint64_t)ROUNDS * RUN)
#define FOLLOWERS 2
#define PAGE 7

/* CUnit is for one thread. */
#define EXPECT(condition) expect(condition, #condition)

struct follower {
	brant_offset offset;
	_Atomic uint64_t reached[IDS];
};

static struct race {
	brant_bytes ids[IDS];
	const char *tag;
	void *stores[WRITERS];
	pthread_mutex_t turn; /* Of writers that have one store between them. */
	struct follower followers[FOLLOWERS];
	time_t deadline;
	atomic_uint faults;
} race;

static bool expect(bool holds, const char *condition)
{
	if (!holds && !race.faults++)
		printf("\n    (not so: %s; the last error: %s) ", condition, last_error.text);
	return holds;
}

static uint64_t followed_by_all(unsigned id)
{
	uint64_t least = ALL;

	for (unsigned i = 0; i < FOLLOWERS; i++)
		least = MIN(least, race.followers[i].reached[id]);
	return least;
}

static bool goes_on(void)
{
	bool is_over = true;

	usleep(200);
	for (unsigned id = 0; id < IDS; id++)
		is_over &= followed_by_all(id) == LAST;
	return !is_over && !race.faults && EXPECT(time(NULL) < race.deadline);
}

static void write_round(void *self, const brant_bytes *ids, brant_history *writers, uint64_t round)
{
	brant_append appends[IDS_PER_WRITER];
	brant_entry entries[RUN];
	uint64_t numbers[RUN];

	for (unsigned i = 0; i < IDS_PER_WRITER; i++)
		writers[i].id = ids[i];
	if (round % 10 == 0)
		EXPECT(backend->claim(self, writers, IDS_PER_WRITER, &last_error) == 0 &&
		       writers->last == round * RUN);
	for (unsigned i = 0; i < RUN; i++) {
		numbers[i] = round * RUN + i + 1;
		entries[i] = (brant_entry){ { &numbers[i], sizeof(*numbers) },
					    { race.tag, strlen(race.tag) + 1 } };
	}
	for (unsigned i = 0; i < IDS_PER_WRITER; i++)
		appends[i] = (brant_append){ ids[i], writers[i].epoch, *numbers, entries, RUN, 0 };
	EXPECT(backend->append(self, appends, IDS_PER_WRITER, &last_error) == 0);
	for (unsigned i = 0; i < IDS_PER_WRITER; i++)
		EXPECT(appends[i].result == 0);
}

static void *write_all(void *argument)
{
	void **self = argument;
	brant_history writers[IDS_PER_WRITER] = { 0 };

	for (uint64_t round = 0; round < ROUNDS && !race.faults; round++) {
		if (!backend->is_shared)
			pthread_mutex_lock(&race.turn);
		write_round(*self, race.ids + (self - race.stores) * IDS_PER_WRITER, writers,
			    round);
		if (!backend->is_shared)
			pthread_mutex_unlock(&race.turn);
		usleep(200);
	}
	return NULL;
}

static bool holds_its_number(const brant_stored *stored)
{
	return same(stored->bytes, (brant_bytes){ &stored->sequence, sizeof(stored->sequence) });
}

static bool take_next(void *argument, const brant_stored *stored)
{
	struct follower *follower = argument;
	unsigned id = 0;

	while (id < IDS && !same(race.ids[id], stored->id))
		id++;
	follower->offset = stored->offset;
	return EXPECT(id < IDS && holds_its_number(stored)) &&
	       EXPECT(stored->sequence == ++follower->reached[id]);
}

static void *follow(void *argument)
{
	while (goes_on()) {
		brant_offset after = ((struct follower *)argument)->offset;

		EXPECT(backend->feed(store, race.tag, &after, PAGE, take_next, argument,
				     &last_error) == 0);
	}
	return NULL;
}

static bool take_in_order(void *argument, const brant_stored *stored)
{
	uint64_t *last = argument;

	EXPECT(holds_its_number(stored) && stored->sequence > *last);
	*last = stored->sequence;
	return true;
}

/* Trims follow the followers, so that those have no excuse for a gap. */
static void *tidy(void *argument)
{
	for (unsigned id = 0; goes_on(); id = (id + 1) % IDS) {
		uint64_t through = followed_by_all(id), oldest;
		brant_stored snapshot = { race.ids[id], through,
					  .bytes = { &through, sizeof(through) } };

		if (through)
			EXPECT(backend->save_snapshot(store, &snapshot, &last_error) == 0 &&
			       backend->prune_snapshots(store, snapshot.id, 1, &oldest,
							&last_error) == 0 &&
			       backend->trim(store, snapshot.id, through - 1, &last_error) == 0);
	}
	return argument;
}

static void *read_all(void *argument)
{
	for (unsigned id = 0; goes_on(); id = (id + 1) % IDS) {
		uint64_t last = 0, snapshot = 0;

		EXPECT(backend->replay(store, race.ids[id], 1, ALL, ALL, take_in_order, &last,
				       &last_error) == 0);
		EXPECT(last % RUN == 0);
		EXPECT(backend->load_snapshot(store, race.ids[id], ALL, take_in_order, &snapshot,
					      &last_error) == 0);
	}
	return argument;
}

TEST(a_feed_skips_nothing_and_appends_are_atomic_among_threads)
{
	pthread_t threads[WRITERS + FOLLOWERS + 3], *next = threads;
	char name[16];

	subject_open();
	race = (struct race){ .tag = own("race"),
			      .turn = PTHREAD_MUTEX_INITIALIZER,
			      .deadline = time(NULL) + PATIENCE_S };
	for (unsigned id = 0; id < IDS; id++) {
		sprintf(name, "%u", id);
		race.ids[id] = ID(name);
	}
	for (unsigned i = 0; i < WRITERS; i++) {
		race.stores[i] = store;
		REQUIRE(!backend->is_shared || subject_open_again(&race.stores[i]) == 0);
	}
	for (unsigned i = 0; i < WRITERS; i++)
		REQUIRE(pthread_create(next++, NULL, write_all, &race.stores[i]) == 0);
	for (unsigned i = 0; i < FOLLOWERS; i++)
		REQUIRE(pthread_create(next++, NULL, follow, &race.followers[i]) == 0);
	for (unsigned i = 0; i < 3; i++)
		REQUIRE(pthread_create(next++, NULL, i ? tidy : read_all, NULL) == 0);
	while (next > threads)
		pthread_join(*--next, NULL);
	for (unsigned i = 0; i < WRITERS && backend->is_shared; i++)
		backend->close(race.stores[i]);
	CHECK_EQUAL(race.faults, 0);
	for (unsigned id = 0; id < IDS; id++) {
		CHECK_EQUAL(followed_by_all(id), LAST);
		CHECK_EQUAL(history_of(race.ids[id]).last, LAST);
	}
}
