/* What an entity takes along: its stash, its open asks, and a state of any size or version. */
#include "tests/mgmt/sharding/tenant.h"

TEST(a_stash_goes_ahead_of_the_kept_messages_with_its_senders)
{
	for (int is_flat = 0; is_flat < 2; is_flat++) {
		form((brant_entity_type){ .is_flat = is_flat }, NULL);
		tell(0, HOLD, 0);
		for (uint32_t number = 1; number <= 100; number++)
			tell_sized(0, NOTE, number, number * 37);
		move_to("c");
		/* One that starts afresh does not hold. */
		CHECK_EQUAL(seen.notes, is_flat ? 0 : 100);
		begin_move("b");
		for (uint32_t number = 101; is_flat && number <= 200; number++) {
			tell(0, NOTE, number);
			crowd_run(BRANT_US(10));
		}
		tell(0, RELEASE, 0);
		crowd_run(AT_ONCE_NS);
		CU_ASSERT(brant_ref_equal(seen.note_sender, seen.clerk));
		finish(is_flat ? 200 : 100, 0);
	}
}

TEST(entities_that_await_each_other_move_at_once)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	for (unsigned id = 0; id < 2; id++)
		tell(id, HOLD, 0);
	for (unsigned id = 0; id < 2; id++) {
		tell(id, ASK_OTHER, 1 - id);
		tell(id, NOTE, 1);
	}
	move_to("c");
	CHECK_EQUAL(seen.outcomes, 0);
	tell(0, RELEASE, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.outcomes, 2);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(2, 2);
}

TEST(a_reply_follows_through_several_moves_and_comes_once)
{
	form((brant_entity_type){ .is_flat = true, .idle_ns = BRANT_MS(500) }, NULL);
	ask_clerk(5000);
	move_to("c");
	move_to("b");
	move_to("c");
	crowd_run(BRANT_SECONDS(2));
	CHECK_EQUAL(seen.outcomes, 0);
	for (unsigned i = 0; i < 2; i++)
		BRANT_TELL(crowd_ctx(0), seen.asker, tenant, 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.notes, 1);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_LATE_REPLY), 1);
	finish(1, 1);
}

TEST(a_full_buffer_or_mailbox_takes_a_stash_and_an_outcome)
{
	form((brant_entity_type){ .is_flat = true, .mailbox_capacity = 2, .is_remembered = true },
	     (const char *const[]){ "sharding.buffer", "1", "lcores", "1", NULL });
	ask_clerk(5000);
	for (uint32_t number = 2; number <= 10; number++) {
		tell(0, NOTE, number);
		crowd_run(BRANT_MS(1));
	}
	tell(1, ASK_CLERK, 5000);
	crowd_run(BRANT_MS(1));
	begin_move("c");
	/* Both asks end while their shard is under way. */
	while (!seen.stops)
		crowd_run(BRANT_US(1));
	brant_sim_pause(crowd.nodes[2], BRANT_MS(200));
	BRANT_TELL(crowd_ctx(0), seen.earlier_asker, tenant, 0);
	BRANT_TELL(crowd_ctx(0), seen.asker, tenant, 0);
	crowd_run(BRANT_MS(100));
	CHECK_EQUAL(seen.outcomes, 0);
	crowd_run(BRANT_MS(200));
	CHECK_EQUAL(seen.outcomes, 2);
	finish(10, 2);
}

TEST(an_outcome_does_not_start_an_entity_that_has_stopped)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	tell(0, ASK_CLERK, 5000);
	move_to("c");
	tell(0, STOP, 0);
	seen.starts = 0;
	answer_after(100);
	crowd_run(BRANT_MS(200));
	CHECK_EQUAL(seen.starts, 0);
	CHECK_EQUAL(dead_letters(2, BRANT_REASON_LATE_REPLY), 1);
	finish(0, 0);
}

TEST(a_stash_that_a_failed_node_may_have_handled_is_not_handled_again)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	ask_clerk(1000);
	begin_move("c");
	while (!seen.stops)
		crowd_run(BRANT_US(1));
	REQUIRE(brant_sim_crash(crowd.nodes[2], NULL) == 0);
	crowd_run(BRANT_SECONDS(10));
	CHECK_EQUAL(dead_letters(1, BRANT_REASON_CONNECTION_LOST) > 0, true);
	CHECK_EQUAL(seen.failure, BRANT_REASON_TIMEOUT);
	finish(0, 1);
}

TEST(a_failure_follows_too)
{
	form((brant_entity_type){ .is_flat = true },
	     (const char *const[]){ "limits.message_size", "4KiB", NULL });
	ask_clerk(5000);
	move_to("c");
	/* It leaves no room to say whose outcome it is. */
	REQUIRE(brant_send(crowd_ctx(0), &(brant_letter){ .to = seen.asker,
							  .type = BRANT_ID(task),
							  .data = (char[4096]){ 0 },
							  .size = 4096 }) == 0);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.failure, BRANT_REASON_TOO_LARGE);
	finish(1, 1);
}

TEST(an_ask_times_out_on_time_even_if_the_old_owner_crashes)
{
	for (int crashes = 0; crashes < 2; crashes++) {
		form((brant_entity_type){ .is_flat = true }, NULL);
		ask_clerk(2000);
		crowd_run(BRANT_SECONDS(1));
		move_to("c");
		if (crashes)
			REQUIRE(brant_sim_crash(crowd.nodes[1], NULL) == 0);
		crowd_run(BRANT_MS(950));
		CHECK_EQUAL(seen.outcomes, 0);
		crowd_run(BRANT_MS(100));
		CHECK_EQUAL(seen.failure, BRANT_REASON_TIMEOUT);
		finish(1, 1);
	}
}

TEST(a_node_that_leaves_waits_for_a_reply_within_its_timeout)
{
	for (int is_in_time = 0; is_in_time < 2; is_in_time++) {
		form((brant_entity_type){ .is_flat = true }, NULL);
		ask_clerk(9000);
		answer_after(is_in_time ? 4000 : 8000);
		REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
		crowd_run(BRANT_SECONDS(5));
		CHECK_EQUAL(seen.failure, is_in_time ? BRANT_REASON_NONE : BRANT_REASON_TIMEOUT);
		CHECK_EQUAL(brant_ref_equal(seen.outcome_sender, seen.clerk), is_in_time);
		finish(1, 1);
	}
}

TEST(with_no_heir_an_entity_awaits_its_reply_itself)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
	ask_clerk(5000);
	answer_after(1000);
	REQUIRE(brant_sim_stop(crowd.nodes[1], NULL) == 0);
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(1, 1);
}

TEST(one_that_passivates_leaves_its_stash_and_asks_to_the_next)
{
	form((brant_entity_type){ .is_flat = true }, NULL);
	seen.starts = 0;
	ask_clerk(5000);
	tell(0, PASSIVATE, 0);
	tell(0, NOTE, 2);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(seen.starts, 1);
	CHECK_EQUAL(seen.notes, 2);
	answer_after(4000);
	crowd_run(BRANT_MS(4100));
	CHECK_EQUAL(seen.failure, BRANT_REASON_NONE);
	finish(2, 1);
}

TEST(one_that_is_to_make_way_stays_if_its_last_mail_makes_it_ask)
{
	form((brant_entity_type){ .is_flat = true, .entities_max = 1 },
	     (const char *const[]){ "lcores", "1", NULL });
	tell(0, NOTE, 1);
	crowd_run(AT_ONCE_NS);
	tell(0, ASK_CLERK, 4000);
	tell(1, NOTE, 1);
	tell(0, NOTE, 2);
	crowd_run(AT_ONCE_NS);
	CHECK_EQUAL(read_at(0, "b").notes, 1);
	finish(3, 1);
}

TEST(the_limit_is_divided_among_the_lcores_that_host)
{
	form((brant_entity_type){ .entities_max = 10 },
	     (const char *const[]){ "lcores", "2", "dispatcher.fast.lcores", "1", NULL });
	for (unsigned id = 0; id < 10; id++)
		tell(id, NOTE, 1);
	crowd_run(BRANT_SECONDS(1));
	CHECK_EQUAL(seen.stops, 0);
	finish(10, 0);
}

static size_t save_pattern(const void *state, void *bytes, size_t capacity)
{
	(void)state;
	for (size_t i = 0; i < capacity; i++)
		((uint8_t *)bytes)[i] = i % 251;
	return seen.saved_size;
}

static int load_pattern(brant_ctx *ctx, void *state, uint32_t version, const void *bytes,
			size_t size)
{
	size_t same = 0;

	(void)ctx, (void)state, (void)version;
	while (same < size && ((const uint8_t *)bytes)[same] == same % 251)
		same++;
	CHECK_EQUAL(same, seen.saved_size);
	seen.loads++;
	return 0;
}

TEST(a_large_state_moves_in_pieces_up_to_the_limit)
{
	static const size_t sizes[] = { 0, 1, 4000, 4024, 4040, 4048, 4072, 4073, 70001, MIB(3) };

	form((brant_entity_type){ .save = save_pattern, .load = load_pattern },
	     (const char *const[]){ "limits.message_size", "4KiB", "remoting.queue_size", "1MiB",
				    NULL });
	read_at(1, "b");
	brant_sim_set_link(crowd.sim, crowd.nodes[1], crowd.nodes[2],
			   &(brant_sim_link){ .loss = 0.01 }, NULL);
	for (unsigned i = 0; i < ARRAY_COUNT(sizes); i++) {
		seen.saved_size = sizes[i];
		seen.loads = 0;
		begin_move(i % 2 ? "b" : "c");
		crowd_run(BRANT_MS(500));
		CHECK_EQUAL(seen.loads, 2);
	}
	seen.saved_size = BRANT_ENTITY_STATE_MAX + 1;
	begin_move("c");
	crowd_run(BRANT_MS(500));
	read_at(0, "c");
	CHECK_EQUAL(seen.loads, 2);
	CHECK_EQUAL(brant_sim_expect_log(crowd.sim, "is over 256 MiB", NULL), 0);
	finish(0, 0);
}

static int load_doubled(brant_ctx *ctx, void *state, uint32_t version, const void *bytes,
			size_t size)
{
	(void)ctx;
	if (version != 1 || size != sizeof(struct tenant))
		return -EPROTO;
	((struct tenant *)state)->notes = 2 * ((const struct tenant *)bytes)->notes;
	return 0;
}

TEST(an_upgrade_loads_an_older_flat_state_or_logs_its_loss)
{
	for (int has_load = 0; has_load < 2; has_load++) {
		form((brant_entity_type){ .is_flat = true, .state_version = 1 }, NULL);
		tell(0, NOTE, 1);
		REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
		tenants.state_version = 2;
		tenants.load = has_load ? load_doubled : NULL;
		for (unsigned node = 2; node > 0; node--) {
			REQUIRE(brant_sim_restart(crowd.nodes[node], NULL, NULL) == 0);
			crowd_run(BRANT_SECONDS(5));
			REQUIRE(brant_sim_stop(crowd.nodes[3 - node], NULL) == 0);
			CHECK_EQUAL(read_at(0, node == 2 ? "c" : "b").notes, has_load ? 2 : 0);
		}
		CHECK_EQUAL(strstr(brant_sim_log(crowd.sim),
				   "entities of tenant lose their state of version 1") == NULL,
			    has_load);
		finish(1, 0);
	}
}
