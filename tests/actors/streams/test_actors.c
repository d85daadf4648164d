/* Actors, topics and the journal as ends. */
#include <brant/persistence.h>
#include <brant/topic_streams.h>

#include "tests/actors/streams/stand.h"
#include "tests/support/sizes.h"

#define MANY BY_BUILD(100000, 100000, 40000) /* Several high marks' worth. */

static brant_ref inlet;

static void tell_numbers(uint64_t first, uint64_t last)
{
	for (uint64_t value = first; value <= last; value++)
		OK(BRANT_TELL(outside, inlet, number, value));
	pass(0);
}

STREAM_TEST(what_an_actor_source_drops_is_dead_letters)
{
	static const char *const stories[] = { "1 2 3 4 5", "3 4 5", "1 2 5", "4 5", "" };
	static const unsigned drops[] = { 0, 2, 2, 3, 4 };

	for (unsigned i = 0; i < ARRAY_COUNT(stories); i++) {
		uint64_t before = dead(BRANT_REASON_MAILBOX_FULL);

		run_into_basin(brant_source_actor(graph, &inlet, .size = items ? 0 : NUMBERS,
						  .capacity = 3, .overflow = i),
			       0);
		tell_numbers(1, 5);
		OK(BRANT_TELL(outside, inlet, brant_stream_ended));
		allow(ALL);
		CHECK_TEXT(basin.story, stories[i]);
		CHECK_EQUAL(dead(BRANT_REASON_MAILBOX_FULL) - before, drops[i]);
		CHECK_ENDED(i == BRANT_OVERFLOW_FAIL ? -EOVERFLOW : 0);
	}
}

STREAM_TEST(an_actor_source_accounts_for_strays_and_leftovers)
{
	brant_flow flow = brant_source_actor(graph, &inlet, .type = BRANT_ID(number),
					     .size = NUMBERS, .capacity = 2);

	run_into_basin(brant_flow_take(flow, 1), 0);
	OK(BRANT_TELL(outside, inlet, go));
	OK(brant_tell(outside, inlet, BRANT_ID(number), "abc", 3));
	tell_numbers(1, 4);
	allow(ALL);
	CHECK_TEXT(basin.story, "1");
	CHECK_EQUAL(dead(BRANT_REASON_UNHANDLED), 1);
	CHECK_EQUAL(dead(BRANT_REASON_WRONG_SIZE), 1);
	CHECK_EQUAL(dead(BRANT_REASON_STALE_REF), 3);
	CHECK_ENDED(0);
}

/* The spring must be held back until the basin takes, and then nothing may be missing. */
static void check_held_back(brant_graph *producer)
{
	struct outcome produced;

	OK(run_for(producer, &produced));
	pass(BRANT_MS(100));
	CU_ASSERT(spring.emitted > 0 && spring.emitted < spring.count / 2);
	allow(ALL);
	pass(BRANT_MS(100));
	CHECK_EQUAL(basin.count, spring.count);
	CHECK_EQUAL(basin.has_gaps, false);
	CHECK_EQUAL(spring.confirmed, spring.count);
	CHECK_EQUAL(produced.has_ended, true);
	CHECK_EQUAL(produced.error, spring.error);
}

TEST(an_actor_source_holds_an_actor_sink_back_by_room_or_by_acknowledgements)
{
	for (unsigned window = 0; window <= 4; window += 4) {
		brant_graph *producer;

		begin(window);
		run_into_basin(brant_source_actor(graph, &inlet, .acknowledges = window), 0);
		producer = brant_graph_create(outside);
		spring = (struct spring){ window ? 10 : MANY, .error = window ? -EIO : 0 };
		brant_sink_actor(source_spring(producer, &spring), inlet, .type = BRANT_ID(number),
				 .window = window);
		check_held_back(producer);
		CHECK_ENDED(spring.error);
		CHECK_TEXT(outcome.text, window ? "the spring is dry" : "");
		finish();
	}
}

STREAM_TEST(an_actor_sink_tells_of_the_end_or_fails_with_its_target)
{
	brant_probe *probe = new_probe();
	brant_ref target = brant_probe_ref(probe);

	brant_sink_actor(SPRING(1, .has_items = items), target, .type = BRANT_ID(number), .tag = 7,
			 .window = 1);
	run();
	OK(BRANT_EXPECT(probe, &why, BRANT_BODY(number, 1)));
	CHECK_EQUAL(spring.confirmed, 0);
	OK(BRANT_PROBE_REPLY(probe, brant_stream_ack));
	OK(BRANT_EXPECT(probe, &why, BRANT_BODY(brant_stream_ended, .tag = 7)));
	pass(0);
	CHECK_EQUAL(spring.confirmed, 1);

	brant_sink_actor(SPRING(0, .stays_open = true), target, .type = 1, .window = items);
	run();
	OK(brant_stop(outside, target));
	pass(0);
	CHECK_ENDED(-EPIPE);
}

static void subscribe_basin(bool fails_on_loss)
{
	brant_probe *probe = new_probe();

	run_into_basin(brant_source_topic(graph, "news", .size = NUMBERS, .tag = 5,
					  .notify = brant_probe_ref(probe),
					  .fails_on_loss = fails_on_loss),
		       0);
	OK(BRANT_EXPECT(probe, &why, BRANT_BODY(brant_subscribed, .tag = 5), .tail = "news",
			.tail_size = sizeof("news")));
}

TEST(a_topic_source_holds_a_topic_sink_back)
{
	brant_graph *producer;

	begin(3);
	subscribe_basin(false);
	producer = brant_graph_create(outside);
	spring = (struct spring){ 2 * MANY, .has_items = true };
	brant_sink_topic(source_spring(producer, &spring), "news");
	check_held_back(producer);
	finish();
}

TEST(a_topic_source_that_stalls_can_fail_where_it_missed_something)
{
	static const char bulk[1000];
	struct outcome *subscriber = &outcome;

	begin(0);
	run_into_basin(brant_source_topic(graph, "news", .capacity = 1, .fails_on_loss = true), 0);
	for (uint64_t value = 1; value < MANY && !dead(BRANT_REASON_LAGGING); value++)
		OK(brant_topic_publish(outside, "news",
				       &(brant_letter){ BRANT_BODY(number, value), .tail = bulk,
							.tail_size = sizeof(bulk) }));
	allow(ALL);
	pass(BRANT_SECONDS(1));
	CHECK_EQUAL(subscriber->error, -EOVERFLOW);
	CU_ASSERT(basin.count > 0 && !basin.has_gaps);
	finish();
}

struct diary {
	char unused;
};

static void diary_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)state;
	brant_persist(ctx, &(brant_event){ BRANT_BODY(number, BRANT_AS(command, number)->value),
					   .tags = (const char *const[]){ "days", NULL } });
}

static int diary_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx, (void)state, (void)event;
	return 0;
}

BRANT_PERSISTENT(diary, diary_decide, diary_apply);

static int unwrap(brant_stage *stage, void *offset, const void *element, void *result)
{
	const struct brant_feed_event *event = BRANT_ITEM_AS(element, brant_feed_event);
	brant_item *payload = result;

	(void)stage;
	*payload = brant_feed_payload(event);
	*(brant_offset *)offset = event->offset;
	CHECK_EQUAL(BRANT_ITEM_AS(payload, number)->value, event->sequence);
	CHECK_EQUAL(brant_feed_id(event).size, strlen("diary/x"));
	CHECK_EQUAL(memcmp(brant_feed_id(event).data, "diary/x", event->id_size), 0);
	return 0;
}

STREAM_TEST(a_feed_goes_on_demand_follows_new_events_and_resumes_from_an_offset)
{
	brant_offset offset = { 0 };
	brant_flow flow;

	OK(brant_spawn(outside, &diary.actor, &(brant_spawn_options){ .id = "x", .id_size = 1 },
		       &inlet));
	tell_numbers(1, 100);
	pass(BRANT_SECONDS(1));
	flow = brant_flow_map(brant_source_feed(graph, "days"), unwrap, .context = &offset);
	run_into_basin(brant_flow_take(flow, 102), 3);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "1 2 3");
	allow(ALL);
	pass(BRANT_SECONDS(1));
	tell_numbers(101, 104);
	pass(BRANT_SECONDS(2));
	CU_ASSERT(basin.count == 102 && !basin.has_gaps);
	CHECK_ENDED(0);

	flow = brant_source_feed(graph, "days", .after = offset, .is_finite = true);
	run_into_basin(brant_flow_map(flow, unwrap, .context = &offset), ALL);
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(basin.story, "103 104");
	CHECK_ENDED(0);

	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_UNREACHABLE));
	run_into_basin(brant_source_feed(graph, "days", .is_finite = true), ALL);
	pass(BRANT_SECONDS(9));
	CHECK_ENDED(-ENOTCONN);
}

STREAM_TEST(ends_refuse_bad_options)
{
	brant_sink_ignore(brant_source_actor(graph, NULL));
	REFUSED(-EINVAL, "a place for its ref");
	brant_sink_ignore(brant_source_actor(graph, &inlet, .overflow = 9));
	REFUSED(-EINVAL, "no overflow strategy");
	brant_sink_actor(SPRING(1), BRANT_NOBODY, .type = 1);
	REFUSED(-EINVAL, "needs a target");
	brant_sink_actor(SPRING(1), brant_probe_ref(new_probe()), .type = 1, .timeout_ns = 1);
	REFUSED(-EINVAL, "only with a window");
	brant_sink_topic(SPRING(1), "news");
	REFUSED(-EINVAL, "needs a message type");
	brant_sink_topic(SPRING(1), "\xff", .type = BRANT_ID(number));
	REFUSED(-EINVAL, "bytes of UTF-8");
	brant_sink_ignore(brant_source_topic(graph, "news", .group = ""));
	REFUSED(-EINVAL, "needs a group");
	brant_sink_ignore(brant_source_feed(graph, NULL));
	REFUSED(-EINVAL, "needs a tag");
}
