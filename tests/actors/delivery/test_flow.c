/* How much is sent, and how soon it is sent again. */
#include <errno.h>

#include "tests/actors/delivery/post.h"

#define MOMENT_NS BRANT_MS(50)

static const char *const guarantees[] = { "at-least-once", "exactly-once" };

static void begin(const char *guarantee)
{
	POST_BEGIN("delivery.guarantee", guarantee);
	post_spawn_shipper();
	post_spawn(RECEIVER, &post.book_type.actor, "sink");
	post_run(MOMENT_NS);
}

static uint64_t misses(void)
{
	return post_dead_letters(RECEIVER, BRANT_REASON_NO_SUCH_PATH);
}

TEST(an_absent_receiver_gets_one_window_and_then_one_message_with_backoff)
{
	static const unsigned waits_s[] = { 1, 2, 4, 8, 8, 8 };

	POST_BEGIN("delivery.window", "16");
	post_spawn_shipper();
	post_ship(SINK, 100, 0);
	for (unsigned i = 0; i < 6; i++) {
		uint64_t since_ns = brant_sim_now(post.sim);

		post_run(MOMENT_NS);
		CHECK_EQUAL(misses(), 16 + i);
		while (misses() == 16 + i && brant_sim_now(post.sim) < since_ns + BRANT_SECONDS(9))
			post_run(BRANT_MS(10));
		CHECK_EQUAL((brant_sim_now(post.sim) - since_ns + MOMENT_NS) / BRANT_SECONDS(1),
			    waits_s[i]);
	}
	post_spawn(RECEIVER, &plain_type, "sink");
	post_run(BRANT_SECONDS(9));
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.handled, 100);
	post_finish();
}

static bool has_dropped;

static bool drop_one(brant_ctx *ctx, const struct item *item)
{
	if (has_dropped || item->number != 100)
		return true;
	has_dropped = true;
	brant_unhandled(ctx);
	return false;
}

TEST(one_lost_message_is_made_good_at_once_and_nothing_comes_twice)
{
	for (unsigned i = 0; i < 2; i++) {
		begin(guarantees[i]);
		has_dropped = false;
		post.admits = drop_one;
		post_ship(SINK, 3000, 0);
		post_run(BRANT_MS(500)); /* Half of `delivery.retry`. */
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post.handled, 3000);
		CHECK_EQUAL(post_booked_once(3000), 3000);
		CHECK_EQUAL(post_dead_letters(RECEIVER, BRANT_REASON_DUPLICATE), 0);
		CHECK_EQUAL(post.books.out_of_turn > 0, i == 0);
		post_finish();
	}
}

/* A write closes at 256 KiB, so the receiver takes 3 s for every few items. */
static void book_slowly(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)state;
	if (!BRANT_AS(command, item))
		return;
	post.handled++;
	brant_persist(
		ctx, &(brant_event){ .type = BRANT_ID(item), .data = &post, .size = sizeof(post) });
}

static int apply_nothing(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	(void)state;
	(void)event;
	return 0;
}

TEST(a_slow_receiver_is_not_flooded_with_repeats)
{
	begin("at-least-once");
	post.book_type.decide = book_slowly;
	post.book_type.apply = apply_nothing;
	OK(brant_sim_set_journal(post.nodes[RECEIVER],
				 &(brant_sim_journal){ .delay_ns = BRANT_MS(1500) }, &post.error));
	post_ship(SINK, 200, 0);
	post_run(BRANT_SECONDS(60));
	CU_ASSERT(post_report() > 0);
	post_run(BRANT_SECONDS(600));
	CHECK_EQUAL(post_report(), 0);
	CU_ASSERT(post.handled >= 200 && post.handled <= 203);
	post_finish();
}

TEST(the_window_narrows_to_a_small_mailbox)
{
	for (unsigned i = 0; i < 2; i++) {
		POST_BEGIN("delivery.guarantee", guarantees[i], "/user/sink.mailbox", "bounded",
			   "/user/sink.mailbox_capacity", "20");
		post_spawn_shipper();
		post_spawn(RECEIVER, &post.book_type.actor, "sink");
		post_ship(SINK, 8000, 0);
		post_run(BRANT_SECONDS(15));
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post_booked_once(8000), 8000);
		CU_ASSERT(post_dead_letters(RECEIVER, BRANT_REASON_MAILBOX_FULL) < 8000);
		post_finish();
	}
}

TEST(large_messages_go_a_few_at_a_time_and_once_over_a_narrow_link)
{
	POST_BEGIN("delivery.guarantee", "at-least-once");
	post_spawn_shipper();
	for (unsigned i = 0; i < 16; i++)
		post_ship(SINK, 1, 512 << 10);
	post_run(BRANT_MS(900));
	CHECK_EQUAL(misses(), 4);
	post_spawn(RECEIVER, &plain_type, "sink");
	OK(brant_sim_set_link(post.sim, NULL, NULL, &(brant_sim_link){ .bits_per_second = 8000000 },
			      &post.error));
	post_run(BRANT_SECONDS(20));
	CHECK_EQUAL(post_report(), 0);
	CU_ASSERT(post.handled >= 16 && post.handled <= 17);
	post_finish();
}

TEST(a_full_outbox_rejects_the_command_and_leaves_other_paths_alone)
{
	POST_BEGIN("delivery.outbox", "10");
	post_spawn_shipper();
	for (unsigned i = 0; i < 12; i++)
		post_ship(SINK, 1, 0);
	CHECK_EQUAL(post_report(), 10);
	CHECK_EQUAL(post.last_rc, -EAGAIN);
	CHECK_EQUAL(post.shipped, 10);
	CHECK_EQUAL(post_dead_letters(SENDER, BRANT_REASON_OUTBOX_FULL), 2);
	post_ship("/user/other", 1, 0);
	CHECK_EQUAL(post_report(), 11);
	post_spawn(RECEIVER, &plain_type, "sink");
	post_run(BRANT_SECONDS(2));
	post_ship(SINK, 1, 0);
	post_run(MOMENT_NS);
	CHECK_EQUAL(post.handled, 11);
	post_finish();
}

static uint32_t produced;

static void top_up(brant_ctx *ctx, const void *state, const char *path, uint64_t left)
{
	(void)state;
	CHECK_TEXT(path, SINK);
	CHECK_EQUAL(brant_unconfirmed(ctx, path), left);
	for (; left < 10 && produced < 1000; left++)
		CHECK_EQUAL(BRANT_DELIVER(ctx, path, item, produced++), 0);
}

TEST(the_confirmed_hook_paces_a_producer)
{
	POST_BEGIN("delivery.outbox", "10", "delivery.guarantee", "exactly-once");
	post.shipper_type.confirmed = top_up;
	post_spawn_shipper();
	post_spawn(RECEIVER, &post.book_type.actor, "sink");
	produced = 1;
	post_ship(SINK, 1, 0);
	post_run(BRANT_MS(900));
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post_booked_once(1000), 1000);
	post_finish();
}

static void deliver_wrongly(brant_ctx *ctx, const void *state, const char *path, uint64_t left)
{
	(void)state;
	(void)path;
	if (left % 2)
		BRANT_DELIVER(ctx, "/user/*", item, 0);
}

TEST(a_rejected_hook_loses_no_send)
{
	POST_BEGIN("delivery.window", "4");
	post.shipper_type.confirmed = deliver_wrongly;
	post_spawn_shipper();
	post_spawn(RECEIVER, &plain_type, "sink");
	post_ship(SINK, 100, 0);
	post_run(MOMENT_NS);
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.handled, 100);
	post_finish();
}

TEST(an_outbox_leaves_enough_of_the_budget_to_be_sent)
{
	POST_BEGIN("memory.budget", "16MiB");
	post_spawn_shipper();
	for (unsigned i = 0; i < 200; i++) {
		post_ship(SINK, 1, 200 << 10);
		post_run(BRANT_MS(1));
	}
	CHECK_EQUAL(post.last_rc, -EAGAIN);
	CU_ASSERT(post_report() > 20);
	post_spawn(RECEIVER, &plain_type, "sink");
	post_run(BRANT_SECONDS(5));
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.handled, post.shipped);
	post_ship(SINK, 1, 200 << 10);
	post_ship(SINK, 1, 200 << 10);
	post_run(MOMENT_NS);
	CHECK_EQUAL(post.last_rc, 0);
	post_finish();
}
