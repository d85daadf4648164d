#include <inttypes.h>
#include <stdio.h>

#include <brant/sharding.h>

#include "tests/actors/streams/stand.h"

static brant_probe *desk;
static brant_ref askers[8]; /* By the number asked. */

static brant_ref open_desk(void)
{
	desk = new_probe();
	return brant_probe_ref(desk);
}

static void expect_requests(uint64_t first, uint64_t last)
{
	for (uint64_t n = first; n <= last; n++) {
		OK(BRANT_EXPECT(desk, &why, BRANT_BODY(number, n)));
		askers[n] = brant_probe_last(desk)->sender;
	}
	OK(brant_expect_nothing(desk, BRANT_MS(1), &why));
}

static void answer(uint64_t n)
{
	OK(BRANT_PROBE_TELL(desk, askers[n], number, 10 * n));
	pass(0);
}

STREAM_TEST(ordered_asks_keep_their_limit_and_confirm_only_what_is_passed_on)
{
	run_into_basin(brant_flow_ask(SPRING(4, .has_items = items), .to = open_desk(),
				      .type = BRANT_ID(number), .reply_size = items ? 0 : NUMBERS,
				      .limit = 3),
		       1);
	expect_requests(1, 3);
	answer(2);
	CHECK_TEXT(basin.story, "");
	CHECK_EQUAL(spring.confirmed, 0);
	answer(1);
	expect_requests(4, 4);
	CHECK_TEXT(basin.story, "10");
	CHECK_EQUAL(spring.confirmed, 1);
	allow(ALL);
	answer(4);
	answer(3);
	CHECK_TEXT(basin.story, "10 20 30 40");
	CHECK_EQUAL(spring.confirmed, 4);
	CHECK_ENDED(0);
}

STREAM_TEST(unordered_asks_confirm_nothing_past_one_that_is_open)
{
	run_into_basin(brant_flow_ask(SPRING(4, .error = -EIO, .has_items = items),
				      .to = open_desk(), .type = BRANT_ID(number), .limit = 2,
				      .is_unordered = true),
		       ALL);
	expect_requests(1, 2);
	answer(2);
	expect_requests(3, 3);
	answer(3);
	expect_requests(4, 4);
	CHECK_EQUAL(spring.confirmed, 0);
	answer(1);
	CHECK_EQUAL(spring.confirmed, 3);
	CHECK_EQUAL(outcome.has_ended, false);
	answer(4);
	CHECK_TEXT(basin.story, "20 30 10 40");
	CHECK_ENDED(-EIO);
}

STREAM_TEST(an_ask_is_retried_and_then_fails_the_stream_in_its_place)
{
	run_into_basin(brant_flow_ask(SPRING(3, .has_items = items), .to = open_desk(),
				      .type = BRANT_ID(number), .timeout_ns = BRANT_SECONDS(1),
				      .retries = 1),
		       ALL);
	expect_requests(1, 3);
	answer(1);
	answer(3);
	expect_requests(2, 2);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "10");
	CHECK_EQUAL(spring.confirmed, 1);
	CHECK_EQUAL(spring.cause, -ETIMEDOUT);
	CHECK_ENDED(-ETIMEDOUT);
}

static int reason_of(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage, (void)state;
	*(uint64_t *)result = BRANT_ITEM_AS(element, brant_ask_failed)->reason;
	return 0;
}

STREAM_TEST(a_failed_ask_gives_its_reason)
{
	brant_flow flow;

	run_into_basin(brant_flow_ask(SPRING(2), .path = "/user/none", .type = BRANT_ID(number)),
		       0);
	CHECK_ENDED(-ECOMM);
	CHECK_HAS(outcome.text, "no_such_path");
	CHECK_EQUAL(spring.confirmed, 0);

	flow = brant_flow_ask(SPRING(2, .has_items = items), .path = items ? "/user/none" : "//",
			      .type = BRANT_ID(number), .emits_failures = true);
	run_into_basin(brant_flow_map(flow, reason_of, .size = NUMBERS), ALL);
	CHECK_EQUAL(basin.count, 2);
	CHECK_EQUAL(basin.last, items ? BRANT_REASON_NO_SUCH_PATH : BRANT_REASON_BAD_PATH);
	CHECK_ENDED(0);
}

STREAM_TEST(a_wrong_reply_or_request_fails_the_stream)
{
	brant_item item = { "", 1, .type = items ? BRANT_ID(brant_poison_pill) : 0 };
	brant_ref echo;

	OK(brant_spawn(outside, &rig_echo, NULL, &echo));
	run_into_basin(brant_flow_ask(SPRING(1), .to = echo, .type = BRANT_ID(number),
				      .reply_type = items ? BRANT_ID(go) : 0,
				      .reply_size = items ? 0 : 16),
		       ALL);
	CHECK_ENDED(-EBADMSG);
	run_into_basin(brant_flow_ask(brant_source_array(graph, &item, 1, BRANT_ITEMS), .to = echo),
		       ALL);
	CHECK_ENDED(-EINVAL);
	CHECK_HAS(outcome.text, items ? "control message" : "no message type");
}

/* 4 has no id. The others' hold what a path would otherwise give a meaning to. */
static int parity_id(void *context, const void *element, char *id, size_t capacity)
{
	uint64_t value = value_of(element, false);

	(void)context;
	return value == 4 ? 0 : snprintf(id, capacity, "%" PRIu64 "/../*#1", value % 2);
}

static int hundredfold(brant_stage *stage, void *state, const void *element, void *result)
{
	uint64_t *value = brant_stage_item(stage, result, BRANT_ID(number), NUMBERS);

	(void)state;
	if (value)
		*value = 100 * value_of(element, false);
	return 0;
}

RECEIVE(add_up)
{
	BRANT_REPLY(ctx, number, *(uint64_t *)state += BRANT_AS(msg, number)->value);
}

TEST(each_element_chooses_its_entity_and_its_request)
{
	static const brant_actor_type adder = { "adder", sizeof(uint64_t), .receive = add_up };
	static const brant_entity_type adders = { .actor = &adder };

	begin(1);
	OK(brant_shard(outside, &adders));
	run_into_basin(brant_flow_ask(SPRING(5), .entity_type = "adder", .entity_id = parity_id,
				      .request = hundredfold),
		       ALL);
	pass(BRANT_SECONDS(3));
	CHECK_TEXT(basin.story, "100 200 400");
	CHECK_ENDED(-ECOMM);
	CHECK_HAS(outcome.text, "no_id");
	finish();
}

STREAM_TEST(ask_refuses_bad_options)
{
	brant_sink_ignore(brant_flow_ask(SPRING(1), .type = 1));
	REFUSED(-EINVAL, "one of a ref, a path and an entity type");
	brant_sink_ignore(brant_flow_ask(SPRING(1), .path = "/user/a"));
	REFUSED(-EINVAL, "needs a message type");
	brant_sink_ignore(brant_flow_ask(SPRING(1), .path = "/user/a", .entity_id = parity_id));
	REFUSED(-EINVAL, "needs an entity type");
	brant_sink_ignore(brant_flow_ask(SPRING(1), .entity_type = "a/b", .type = 1));
	REFUSED(-EINVAL, "with no slash");
	brant_sink_ignore(brant_flow_ask(SPRING(1), .path = "/user/a", .type = 1, .limit = 65537));
	REFUSED(-EINVAL, "at most 65536");
	brant_sink_ignore(brant_flow_ask(SPRING(1), .path = "/user/a", .type = 1, .reply_size = 8,
					 .emits_failures = true));
	REFUSED(-EINVAL, "only among items");
}
