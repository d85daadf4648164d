/* Each end of a stream ref, with a probe that speaks tests/remoting/samples/streams.hex to it. */
#include "actors/streams/link.h"
#include "tests/actors/streams/stand.h"
#include "tests/remoting/samples/sample.h"

static brant_probe *far;
static brant_ref near;

static void meet(void)
{
	begin(1);
	far = new_probe();
}

static void say_as(brant_probe *probe, const char *name)
{
	brant_letter letter = sample_letter(name, near);

	OK(brant_probe_send(probe, &letter));
	pass(0);
}

static void say(const char *name)
{
	say_as(far, name);
}

static const brant_msg *next_for(brant_probe *probe)
{
	REQUIRE(BRANT_EXPECT(probe, NULL, 0) == 0);
	near = brant_probe_last(probe)->sender;
	return brant_probe_last(probe);
}

static void hear(const char *name)
{
	const brant_msg *msg = next_for(far);

	check_sample_message(name, msg->type, brant_msg_data(msg), msg->size);
}

static void send_from(brant_flow flow)
{
	brant_sink_ref(flow, brant_probe_ref(far), NULL);
	run();
}

static brant_flow receive(size_t size)
{
	return brant_source_ref(graph, brant_probe_ref(far), size,
				&(brant_stream_ref_options){ .window = 64 });
}

TEST(a_sender_keeps_its_bytes)
{
	meet();
	send_from(SPRING(2, .error = -EIO));
	hear("stream_greeting");
	say("stream_credit");
	hear("stream_batch");
	hear("stream_failure");
	say("stream_confirmation");
	CHECK_EQUAL(spring.confirmed, 2);
	CHECK_EQUAL(outcome.has_ended, false);
	say("stream_final");
	CHECK_ENDED(-EIO);
	finish();
}

TEST(a_receiver_keeps_its_bytes)
{
	meet();
	run_into_basin(receive(NUMBERS), ALL);
	hear("stream_credit");
	say("stream_greeting");
	say("stream_batch");
	CHECK_TEXT(basin.story, "1 2");
	hear("stream_confirmation");
	say("stream_failure");
	hear("stream_final");
	CHECK_ENDED(-EIO);
	CHECK_TEXT(outcome.text, "the spring is dry");
	finish();
}

TEST(items_keep_their_bytes)
{
	static const brant_item items[] = { { "abc", 3, .type = 0x1000 }, { "d", 1, .type = 0 } };

	meet();
	send_from(brant_source_array(graph, items, ARRAY_COUNT(items), BRANT_ITEMS));
	next_for(far);
	say("stream_item_credit");
	hear("stream_items");
	hear("stream_item_end");
	finish();

	meet();
	run_into_basin(receive(BRANT_ITEMS), ALL);
	hear("stream_item_credit");
	say("stream_items");
	say("stream_item_end");
	CHECK_TEXT(basin.story, "6513249 100"); /* "abc" and "d" with their padding, as numbers. */
	CHECK_ENDED(0);
	finish();
}

TEST(a_cancellation_keeps_its_bytes)
{
	meet();
	run_into_basin(brant_flow_take(receive(NUMBERS), 1), ALL);
	hear("stream_credit");
	say("stream_batch");
	hear("stream_cancellation");
	finish();

	meet();
	send_from(SPRING(2, .stays_open = true));
	hear("stream_greeting");
	say("stream_credit");
	hear("stream_batch");
	say("stream_cancellation");
	CHECK_EQUAL(((const struct link_head *)brant_msg_data(next_for(far)))->flags & LINK_ENDS,
		    LINK_ENDS);
	finish();
}

TEST(a_refusal_keeps_its_bytes)
{
	const brant_msg *refusal;
	brant_probe *third;

	meet();
	third = new_probe();
	send_from(SPRING(2));
	hear("stream_greeting");
	say_as(third, "stream_credit");
	refusal = next_for(third);
	check_sample_message("stream_refusal", refusal->type, brant_msg_data(refusal),
			     sizeof(struct brant_stream_credit));
	say("stream_refusal");
	CHECK_ENDED(-EBUSY);
	finish();
}
