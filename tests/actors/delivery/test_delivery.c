/* What each guarantee promises, and who confirms what. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "actors/delivery/protocol.h"
#include "tests/actors/delivery/post.h"

#define MOMENT_NS BRANT_MS(50)
#define LONG_NS BRANT_SECONDS(30)

static void begin(const char *guarantee, const brant_actor_type *sink)
{
	POST_BEGIN("delivery.guarantee", guarantee);
	post_spawn_shipper();
	if (sink)
		post_spawn(RECEIVER, sink, "sink");
}

static void expect_booked(uint32_t count)
{
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.books.total, count);
	CHECK_EQUAL(post_booked_once(count), count);
}

/* The first send finds nobody, and the confirmation of the second is lost. */
static uint32_t copies_booked(brant_guarantee in_code, const char *const *settings)
{
	post_begin(1, settings);
	post.shipper_type.guarantee = in_code;
	post_spawn_shipper();
	post_ship(SINK, 1, 0);
	post_run(MOMENT_NS);
	post_spawn(RECEIVER, &post.book_type.actor, "sink");
	brant_sim_cut(post.sim, post.nodes[RECEIVER], post.nodes[SENDER]);
	post_run(BRANT_SECONDS(2));
	post_crash(SENDER);
	brant_sim_heal(post.sim, NULL, NULL);
	post_spawn_shipper();
	post_run(LONG_NS);
	CHECK_EQUAL(post_report(), 0);
	post_finish();
	return post.books.total;
}

#define COPIES(in_code, ...) copies_booked(in_code, (const char *[]){ __VA_ARGS__, NULL })

TEST(the_path_overrides_the_code_and_that_the_node)
{
	CHECK_EQUAL(COPIES(0, NULL), 2);
	CHECK_EQUAL(COPIES(0, "delivery.guarantee", "at-most-once"), 0);
	CHECK_EQUAL(COPIES(0, "delivery.guarantee", "exactly-once"), 1);
	CHECK_EQUAL(COPIES(BRANT_AT_MOST_ONCE, NULL), 0);
	CHECK_EQUAL(COPIES(BRANT_EXACTLY_ONCE, "delivery.guarantee", "at-most-once"), 1);
	CHECK_EQUAL(COPIES(BRANT_EXACTLY_ONCE, "/user/shipper.delivery", "at-most-once"), 0);
	CHECK_EQUAL(COPIES(BRANT_EXACTLY_ONCE, "/user/shipper.delivery", "at-least-once"), 2);
	CHECK_EQUAL(COPIES(BRANT_AT_MOST_ONCE, "/user/shipper.delivery", "exactly-once"), 1);
}

TEST(the_outbox_outlasts_crashes_snapshots_and_deleted_events)
{
	POST_BEGIN("delivery.guarantee", "exactly-once");
	post.shipper_type.snapshot_every = post.book_type.snapshot_every = 7;
	post.shipper_type.deletes_events = post.book_type.deletes_events = true;
	for (unsigned round = 1; round <= 6; round++) {
		post_spawn_shipper();
		if (round % 3 == 0)
			post_spawn(RECEIVER, &post.book_type.actor, "sink");
		for (unsigned i = 0; i < 20; i++) {
			post_ship(SINK, 5, i * 37);
			post_run(BRANT_MS(500));
		}
		CHECK_EQUAL(post_report(), round % 3 * 100);
		if (round % 3 == 0)
			expect_booked(round * 100);
		CHECK_EQUAL(post.books.out_of_turn, 0);
		post_crash(SENDER);
		post_crash(RECEIVER);
	}
	post_finish();
}

TEST(nothing_leaves_before_the_senders_write_or_is_confirmed_before_the_receivers)
{
	begin("at-least-once", &post.book_type.actor);
	post_run(MOMENT_NS);
	for (unsigned node = SENDER; node <= RECEIVER; node++)
		OK(brant_sim_set_journal(post.nodes[node],
					 &(brant_sim_journal){ .is_unreachable = true },
					 &post.error));
	post_ship(SINK, 1, 0);
	post_run(BRANT_MS(300));
	CHECK_EQUAL(post.handled, 0);
	OK(brant_sim_set_journal(post.nodes[SENDER], NULL, &post.error));
	post_run(BRANT_MS(300));
	CHECK_EQUAL(post.handled, 1);
	CHECK_EQUAL(post_report(), 1);
	OK(brant_sim_set_journal(post.nodes[RECEIVER], NULL, &post.error));
	post_run(BRANT_MS(100));
	expect_booked(1);
	post_finish();
}

static unsigned attempts;

static bool fail_at_three(brant_ctx *ctx, const struct item *item)
{
	attempts += item->number == 3;
	return item->number != 3 || brant_fail(ctx, 1, "three") < 0;
}

static bool decline_three(brant_ctx *ctx, const struct item *item)
{
	attempts += item->number == 3;
	if (item->number == 3)
		brant_unhandled(ctx);
	return item->number != 3;
}

TEST(a_message_that_fails_or_is_declined_holds_up_its_stream_until_it_is_taken)
{
	for (unsigned variant = 0; variant < 4; variant++) {
		bool is_once = variant / 2;

		begin(is_once ? "exactly-once" : "at-least-once",
		      is_once ? &post.book_type.actor : &plain_type);
		post.admits = variant % 2 ? fail_at_three : decline_three;
		attempts = 0;
		post_ship(SINK, 10, 0);
		post_run(LONG_NS);
		CHECK_EQUAL(post_report(), 7);
		CHECK_EQUAL(post.handled, is_once ? 3 : 9);
		CHECK_EQUAL(attempts, 6); /* Twice at once, and after 2, 4, 8 and 8 seconds. */
		OK(brant_sim_expect_log(post.sim, "has not confirmed message 4 after 5 repeats",
					&post.error));
		post.admits = NULL;
		post_run(BRANT_SECONDS(9));
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post.handled, 10);
		CHECK_EQUAL(post.books.out_of_turn, 0);
		post_finish();
	}
}

static bool stash_all(brant_ctx *ctx, const struct item *item)
{
	(void)item;
	return brant_stash(ctx) < 0;
}

TEST(a_stashed_message_is_confirmed_once_it_is_handled)
{
	for (unsigned is_once = 0; is_once < 2; is_once++) {
		begin(is_once ? "exactly-once" : "at-least-once", &post.book_type.actor);
		post.admits = stash_all;
		post_ship(SINK, 50, 0);
		post_run(is_once ? BRANT_SECONDS(5) : MOMENT_NS);
		CHECK_EQUAL(post_report(), 50);
		post.admits = NULL;
		brant_send(post_ctx(RECEIVER),
			   &(brant_letter){ .path = SINK, BRANT_BODY(release, 0) });
		post_run(MOMENT_NS);
		expect_booked(50);
		CHECK_EQUAL(post.books.out_of_turn, 0);
		post_finish();
	}
}

TEST(the_child_that_a_parent_forwards_to_confirms_and_keeps_the_record)
{
	for (unsigned is_persistent = 0; is_persistent < 2; is_persistent++) {
		begin("exactly-once", is_persistent ? &post.clerk_type.actor : &parent_type);
		post.admits = decline_three;
		post_ship(SINK, 300, 0);
		post_run(MOMENT_NS);
		CHECK_EQUAL(post.handled, 299);
		CHECK_EQUAL(post_report(), 297);
		post.admits = NULL;
		post_crash(SENDER);
		post_spawn_shipper();
		post_run(LONG_NS);
		expect_booked(300);
		CU_ASSERT(post_dead_letters(RECEIVER, BRANT_REASON_DUPLICATE) >= 296);
		post_finish();
	}
}

static void spawn_router(brant_router router, const brant_actor_type *type)
{
	REQUIRE(brant_spawn(post_ctx(RECEIVER), type,
			    &(brant_spawn_options){ .name = "sink", .router = &router },
			    NULL) == 0);
}

TEST(behind_a_router_the_routee_confirms)
{
	static const char *const paths[] = { "/user/x", "/user/y" };

	for (unsigned is_group = 0; is_group < 2; is_group++) {
		begin("at-least-once", NULL);
		post_spawn(RECEIVER, &plain_type, "x");
		post_spawn(RECEIVER, &plain_type, "y");
		if (is_group)
			spawn_router((brant_router){ .routing = BRANT_CONSISTENT_HASHING,
						     .paths = paths,
						     .path_count = 2 },
				     NULL);
		else
			spawn_router((brant_router){ .routing = BRANT_ROUND_ROBIN, .size = 3 },
				     &plain_type);
		post.admits = fail_at_three;
		post_ship(SINK, 100, 2000);
		post_run(MOMENT_NS);
		CHECK_EQUAL(post_report(), 97);
		post.admits = NULL;
		post_run(BRANT_SECONDS(2));
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post.handled, 100);
		post_finish();
	}
}

TEST(a_broadcast_ends_the_guarantee_and_exactly_once_says_so)
{
	begin("exactly-once", NULL);
	spawn_router((brant_router){ .routing = BRANT_BROADCAST, .size = 3 }, &plain_type);
	post.admits = decline_three;
	post_ship(SINK, 10, 2000);
	post_run(MOMENT_NS);
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.handled, 27);
	OK(brant_sim_expect_log(post.sim, SINK " is not a persistent actor", &post.error));
	post_finish();
}

TEST(many_senders_and_many_paths_have_a_stream_each)
{
	char name[16], path[64];

	POST_BEGIN("delivery.guarantee", "exactly-once");
	for (unsigned sender = 0; sender < 20; sender++) {
		sprintf(name, "s%u", sender);
		post.shipper = post_spawn(SENDER, &post.shipper_type.actor, name);
		for (unsigned receiver = 0; receiver < 30; receiver++) {
			sprintf(path, "brant://b/user/r%u", receiver);
			if (!sender && receiver)
				post_spawn(RECEIVER, &post.book_type.actor, strrchr(path, '/') + 1);
			post_ship(path, 2, 0);
		}
	}
	post_run(MOMENT_NS);
	CHECK_EQUAL(post.handled, 20 * 29 * 2);
	CHECK_EQUAL(post_report(), 2);
	post_spawn(RECEIVER, &post.book_type.actor, "r0");
	post_run(BRANT_SECONDS(2));
	for (unsigned i = 0; i < 60; i++)
		CHECK_EQUAL(post.handlings[i], 20);
	post_finish();
}

TEST(a_wiped_sender_begins_a_new_stream_and_a_wiped_receiver_joins_the_old)
{
	for (unsigned wiped = SENDER; wiped <= RECEIVER; wiped++) {
		POST_BEGIN("delivery.guarantee", "exactly-once", "journal", "memory:");
		for (unsigned round = 0; round < 2; round++) {
			if (round)
				post_crash(wiped);
			if (!round || wiped == SENDER)
				post_spawn_shipper();
			if (!round || wiped == RECEIVER)
				post_spawn(RECEIVER, &post.book_type.actor, "sink");
			post_ship(SINK, 5, 0);
			post_run(LONG_NS);
		}
		CHECK_EQUAL(post_report(), 0);
		CHECK_EQUAL(post.handled, 10);
		post_finish();
	}
}

static int misuse_rcs[3];

static void misuse(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)state;
	misuse_rcs[0] = BRANT_DELIVER(ctx, SINK, brant_poison_pill, 0);
	misuse_rcs[1] =
		brant_deliver(ctx, &(brant_letter){ .to = post.shipper, BRANT_BODY(item, 0) });
	misuse_rcs[2] = brant_deliver(
		ctx,
		&(brant_letter){ .path = SINK, .sender = &command->sender, BRANT_BODY(item, 0) });
}

TEST(a_letter_that_cannot_be_delivered_rejects_its_command)
{
	static const char *const paths[] = { "", "/user/*", "brant://", "/user/a b" };

	POST_BEGIN("limits.message_size", "64KiB");
	post_spawn_shipper();
	CHECK_EQUAL(BRANT_DELIVER(post_ctx(SENDER), SINK, item, 0), -EPERM);
	for (unsigned i = 0; i < 4; i++) {
		post_ship(paths[i], 1, 0);
		post_run(MOMENT_NS);
		CHECK_EQUAL(post.last_rc, -EINVAL);
	}
	post_ship(SINK, 1, 65536 - 8);
	CHECK_EQUAL(post_report(), 0);
	CHECK_EQUAL(post.last_rc, -EMSGSIZE);
	CHECK_EQUAL(post.shipped, 0);
	post.shipper_type.decide = misuse;
	post_report();
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQUAL(misuse_rcs[i], -EINVAL);
	post_finish();
}

static void send_raw(const char *path, uint32_t type, const void *data, size_t size)
{
	brant_send(post_ctx(SENDER),
		   &(brant_letter){ .path = path, .type = type, .data = data, .size = size });
	post_run(MOMENT_NS);
}

TEST(malformed_deliveries_from_the_wire_are_dead_letters)
{
	static const struct {
		uint64_t base, number;
		uint32_t type;
		size_t size;
	} cases[] = {
		{ 0, 0, BRANT_ID(item), 44 },
		{ 2, 1, BRANT_ID(item), 44 },
		{ 1, 1 + STREAM_WINDOW_MAX, BRANT_ID(item), 44 },
		{ UINT64_MAX, 3, BRANT_ID(item), 44 },
		{ 1, 1, BRANT_ID(brant_kill), 41 },
		{ 1, 1, BRANT_ID(brant_delivery), 80 },
		{ 1, 1, BRANT_ID(item), 42 },
		{ 1, 1, BRANT_ID(item), 39 },
		{ 1, 1, 0x7fffff, 44 },
	};
	const unsigned count = ARRAY_COUNT(cases);
	brant_ledger ledger;
	uint64_t dead = 0;

	begin("exactly-once", &post.book_type.actor);
	for (unsigned i = 0; i < count; i++) {
		struct brant_delivery head = { { { 1, 1 }, cases[i].base, cases[i].number },
					       DELIVERY_ONCE,
					       cases[i].type };
		char bytes[80] = "";

		send_raw(SINK, BRANT_ID(brant_delivery), memcpy(bytes, &head, sizeof(head)),
			 cases[i].size);
	}
	brant_sim_ledger(post.nodes[RECEIVER], &ledger);
	for (unsigned i = 0; i < ARRAY_COUNT(ledger.dead_letters); i++)
		dead += ledger.dead_letters[i];
	CHECK_EQUAL(dead, count);
	CHECK_EQUAL(post.handled, 0);
	post_finish();
}

TEST(a_confirmation_of_something_else_changes_nothing)
{
	struct brant_confirmation confirmation = { .number = 1 };

	begin("at-least-once", NULL);
	post_ship("/user/nobody", 3, 0);
	send_raw("/user/shipper", BRANT_ID(brant_confirmation), &confirmation,
		 sizeof(confirmation));
	send_raw("/user/shipper", BRANT_ID(brant_confirmation), &confirmation, 3);
	send_raw("/user/shipper", BRANT_ID(brant_redeliver), "", 1);
	CHECK_EQUAL(post_report(), 3);
	CHECK_EQUAL(post_dead_letters(SENDER, BRANT_REASON_UNHANDLED), 2);
	post_finish();
}
