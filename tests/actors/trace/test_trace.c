/* The steps and fates of traced messages on one node. */
#include <errno.h>

#include <brant/behaviour.h>
#include <brant/events.h>
#include <brant/router.h>

#include "tests/actors/trace/trail.h"
#include "tests/support/rig.h"

#define WHOLE_LIFE "sent handling handled"

enum deed {
	IGNORE,
	PASS_ON, /* A `go` to the friend. */
	STASH,
	UNSTASH,
	DECLINE,
	FAIL,
	ASK,
	SPRAY,
	REPEAT, /* To itself, 20 times. */
	SEND_TOO_MUCH,
	PUBLISH,
	SUBSCRIBE,
};

static char too_much[SYSTEM_DEFAULT_MESSAGE_MAX_BYTES + 1];

struct clerk {
	brant_ref friend;
	unsigned repeats;
	bool has_unstashed;
};

RECEIVE(clerk_receive)
{
	const struct number *number = BRANT_AS(msg, number);
	struct clerk *self = state;
	enum deed deed = number ? number->value : IGNORE;

	for (unsigned i = 0; i < (deed == SPRAY ? 100 : deed == PASS_ON); i++)
		brant_tell(ctx, self->friend, BRANT_ID(go), NULL, 0);
	if (deed == STASH && !self->has_unstashed)
		brant_stash(ctx);
	else if (deed == UNSTASH)
		self->has_unstashed = brant_unstash(ctx, 1);
	else if (deed == DECLINE)
		brant_unhandled(ctx);
	else if (deed == FAIL)
		brant_fail(ctx, 1, "told to");
	else if (deed == ASK)
		brant_ask(ctx, &(brant_letter){ self->friend, BRANT_BODY(go),
						.timeout_ns = BRANT_SECONDS(1) });
	else if (deed == REPEAT && self->repeats++ < 20)
		BRANT_TELL(ctx, brant_self(ctx), number, REPEAT);
	else if (deed == SEND_TOO_MUCH)
		brant_tell(ctx, self->friend, BRANT_JSON, too_much, sizeof(too_much));
	else if (deed == PUBLISH)
		brant_publish(ctx, &(brant_letter){ BRANT_BODY(go) });
	else if (deed == SUBSCRIBE)
		brant_subscribe(ctx, BRANT_ID(go));
}

static const brant_actor_type clerk = { .name = "clerk",
					.state_size = sizeof(struct clerk),
					.receive = clerk_receive };

static brant_ref hire(struct rig *rig, const char *name, brant_ref friend)
{
	brant_ref ref;

	REQUIRE(brant_spawn(rig->ctx, &clerk,
			    &(brant_spawn_options){ .name = name,
						    .state = &(struct clerk){ .friend = friend } },
			    &ref) == 0);
	rig_settle(rig);
	return ref;
}

static void order(struct rig *rig, brant_ref to, enum deed deed)
{
	REQUIRE(BRANT_TELL(rig->ctx, to, number, deed) == 0);
	rig_settle(rig);
}

/* The desk, which has a friend, with the next message to it traced. */
static brant_ref traced_desk(struct rig *rig)
{
	brant_ref desk = hire(rig, "desk", hire(rig, "friend", BRANT_NOBODY));

	/* So that its outlet is open when the trace begins. */
	order(rig, desk, PASS_ON);
	trail_start(rig->ctx, "/user/desk", 0, 1);
	return desk;
}

RIG_TEST(only_the_next_message_is_followed_with_what_it_causes)
{
	brant_ref desk = traced_desk(rig);

	order(rig, desk, PASS_ON);
	order(rig, desk, PASS_ON);
	CHECK_TEXT(trail_read(rig->ctx), WHOLE_LIFE "; (1) " WHOLE_LIFE);
}

CLOCK_TEST(a_stashed_message_keeps_its_mark)
{
	brant_ref desk = traced_desk(rig);

	order(rig, desk, STASH);
	CHECK_TEXT(trail_read(rig->ctx), "sent handling stashed");
	order(rig, desk, UNSTASH);
	CHECK_TEXT(trail_read(rig->ctx), "sent handling stashed handling handled");
}

CLOCK_TEST(a_mark_from_an_earlier_trace_means_nothing)
{
	brant_ref desk = traced_desk(rig);
	struct trace_session *session;
	struct trace_event event;

	order(rig, desk, STASH);
	trail_end(rig->ctx);
	REQUIRE(trace_session_open(host_of(rig->ctx), TRAIL_ID + 1, NULL) == 0);
	order(rig, desk, UNSTASH);
	session = trace_session_hold(rig->system);
	CU_ASSERT(!trace_session_read(session, &(size_t){ 0 }, &event));
	trace_session_release(session);
}

CLOCK_TEST(each_bad_end_has_its_reason)
{
	brant_ref desk = hire(rig, "desk", BRANT_NOBODY);

	trail_start(rig->ctx, "/user/desk", 0, 10);
	order(rig, desk, DECLINE);
	order(rig, desk, FAIL);
	order(rig, desk, SEND_TOO_MUCH);
	brant_stop(rig->ctx, desk);
	rig_settle(rig);
	order(rig, desk, IGNORE);
	brant_send(rig->ctx, &(brant_letter){ .path = "/user/desk", BRANT_BODY(go) });
	CHECK_TEXT(trail_read(rig->ctx),
		   "sent handling dead_letter:unhandled; sent handling failed handled; " WHOLE_LIFE
		   "; (3) sent refused:too_large; sent dead_letter:stale_ref; "
		   "sent dead_letter:no_such_path");
}

CLOCK_TEST(a_full_mailbox_and_a_bad_path_show_by_type)
{
	brant_ref desk;

	REQUIRE(brant_spawn(rig->ctx, &clerk,
			    &(brant_spawn_options){ .mailbox = BRANT_MAILBOX_BOUNDED,
						    .mailbox_capacity = 1 },
			    &desk) == 0);
	rig_settle(rig);
	trail_start(rig->ctx, NULL, BRANT_ID(number), 10);
	BRANT_TELL(rig->ctx, desk, number, IGNORE);
	order(rig, desk, IGNORE);
	brant_tell(rig->ctx, desk, BRANT_ID(go), NULL, 0);
	CHECK_EQUAL(
		brant_send(rig->ctx, &(brant_letter){ .path = "/user//", BRANT_BODY(number, 0) }),
		-EINVAL);
	rig_settle(rig);
	CHECK_TEXT(trail_read(rig->ctx), "sent queued handling handled; "
					 "sent dead_letter:mailbox_full; sent refused:bad_path");
}

CLOCK_TEST(a_timeout_is_the_effect_of_its_request)
{
	order(rig, traced_desk(rig), ASK);
	CHECK_TEXT(trail_read(rig->ctx), WHOLE_LIFE "; (1) sent asked handling handled");
	rig_sleep(rig, BRANT_SECONDS(2));
	CHECK_TEXT(trail_read(rig->ctx), WHOLE_LIFE "; (1) sent asked handling handled ask_ended; "
						    "(2) seen handling handled");
}

CLOCK_TEST(a_ref_matches_a_wildcard_when_it_arrives)
{
	brant_ref desk = hire(rig, "desk", hire(rig, "friend", BRANT_NOBODY));
	brant_ref other = hire(rig, "other", BRANT_NOBODY);

	trail_start(rig->ctx, "/user/d*", 0, 5);
	order(rig, other, IGNORE);
	order(rig, desk, PASS_ON);
	CHECK_TEXT(trail_read(rig->ctx), "seen handling handled; (1) " WHOLE_LIFE);
}

CLOCK_TEST(a_router_and_a_selection_pass_the_trace_on)
{
	const brant_router router = { .routing = BRANT_BROADCAST, .size = 2 };

	REQUIRE(brant_spawn(rig->ctx, &clerk,
			    &(brant_spawn_options){ .name = "pool", .router = &router },
			    NULL) == 0);
	rig_settle(rig);
	trail_start(rig->ctx, NULL, BRANT_ID(go), 1);
	brant_send(rig->ctx, &(brant_letter){ .path = "/user/p*", BRANT_BODY(go) });
	rig_settle(rig);
	CHECK_TEXT(trail_read(rig->ctx),
		   "sent copied; (1) " WHOLE_LIFE "; (2) " WHOLE_LIFE "; (2) " WHOLE_LIFE);
}

CLOCK_TEST(a_subscribers_copy_is_the_effect_of_what_the_publisher_handled)
{
	order(rig, hire(rig, "reader", BRANT_NOBODY), SUBSCRIBE);
	order(rig, traced_desk(rig), PUBLISH);
	CHECK_TEXT(trail_read(rig->ctx), WHOLE_LIFE "; (1) " WHOLE_LIFE);
}

CLOCK_TEST(effects_are_bounded_in_depth_and_in_number)
{
	brant_ref desk = traced_desk(rig);
	uint64_t handled = rig_ledger(rig).handled;

	order(rig, desk, REPEAT);
	CHECK_EQUAL(trail_count(rig->ctx, TRACE_HANDLED), 1 + TRACE_DEPTH_MAX);
	CHECK_EQUAL(trail_count(rig->ctx, TRACE_CUT), 1);
	trail_end(rig->ctx);
	trail_start(rig->ctx, "/user/desk", 0, 1);
	order(rig, desk, SPRAY);
	CHECK_EQUAL(trail_count(rig->ctx, TRACE_HANDLED), 1 + TRACE_FAMILY_MAX);
	CHECK_EQUAL(trail_count(rig->ctx, TRACE_CUT), 1);
	CHECK_EQUAL(rig_ledger(rig).handled - handled, 21 + 101);
}

CLOCK_TEST(a_crowded_log_takes_no_more_messages_and_finishes_those_that_it_has)
{
	static const char payload[TRACE_PAYLOAD_MAX];
	brant_ref desk = hire(rig, "desk", BRANT_NOBODY);

	trail_start(rig->ctx, "/user/desk", 0, TRACE_COUNT_MAX);
	for (unsigned i = 0; i < TRACE_COUNT_MAX; i++)
		REQUIRE(brant_tell(rig->ctx, desk, BRANT_JSON, payload, sizeof(payload)) == 0);
	rig_settle(rig);
	CU_ASSERT(trail_count(rig->ctx, TRACE_SENT) > 500);
	CU_ASSERT(trail_count(rig->ctx, TRACE_SENT) < TRACE_COUNT_MAX);
	CHECK_EQUAL(trail_count(rig->ctx, TRACE_HANDLED), trail_count(rig->ctx, TRACE_SENT));
}

CLOCK_TEST(a_session_that_nobody_renews_ends_and_inline_sends_resume)
{
	brant_ref desk = hire(rig, "desk", hire(rig, "friend", BRANT_NOBODY));
	struct host *host = rig->system->hosts[place_worker(desk.place)];

	trail_start(rig->ctx, "/user/nobody", 0, 1);
	CHECK_EQUAL(trace_session_open(host_of(rig->ctx), TRAIL_ID + 1, NULL), -EBUSY);
	order(rig, desk, PASS_ON);
	CU_ASSERT(!LIST_FIRST(&host->open_routes)->outlet->limit);
	rig_sleep(rig, TRACE_LEASE_NS);
	order(rig, desk, PASS_ON);
	CU_ASSERT(LIST_FIRST(&host->open_routes)->outlet->limit);
	CU_ASSERT(!rig->system->tracing.session && !host->tracer.session);
}

static uint64_t expected, out_of_order;

RECEIVE(counter_receive)
{
	out_of_order += BRANT_AS(msg, number)->value != expected++;
}

RECEIVE(forwarder_receive)
{
	brant_forward(ctx, *(brant_ref *)state);
}

RIG_TEST(traces_that_come_and_go_change_neither_order_nor_the_ledger)
{
	static const brant_actor_type counter = { .name = "counter", .receive = counter_receive };
	static const brant_actor_type forwarder = { .name = "forwarder",
						    .state_size = sizeof(brant_ref),
						    .receive = forwarder_receive };
	brant_ref last = rig_spawn(rig, &counter, 1, NULL);
	brant_ref first = rig_spawn(rig, &forwarder, 0, &last);
	unsigned traced = 0;
	uint64_t sent = 0;

	expected = out_of_order = 0;
	for (unsigned round = 0; round < 20; round++) {
		trail_start(rig->ctx, round % 2 ? "/user/*" : NULL, BRANT_ID(number),
			    1 + 7 * round);
		for (unsigned i = 0; i < 500; i++) {
			REQUIRE(BRANT_TELL(rig->ctx, first, number, sent++) == 0);
			if (i % 90 == round && !rig->has_threads)
				system_step(rig->system);
		}
		traced += trail_count(rig->ctx, TRACE_SENT);
		trail_end(rig->ctx);
	}
	rig_settle(rig);
	CHECK_EQUAL(expected, sent);
	CHECK_EQUAL(out_of_order, 0);
	CU_ASSERT(traced >= 640);
}
