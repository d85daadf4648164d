/* However much a shard holds, its move does only a little in each step. */
#include "tests/mgmt/sharding/tenant.h"

static void note_each(unsigned count)
{
	for (unsigned id = 0; id < count; id++) {
		tell(id, NOTE, 1);
		if (id % 500 == 0)
			crowd_run(BRANT_MS(1));
	}
	crowd_run(AT_ONCE_NS);
}

TEST(a_crowded_shard_moves_in_small_steps_through_a_short_queue)
{
	unsigned count = getenv("BRANT_SANITIZER") ? 30000 : 100000;

	form((brant_entity_type){ .is_flat = true },
	     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
	note_each(count);
	seen.most_in_instant = seen.starts = 0;
	begin_move("c");
	crowd_run(BRANT_MS(500));
	CHECK_EQUAL(seen.starts, count);
	CU_ASSERT(seen.most_in_instant < 2000);
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_CONGESTED), 0);
	CHECK_EQUAL(read_at(count - 1, "c").notes, 1);
	finish(count, 0);
}

/* They are kept on another node, and then on the new owner itself. */
TEST(kept_messages_go_on_in_small_steps_through_a_short_queue)
{
	const uint32_t count = 20000;

	for (unsigned sender = 0; sender <= 2; sender += 2) {
		form((brant_entity_type){ .is_flat = true },
		     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
		seen.sender = sender;
		/* The move cannot go on until the old owner does. */
		brant_sim_pause(crowd.nodes[1], BRANT_MS(200));
		begin_move("c");
		crowd_run(AT_ONCE_NS);
		for (uint32_t number = 1; number <= count; number++) {
			tell_sized(0, NOTE, number, 200);
			if (number % 500 == 0)
				crowd_run(BRANT_MS(1));
		}
		CHECK_EQUAL(seen.notes, 0);
		while (!seen.notes)
			crowd_run(BRANT_US(10));
		tell(0, NOTE, count + 1);
		crowd_run(AT_ONCE_NS);
		CU_ASSERT(sender == 0 || seen.most_in_instant < 2000);
		finish(count + 1, 0);
	}
}

TEST(messages_that_waited_for_a_passivation_go_on_in_small_steps)
{
	const uint32_t count = 5000;

	form((brant_entity_type){ .is_flat = true }, (const char *const[]){ "lcores", "1", NULL });
	tell(0, PASSIVATE, count);
	while (!seen.notes)
		crowd_run(1);
	tell(0, NOTE, count + 1);
	crowd_run(AT_ONCE_NS);
	CU_ASSERT(seen.most_in_instant < 2000);
	finish(count + 1, 0);
}

TEST(an_ask_stays_open_if_the_old_owner_is_gone_before_the_news_of_the_move)
{
	brant_ref asker;

	form_of(4, (brant_entity_type){ .is_flat = true }, NULL);
	tell(0, HOLD, 0);
	crowd_run(AT_ONCE_NS);
	REQUIRE(brant_spawn(crowd_ctx(3), &tenant, NULL, &asker) == 0);
	BRANT_TELL(crowd_ctx(3), asker, task, ASK_OTHER, 0);
	crowd_run(AT_ONCE_NS);
	/* The asker's node hears that the shard freezes, and then only c's gossip comes in time. */
	brant_sim_pause(crowd.nodes[2], 2 * AT_ONCE_NS);
	begin_move("c");
	crowd_run(AT_ONCE_NS);
	for (unsigned node = 0; node < 2; node++)
		brant_sim_set_link(crowd.sim, crowd.nodes[node], crowd.nodes[3],
				   &(brant_sim_link){ .delay_ns = BRANT_MS(1500) }, NULL);
	crowd_run(2 * AT_ONCE_NS);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	crowd_run(BRANT_MS(2500));
	tell(0, RELEASE, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(0, 1);
}

static uint64_t count_records(void)
{
	uint64_t count = 0;

	for (unsigned node = 1; node <= 2; node++) {
		const struct region *region = region_on(node);

		count += region->residents.count;
		count += region->remembered ? region->remembered->rolls[0].entry_count : 0;
	}
	return count;
}

static uint64_t count_parked(void)
{
	return region_on(0)->parked_count;
}

struct meter {
	uint64_t (*count)(void);
	uint64_t last, largest_step;
};

static bool read_meter(void *argument)
{
	struct meter *meter = argument;
	uint64_t now = meter->count();

	meter->largest_step =
		MAX(meter->largest_step, MAX(now, meter->last) - MIN(now, meter->last));
	meter->last = now;
	return false;
}

/* @return The most that @p count changes in one pass of a worker. */
static uint64_t largest_step(uint64_t (*count)(void), uint64_t duration_ns)
{
	struct meter meter = { count, count(), 0 };

	CHECK_EQUAL(brant_sim_run_until(crowd.sim, read_meter, &meter, duration_ns, NULL),
		    -ETIMEDOUT);
	return meter.largest_step;
}

TEST(a_long_roll_is_packed_taken_over_and_freed_in_small_steps)
{
	const unsigned count = 10000;

	form((brant_entity_type){ .is_remembered = true },
	     (const char *const[]){ "lcores", "1", NULL });
	note_each(count);
	/* At the second move few have come back yet. */
	for (unsigned i = 0; i < 2; i++) {
		begin_move(i ? "b" : "c");
		CU_ASSERT(largest_step(count_records, AT_ONCE_NS) < count / 2);
	}
	crowd_run(BRANT_SECONDS(2));
	CHECK_EQUAL(region_on(1)->shards[0].live, count);
	CHECK_EQUAL(count_records(), 2 * count);
	finish(count, 0);
}

TEST(messages_that_have_waited_too_long_are_dropped_in_small_steps)
{
	const unsigned count = 10000;

	form((brant_entity_type){ 0 },
	     (const char *const[]){ "lcores", "1", "sharding.wait", "1s", NULL });
	for (unsigned node = 1; node <= 2; node++)
		REQUIRE(brant_sim_stop(crowd.nodes[node], NULL) == 0);
	crowd_run(BRANT_SECONDS(1));
	note_each(count);
	crowd_run(BRANT_MS(900));
	CHECK_EQUAL(count_parked(), count);
	CU_ASSERT(largest_step(count_parked, BRANT_MS(350)) < count / 5);
	CHECK_EQUAL(dead_letters(0, BRANT_REASON_NO_OWNER), count);
	finish(0, 0);
}

static uint64_t shard_by_digit(const char *id, size_t size)
{
	return id[size - 1] - '0';
}

/* As a thread does that waits only while the buffer is half full. */
static uint32_t keep_backlog(unsigned rounds)
{
	uint32_t notes = 0;

	while (rounds--) {
		for (uint64_t count = count_parked(); count < 1000; count++)
			tell_sized(0, NOTE, ++notes, 4000);
		crowd_run(BRANT_MS(1));
	}
	return notes;
}

TEST(an_endless_backlog_holds_up_no_other_move_and_is_sent_before_a_stop)
{
	uint32_t notes;

	form((brant_entity_type){ .is_flat = true, .shards = 2, .shard_of = shard_by_digit },
	     (const char *const[]){ "remoting.queue_size", "1MiB", "lcores", "1", NULL });
	crowd_run(AT_ONCE_NS);
	read_at(1, "c");
	brant_sim_set_link(crowd.sim, crowd.nodes[2], crowd.nodes[0],
			   &(brant_sim_link){ .delay_ns = BRANT_MS(5) }, NULL);
	brant_sim_pause(crowd.nodes[1], AT_ONCE_NS);
	/* The other shard then goes to b, for balance. */
	begin_move("c");
	notes = keep_backlog(300);
	CU_ASSERT(count_parked() > 0);
	CHECK_EQUAL(region_on(2)->shards[0].role, ROLE_HOST);
	CHECK_EQUAL(region_on(1)->shards[1].role, ROLE_HOST);
	REQUIRE(brant_sim_stop(crowd.nodes[0], NULL) == 0);
	finish(notes, 0);
}
