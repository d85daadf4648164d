/* Senders, asks, become, stash, timers and shared payloads. */
#include "tests/actors/puppet.h"

#define LARGE_BYTES KIB(64)

static const brant_supervision slowly = { .backoff_min_ns = BRANT_SECONDS(1) };

RIG_TEST(a_letter_may_have_no_sender_or_another_one)
{
	struct puppet *a = CAST(rig, "a");
	struct puppet *b = CAST(rig, "b");
	struct puppet *echo = CAST(rig, "echo", .worker = 1, .answers = true);

	ACT(rig, a, sends, .letter = { echo->ref, NUMBER(1), .sender = &BRANT_NOBODY });
	CU_ASSERT(brant_is_nobody(echo->sender));
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_NO_RECIPIENT), 1);
	ACT(rig, a, sends, .letter = { echo->ref, NUMBER(2), .sender = &b->ref });
	CHECK_TRACE(rig, a, "");
	CHECK_TRACE(rig, b, "2");
}

RECEIVE(forward_all)
{
	brant_forward(ctx, *(brant_ref *)state);
}

static const brant_actor_type relay = { "relay", sizeof(brant_ref), .receive = forward_all };

RIG_TEST(a_reply_skips_whoever_forwarded)
{
	struct puppet *client = CAST(rig, "client");
	struct puppet *echo = CAST(rig, "echo", .answers = true);
	brant_ref near = rig_spawn(rig, &relay, 0, &echo->ref);
	brant_ref far = rig_spawn(rig, &relay, 1, &near);

	ACT(rig, client, bursts, .ref = far, .n = 3);
	CHECK_TRACE(rig, client, "1 2 3");
	ACT(rig, client, asks, .letter = { far, NUMBER(4), .tag = 9 });
	CHECK_TRACE(rig, client, "4#9");
}

CLOCK_TEST(an_ask_is_sent_again_until_its_retries_are_spent)
{
	struct puppet *asker = CAST(rig, "asker");
	struct puppet *mute = CAST(rig, "mute", .worker = 1);

	ACT(rig, asker, asks,
	    .letter = { mute->ref, NUMBER(7), .timeout_ns = BRANT_SECONDS(1), .retries = 2,
			.tag = 1 });
	rig_sleep(rig, BRANT_MS(2999));
	CHECK_TRACE(rig, mute, "7 7 7");
	CHECK_TRACE(rig, asker, "");
	rig_sleep(rig, BRANT_SECONDS(9));
	CHECK_TRACE(rig, mute, "");
	CHECK_TRACE(rig, asker, "timeout#1");
}

CLOCK_TEST(a_retry_finds_an_actor_that_came_late)
{
	struct puppet *asker = CAST(rig, "asker");
	struct puppet *late;

	ACT(rig, asker, asks, .letter = { .path = "../late", NUMBER(7), .retries = 5, .tag = 1 });
	late = CAST(rig, "late", .worker = 1, .answers = true);
	rig_sleep(rig, BRANT_SECONDS(60));
	CHECK_TRACE(rig, late, "7");
	CHECK_TRACE(rig, asker, "7#1");
}

RIG_TEST(a_thread_retries_too)
{
	struct puppet *mute = CAST(rig, "mute", .worker = 1);
	brant_letter letter = { mute->ref, NUMBER(7), .timeout_ns = BRANT_MS(2), .retries = 2 };

	CHECK_EQUAL(brant_ask_wait(rig->ctx, &letter, NULL), -ETIMEDOUT);
	CHECK_TRACE(rig, mute, "7 7 7");
}

CLOCK_TEST(a_reply_by_path_reaches_the_next_incarnation_in_time)
{
	struct puppet *first = CAST(rig, "client");
	struct puppet *server = CAST(rig, "server", .worker = 1);
	struct puppet *second;

	ACT(rig, first, sends, .letter = { server->ref, NUMBER(1), .reply_to = "." });
	REQUIRE(brant_stop_gracefully(rig->ctx, &(brant_letter){ .to = first->ref }) == 0);
	second = CAST(rig, "client");
	ACT(rig, server, sends, .letter = { server->sender, NUMBER(2) });
	rig_sleep(rig, BRANT_SECONDS(5));
	ACT(rig, server, sends, .letter = { server->sender, NUMBER(3) });
	CHECK_TRACE(rig, second, "2");
}

#define MOOD(name)                                                                  \
	RECEIVE(name)                                                               \
	{                                                                           \
		if (msg->type == BRANT_ID(cue))                                     \
			puppet_receive(ctx, state, msg);                            \
		else                                                                \
			puppet_note(((struct puppet_state *)state)->puppet, #name); \
	}
MOOD(happy)
MOOD(angry)

static DEED(becomes)
{
	BRANT_TELL(ctx, brant_self(ctx), number, 0);
	return cue->n ? brant_become_stacked(ctx, angry) : brant_become(ctx, happy);
}

static DEED(unbecomes)
{
	BRANT_TELL(ctx, brant_self(ctx), number, 0);
	return brant_unbecome(ctx);
}

RIG_TEST(become_replaces_or_stacks_and_a_restart_undoes_it)
{
	struct puppet *actor = CAST(rig, "actor", .worker = 1);

	ACT(rig, actor, becomes);
	ACT(rig, actor, becomes, .n = true);
	for (unsigned i = 0; i < 3; i++)
		ACT(rig, actor, unbecomes);
	CHECK_TRACE(rig, actor, "happy angry happy 0 0");
	ACT(rig, actor, becomes);
	ACT(rig, actor, becomes, .n = true);
	CUE(rig, actor, fails);
	tell_number(rig, actor, 1);
	ACT(rig, actor, unbecomes);
	CHECK_TRACE(rig, actor, "happy angry stop start 1 0");
}

RIG_TEST(stashed_mail_comes_back_first_with_its_sender_and_tag)
{
	struct puppet *client = CAST(rig, "client");
	struct puppet *server = CAST(rig, "server", .worker = 1, .answers = true);

	ACT(rig, server, starts_stashing);
	ACT(rig, client, starts_stashing);
	ACT(rig, client, bursts, .ref = server->ref, .n = 2);
	ACT(rig, client, asks,
	    .letter = { server->ref, NUMBER(3), .tag = 8, .timeout_ns = BRANT_SECONDS(60) });
	CHECK_EQUAL(ACT(rig, server, unstashes, .n = 1), 1);
	CHECK_TRACE(rig, server, "1");
	CUE(rig, server, unstashes, .n = ~0U);
	tell_number(rig, server, 4);
	CHECK_TRACE(rig, server, "2 3 4");
	CHECK_EQUAL(ACT(rig, client, unstashes, .n = ~0U), 3);
	CHECK_TRACE(rig, client, "1 2 3#8");
}

RIG_TEST(a_stash_is_bounded_and_outlasts_a_restart_but_not_a_stop)
{
	struct puppet *client = CAST(rig, "client");
	struct puppet *server = CAST(rig, "server", .worker = 1, .options.stash_capacity = 2);

	ACT(rig, server, starts_stashing);
	ACT(rig, client, bursts, .ref = server->ref, .n = 3);
	CHECK_EQUAL(server->result, -ENOSPC);
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STASH_FULL), 1);
	CUE(rig, server, fails);
	tell_number(rig, server, 4);
	ACT(rig, server, starts_stashing);
	ACT(rig, client, bursts, .ref = server->ref, .n = 2);
	brant_stop(rig->ctx, server->ref);
	CHECK_TRACE(rig, server, "stop start 1 2 4 stop");
	CHECK_EQUAL(rig_dead(rig, BRANT_REASON_STALE_REF), 2);
}

static void set_timer(struct rig *rig, struct puppet *puppet, uint64_t value, uint64_t tag,
		      unsigned delay_ms, unsigned period_ms)
{
	CHECK_EQUAL(ACT(rig, puppet, schedules,
			.letter = { NUMBER(value), .tag = tag, .delay_ns = BRANT_MS(delay_ms),
				    .period_ns = BRANT_MS(period_ms) }),
		    0);
}

static DEED(is_scheduled)
{
	return brant_is_scheduled(ctx, cue->n);
}

CLOCK_TEST(timers_fire_repeat_replace_and_cancel)
{
	struct puppet *actor = CAST(rig, "actor", .worker = 1);

	set_timer(rig, actor, 1, 0, 15, 0);
	set_timer(rig, actor, 2, 0, 15, 0);
	set_timer(rig, actor, 3, 7, 10, 10);
	set_timer(rig, actor, 4, 8, 5, 0);
	set_timer(rig, actor, 5, 8, 25, 0);
	rig_sleep(rig, BRANT_MS(9));
	CHECK_TRACE(rig, actor, "");
	rig_sleep(rig, BRANT_MS(21));
	CHECK_TRACE(rig, actor, "3#7 1 2 3#7 5#8 3#7");
	CU_ASSERT(ACT(rig, actor, is_scheduled, .n = 7));
	CHECK_EQUAL(ACT(rig, actor, cancels, .n = 8), -ENOENT);
	rig->clock.now_ns += BRANT_SECONDS(1);
	CHECK_TRACE(rig, actor, "3#7");
	CHECK_EQUAL(ACT(rig, actor, cancels, .n = 7), 0);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, actor, "");
}

CLOCK_TEST(a_cancelled_timer_is_silent_even_if_it_was_due)
{
	struct puppet *parent = CAST(rig, "parent", .options.mailbox = BRANT_MAILBOX_PRIORITY);

	set_timer(rig, parent, 1, 7, 10, 0);
	for (unsigned i = 0; i < 2000; i++)
		CUE(rig, parent, sums);
	CUE(rig, parent, cancels, .n = 7);
	system_step(rig->system);
	rig->clock.now_ns += BRANT_MS(10);
	CHECK_TRACE(rig, parent, "");
	CHECK_EQUAL(parent->result, 0);
}

CLOCK_TEST(timers_reach_others_and_end_at_a_restart_or_a_stop)
{
	struct puppet *target = CAST(rig, "target", .worker = 1);
	struct puppet *a = CAST(rig, "a", .options.supervision = &slowly);
	struct puppet *b = CAST(rig, "b");

	ACT(rig, a, schedules, .letter = { target->ref, NUMBER(1), .period_ns = BRANT_MS(10) });
	ACT(rig, b, schedules,
	    .letter = { .path = "../t*",
			NUMBER(2),
			.delay_ns = BRANT_MS(5),
			.period_ns = BRANT_MS(10) });
	set_timer(rig, a, 3, 0, 500, 0);
	rig_sleep(rig, BRANT_MS(15));
	CHECK_TRACE(rig, target, "1 2 1 2");
	CU_ASSERT(brant_ref_equal(target->sender, b->ref));
	ACT(rig, a, fails);
	brant_stop(rig->ctx, b->ref);
	rig_sleep(rig, BRANT_SECONDS(2));
	CHECK_TRACE(rig, target, "");
	CHECK_TRACE(rig, a, "stop start");
}

RIG_TEST(a_timer_may_bring_a_poison_pill)
{
	struct puppet *actor = CAST(rig, "actor", .worker = 1);

	ACT(rig, actor, schedules,
	    .letter = { BRANT_BODY(brant_poison_pill, 0), .delay_ns = BRANT_MS(2) });
	rig_sleep(rig, BRANT_MS(2));
	CHECK_TRACE(rig, actor, "stop");
}

static DEED(sets_timeout)
{
	return brant_set_receive_timeout(ctx, BRANT_MS(cue->n));
}

CLOCK_TEST(a_receive_timeout_comes_after_each_silence)
{
	struct puppet *actor = CAST(rig, "actor", .worker = 1);

	ACT(rig, actor, sets_timeout, .n = 100);
	rig_sleep(rig, BRANT_MS(99));
	tell_number(rig, actor, 1);
	rig_sleep(rig, BRANT_MS(99));
	CHECK_TRACE(rig, actor, "1");
	rig_sleep(rig, BRANT_MS(101));
	CHECK_TRACE(rig, actor, "idle idle");
	for (unsigned i = 0; i < 1000; i++)
		CUE(rig, actor, sums);
	rig_sleep(rig, BRANT_MS(99));
	CHECK_TRACE(rig, actor, "");
	rig_sleep(rig, BRANT_MS(3));
	CHECK_TRACE(rig, actor, "idle");
	ACT(rig, actor, sets_timeout, .n = 0);
	rig_sleep(rig, BRANT_SECONDS(1));
	ACT(rig, actor, sets_timeout, .n = 100);
	ACT(rig, actor, fails);
	rig_sleep(rig, BRANT_SECONDS(1));
	CHECK_TRACE(rig, actor, "stop start");
}

RIG_TEST(a_buffer_is_not_copied_by_a_forward_a_stash_or_a_wildcard)
{
	struct puppet *a = CAST(rig, "reader-a");
	struct puppet *b = CAST(rig, "reader-b", .worker = 1);
	brant_letter letter = { rig_spawn(rig, &relay, 1, &a->ref), .type = 0x2000,
				.buffer = brant_buffer_create(rig->ctx, LARGE_BYTES) };
	const void *bytes = brant_buffer_data(letter.buffer);

	ACT(rig, a, starts_stashing);
	CHECK_EQUAL(brant_send(rig->ctx, &letter), 0);
	letter.path = "/user/reader-*";
	CHECK_EQUAL(brant_send(rig->ctx, &letter), 0);
	brant_buffer_release(rig->ctx, letter.buffer);
	CHECK_TRACE(rig, b, "65536B");
	CU_ASSERT_PTR_EQUAL(b->payload, bytes);
	for (unsigned i = 0; i < 2; i++) {
		ACT(rig, a, unstashes, .n = 1);
		CHECK_TRACE(rig, a, "65536B");
		CU_ASSERT_PTR_EQUAL(a->payload, bytes);
	}
}

RIG_TEST(a_kept_reply_is_the_buffer_that_was_sent)
{
	brant_letter letter = { rig_spawn(rig, &rig_echo, 1, NULL), .type = 0x2000,
				.buffer = brant_buffer_create(rig->ctx, LARGE_BYTES) };
	const brant_msg *reply;
	brant_buffer *kept;

	REQUIRE(brant_ask_wait(rig->ctx, &letter, &reply) == 0);
	kept = brant_buffer_keep(rig->ctx, reply);
	CU_ASSERT_PTR_EQUAL(brant_buffer_data(kept), brant_buffer_data(letter.buffer));
	brant_buffer_release(rig->ctx, letter.buffer);
	CHECK_EQUAL(brant_buffer_size(kept), LARGE_BYTES);
	brant_buffer_release(rig->ctx, kept);
}
