/* Topics on one node. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "tests/remoting/topics/ear.h"
#include "tests/support/sizes.h"

#define NEWS .subscription = { .topic = "news" }
#define ON(index) ((brant_spawn_options){ .worker = (index) })

static struct ear ears[300];

static void subscribe_ears(struct rig *rig, unsigned count, brant_subscription subscription)
{
	memset(ears, 0, sizeof(ears));
	for (unsigned i = 0; i < count; i++) {
		ears[i].subscription = subscription;
		ear_spawn(rig->ctx, &ears[i], ON(i));
	}
	rig_sleep(rig, BRANT_MS(1));
}

static void await_heard(struct rig *rig, const struct ear *ear, uint64_t count)
{
	for (unsigned i = 0; i < 60000 && ear->heard < count; i++)
		rig_sleep(rig, BRANT_MS(1));
	rig_sleep(rig, BRANT_MS(1));
	CHECK_EQUAL(ear->heard, count);
	CHECK_EQUAL(ear->faults + ear->gaps, 0);
}

RIG_TEST(subscribers_hear_the_topic_and_the_sender_until_they_leave)
{
	brant_ref echo = rig_spawn(rig, &rig_echo, 0, NULL);

	subscribe_ears(rig, 3, (brant_subscription){ .topic = "news", .tag = 7 });
	CHECK_EQUAL(brant_topic_publish(rig->ctx, "news",
					&(brant_letter){ BRANT_BODY(number, 1), .sender = &echo }),
		    0);
	say(rig->ctx, BRANT_TO_TOPIC, "other", 1, 2);
	for (unsigned i = 0; i < 3; i++) {
		await_heard(rig, &ears[i], 1);
		CHECK_EQUAL(ears[i].acknowledged, 1);
		CU_ASSERT(brant_ref_equal(ears[i].sender, echo));
	}
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_SUBSCRIBERS), 2);

	BRANT_TELL(rig->ctx, ears[0].ref, quit, 0);
	brant_stop(rig->ctx, ears[1].ref);
	rig_sleep(rig, BRANT_MS(1));
	say(rig->ctx, BRANT_TO_TOPIC, "news", 2, 3);
	await_heard(rig, &ears[2], 3);
	CHECK_EQUAL(ears[0].ended, 1);
	CHECK_EQUAL(ears[0].heard + ears[1].heard, 2);
	CHECK_EQUAL(totals_of(rig->ctx).subscriptions, 1);
	CHECK_EQUAL(totals_of(rig->ctx).delivered, 5);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 0);
}

RIG_TEST(a_burst_from_a_thread_and_two_actors_loses_nothing)
{
	const uint64_t count = BY_BUILD(20000, 20000, rig->has_threads ? 10000 : 2000);

	subscribe_ears(rig, 2, (brant_subscription){ .topic = "news" });
	ears[2] = (struct ear){ NEWS };
	ear_spawn(rig->ctx, &ears[2], (brant_spawn_options){ .mailbox = BRANT_MAILBOX_PRIORITY });
	ears[3] = (struct ear){ NEWS };
	ear_spawn(rig->ctx, &ears[3], (brant_spawn_options){ .placement = BRANT_PLACE_HERE });
	rig_sleep(rig, BRANT_MS(1));
	crier_spawn(rig->ctx, count, 1, 0);
	crier_spawn(rig->ctx, count, 2, 1);
	say(rig->ctx, BRANT_TO_TOPIC, "news", 1, count);
	for (unsigned i = 0; i < 4; i++)
		await_heard(rig, &ears[i], 3 * count);
}

RIG_TEST(a_large_payload_is_shared)
{
	brant_buffer *buffer = brant_buffer_create(rig->ctx, KIB(100));

	subscribe_ears(rig, 4, (brant_subscription){ .topic = "news" });
	*(uint64_t *)brant_buffer_data(buffer) = 1;
	CHECK_EQUAL(
		brant_topic_publish(rig->ctx, "news",
				    &(brant_letter){ .type = BRANT_ID(bulk), .buffer = buffer }),
		0);
	for (unsigned i = 0; i < 4; i++) {
		await_heard(rig, &ears[i], 1);
		CU_ASSERT_PTR_EQUAL(ears[i].data, brant_buffer_data(buffer));
	}
	brant_buffer_release(rig->ctx, buffer);
}

static void leave_and_stop_another(brant_ctx *ctx, struct ear *ear)
{
	if ((ear - ears) % 3 == 1)
		brant_topic_unsubscribe(ctx, &ear->subscription);
	if ((ear - ears) % 3 == 2)
		brant_stop(ctx, ears[(ear - ears) * 7 % 100 * 3 + 1].ref);
}

CLOCK_TEST(those_who_leave_during_a_fan_out_cost_the_others_nothing)
{
	subscribe_ears(rig, 300, (brant_subscription){ .topic = "news" });
	for (unsigned i = 0; i < 300; i++)
		ears[i].on_number = leave_and_stop_another;
	say(rig->ctx, BRANT_TO_TOPIC, "news", 1, 3);
	for (unsigned i = 0; i < 300; i += 3) {
		await_heard(rig, &ears[i], 3);
		await_heard(rig, &ears[i + 2], 3);
		CU_ASSERT(ears[i + 1].heard <= 1 && !ears[i + 1].faults);
	}
}

TEST(a_wide_fan_out_goes_in_bounded_steps)
{
	struct ear ear = { .subscription = { .topic = "news", .is_quiet = true } };
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 1 });
	for (unsigned i = 0; i < 20000; i++)
		ear_spawn(rig.ctx, &ear, ON(0));
	rig_sleep(&rig, BRANT_MS(1));
	say(rig.ctx, BRANT_TO_TOPIC, "news", 1, 1);
	for (unsigned i = 0; i < 100; i++) {
		uint64_t before = ear.heard;

		system_step(rig.system);
		rig.clock.now_ns++;
		CU_ASSERT(ear.heard - before <= 4096);
	}
	CHECK_EQUAL(ear.heard, 20000);
	rig_close(&rig);
}

TEST(bad_names_and_limits_are_refused)
{
	static const char *const own_paths[] = { "/topics/a", "/topics:R/registry",
						 "brant://b/topics:T/a" };
	char longest[BRANT_TOPIC_NAME_MAX + 2] = "";
	const brant_letter one = { BRANT_BODY(number, 1) };
	const struct {
		brant_subscription subscription;
		int result;
	} cases[] = {
		{ { .topic = NULL }, -EINVAL },
		{ { .topic = "" }, -EINVAL },
		{ { .topic = "caf\xe9" }, -EINVAL },
		{ { .topic = "a", .group = "" }, -EINVAL },
		{ { .topic = "a", .is_own_path = true }, -EINVAL },
		{ { .topic = longest }, -ENAMETOOLONG },
		{ { .topic = "a", .group = longest }, -ENAMETOOLONG },
		{ { .topic = longest + 1, .group = longest + 1 }, 0 },
		{ { .topic = "../* #\n\xc3\xa9" }, 0 },
		{ { .topic = "one topic too many" }, -ENOSPC },
		{ { .topic = "../* #\n\xc3\xa9" }, 0 },
		{ { .topic = "../* #\n\xc3\xa9" }, -ENOSPC },
	};
	struct rig rig;

	memset(longest, 'x', BRANT_TOPIC_NAME_MAX + 1);
	rig_open(&rig,
		 (struct system_config){ .topics = { .topics_max = 2, .subscriptions_max = 3 } });
	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		ears[i] = (struct ear){ .subscription = cases[i].subscription };
		ear_spawn(rig.ctx, &ears[i], ON(0));
		rig_sleep(&rig, BRANT_MS(1));
		CHECK_EQUAL(ears[i].result, cases[i].result);
		CHECK_EQUAL(ears[i].acknowledged, cases[i].result == 0);
	}
	say(rig.ctx, BRANT_TO_EACH_GROUP, longest + 1, 1, 1);
	say(rig.ctx, BRANT_TO_TOPIC, cases[8].subscription.topic, 1, 1);
	await_heard(&rig, &ears[7], 1);
	await_heard(&rig, &ears[8], 1);
	CHECK_EQUAL(brant_topic_subscribe(rig.ctx, &(brant_subscription){ .topic = "a" }), -EPERM);
	CHECK_EQUAL(brant_topic_publish(rig.ctx, longest, &one), -ENAMETOOLONG);
	CHECK_EQUAL(brant_topic_publish(rig.ctx, NULL, &one), -EINVAL);
	CHECK_EQUAL(brant_topic_send(rig.ctx, 99, "a", &one), -EINVAL);
	CHECK_EQUAL(brant_topic_publish(rig.ctx, "a", &(brant_letter){ BRANT_BODY(brant_kill, 0) }),
		    -EINVAL);
	CHECK_EQUAL(
		brant_topic_publish(rig.ctx, "a", &(brant_letter){ BRANT_BODY(brant_room, { 0 }) }),
		-EINVAL);
	for (unsigned i = 0; i < ARRAY_COUNT(own_paths); i++)
		CHECK_EQUAL(brant_send(rig.ctx,
				       &(brant_letter){ .path = own_paths[i], BRANT_BODY(go, 0) }),
			    -EINVAL);
	CHECK_EQUAL(rig_ledger(&rig).refused[BRANT_REASON_BAD_PATH], ARRAY_COUNT(own_paths));
	rig_close(&rig);
}

CLOCK_TEST(groups_are_limited_and_listed_in_pages)
{
	static char groups[BRANT_TOPIC_GROUPS_MAX + 1][12];
	static struct topic_row rows[200];

	for (unsigned i = 0; i <= BRANT_TOPIC_GROUPS_MAX; i++) {
		sprintf(groups[i], "g%03u", i);
		ears[i] = (struct ear){ .subscription = { "news", .group = groups[i] } };
		ear_spawn(rig->ctx, &ears[i], ON(0));
	}
	ears[299] = (struct ear){ NEWS };
	ear_spawn(rig->ctx, &ears[299], ON(1));
	rig_sleep(rig, BRANT_MS(1));
	CHECK_EQUAL(ears[BRANT_TOPIC_GROUPS_MAX].result, -ENOSPC);
	say(rig->ctx, BRANT_TO_EACH_GROUP, "news", 1, 2);
	for (unsigned i = 0; i < BRANT_TOPIC_GROUPS_MAX; i++)
		await_heard(rig, &ears[i], 2);
	CHECK_EQUAL(ears[299].heard, 0);
	CHECK_EQUAL(topics_list(rig->system, NULL, rows, 200), 200);
	CHECK_TEXT(rows[0].group, "");
	CHECK_EQUAL(topics_list(rig->system, &rows[199], rows, 200), 57);
	CHECK_TEXT(rows[0].group, "g199");
}

static void check_laggard(struct rig *rig, const char *name)
{
	struct topic_laggard laggards[2];

	REQUIRE(topics_list_laggards(rig->system, laggards, 2) == 1);
	CHECK_TEXT(laggards[0].name, name);
	CHECK_TEXT(laggards[0].topic, "news");
	CU_ASSERT(laggards[0].lost > 0);
	CHECK_EQUAL(laggards[0].lost, rig_dead(rig, BRANT_REASON_LAGGING));
}

CLOCK_TEST(one_of_three_stashes_and_the_others_get_everything)
{
	struct system_status status;

	subscribe_ears(rig, 2, (brant_subscription){ .topic = "news" });
	ears[2] = (struct ear){ .subscription = { "news", .hears_of_loss = true },
				.is_stashing = true };
	ear_spawn(rig->ctx, &ears[2], (brant_spawn_options){ .name = "slow" });
	rig_sleep(rig, BRANT_MS(1));
	say_bulk(rig->ctx, "news", 20000, 1000);
	await_heard(rig, &ears[0], 20000);
	await_heard(rig, &ears[1], 20000);
	check_laggard(rig, "/user/slow");
	system_read_status(rig->system, &status);
	CU_ASSERT(status.used_bytes < MIB(8));

	BRANT_TELL(rig->ctx, ears[2].ref, go, 0);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_EQUAL(ears[2].missed, rig_dead(rig, BRANT_REASON_LAGGING));
	CHECK_EQUAL(totals_of(rig->ctx).laggards, 0);
	say(rig->ctx, BRANT_TO_TOPIC, "news", 20001, 20001);
	await_heard(rig, &ears[2], 20001 - ears[2].missed);
}

CLOCK_TEST(a_small_stash_has_room_for_a_large_publication)
{
	subscribe_ears(rig, 1, (brant_subscription){ .topic = "news" });
	ears[0].is_stashing = true;
	say(rig->ctx, BRANT_TO_TOPIC, "news", 1, 200);
	rig_sleep(rig, BRANT_MS(1));
	say_bulk(rig->ctx, "news", 1, KIB(500));
	rig_sleep(rig, BRANT_MS(1));
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_LAGGING), 0);
	CHECK_EQUAL(totals_of(rig->ctx).delivered, 201);
}

CLOCK_TEST(a_bounded_mailbox_hears_of_each_copy_that_it_refuses)
{
	ears[0] = (struct ear){ .subscription = { "news", .hears_of_loss = true } };
	ear_spawn(rig->ctx, &ears[0],
		  (brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED, .mailbox_capacity = 1 });
	rig_sleep(rig, BRANT_MS(1));
	say(rig->ctx, BRANT_TO_TOPIC, "news", 1, 1000);
	rig_sleep(rig, BRANT_SECONDS(1));
	CU_ASSERT(ears[0].missed > 0 && ears[0].heard > 1);
	CHECK_EQUAL(ears[0].missed, rig_dead(rig, BRANT_REASON_MAILBOX_FULL));
	await_heard(rig, &ears[0], 1000 - ears[0].missed);
	CHECK_EQUAL(totals_of(rig->ctx).delivered, ears[0].heard);
}

static struct simulated_clock *slow_clock;

static void take_a_millisecond(brant_ctx *ctx, struct ear *ear)
{
	(void)ctx;
	(void)ear;
	slow_clock->now_ns += BRANT_MS(1);
}

TEST(a_slow_topic_loses_nothing_and_holds_up_no_other)
{
	uint64_t began_ns;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 1 });
	slow_clock = &rig.clock;
	subscribe_ears(&rig, 1, (brant_subscription){ .topic = "fast" });
	ears[1] = (struct ear){ NEWS, .on_number = take_a_millisecond };
	ear_spawn(rig.ctx, &ears[1], ON(0));
	rig_sleep(&rig, BRANT_MS(1));
	crier_spawn(rig.ctx, 20000, 0, 0);
	while (ears[1].heard < 1000)
		brant_poll(rig.ctx, BRANT_MS(1));
	began_ns = rig.clock.now_ns;
	say(rig.ctx, BRANT_TO_TOPIC, "fast", 1, 1);
	while (!ears[0].heard)
		brant_poll(rig.ctx, BRANT_MS(1));
	CU_ASSERT(rig.clock.now_ns - began_ns <= BRANT_MS(10));
	CU_ASSERT(totals_of(rig.ctx).published < 10000);
	CU_ASSERT(brant_topic_has_room(rig.ctx, BRANT_TO_TOPIC, "fast"));
	await_heard(&rig, &ears[1], 20000);
	rig_close(&rig);
}

TEST(one_blocks_its_thread_and_the_other_gets_everything)
{
	struct rig rig;

	rig_open_threads(&rig,
			 (struct system_config){ .lcores = 1, .topics.patience_ns = BRANT_MS(50) });
	subscribe_ears(&rig, 1, (brant_subscription){ .topic = "news" });
	ears[1] = (struct ear){ NEWS, .is_blocked = true };
	ear_spawn(rig.ctx, &ears[1],
		  (brant_spawn_options){ .name = "stuck", .dispatcher = BRANT_PINNED });
	for (unsigned i = 0; i < 60000 && totals_of(rig.ctx).subscriptions < 2; i++)
		brant_poll(rig.ctx, BRANT_MS(1));
	say_bulk(rig.ctx, "news", 10000, 1000);
	for (unsigned i = 0; i < 60000 && ears[0].heard < 10000; i++)
		brant_poll(rig.ctx, BRANT_MS(1));
	CHECK_EQUAL(ears[0].heard, 10000);
	check_laggard(&rig, "/user/stuck");
	ears[1].is_blocked = false;
	await_heard(&rig, &ears[1], 10000 - rig_dead(&rig, BRANT_REASON_LAGGING));
	rig_close(&rig);
}
