/* How brantctl puts the events of several nodes together. */
#include <string.h>

#include "mgmt/brantctl/story.h"
#include "tests/support/suite.h"

static struct story story;
static json_int_t offset;

/* Each node's incarnation is its name. */
static json_t *step_on(const char *node, json_int_t time_ns, const char *step, const char *peer)
{
	return json_pack("{s:s, s:I, s:[{s:I, s:s, s:I, s:s, s:s*, s:o*}]}", "incarnation", node,
			 "now_ns", time_ns + 50, "events", "offset", ++offset, "mark", "1",
			 "time_ns", time_ns, "step", step, "peer", peer, "message",
			 strcmp(step, "sent") ? NULL : json_object());
}

static void add(const char *node, json_int_t time_ns, const char *step, const char *peer)
{
	json_t *answer = step_on(node, time_ns, step, peer);

	CHECK_EQUAL(story_add(&story, node, answer), 1);
	CHECK_EQUAL(story_add(&story, node, answer), 0);
	json_decref(answer);
}

static void check_fate(const char *fate, const char *last_step)
{
	bool is_settled;
	json_t *traces = story_tell(&story, 1, &is_settled), *trace = json_array_get(traces, 0);
	const json_t *steps = json_object_get(trace, "steps");

	CHECK_TEXT(text_at(trace, "fate"), fate);
	CHECK_TEXT(text_at(json_array_get(steps, json_array_size(steps) - 1), "step"), last_step);
	CHECK_EQUAL(is_settled, strcmp(fate, "in_flight") != 0);
	json_decref(traces);
}

static void begin(void)
{
	story_open(&story);
	add("a", 10000, "sent", NULL);
	add("a", 10010, "transmitted", "b");
	check_fate("in_flight", "transmitted");
}

TEST(a_clock_is_shifted_only_as_far_as_the_order_of_events_demands)
{
	static const json_int_t skews_and_shifts[][2] = { { 0, 0 },
							  { -5000, 4991 },
							  { 5000, -4981 } };

	for (unsigned i = 0; i < 3; i++) {
		begin();
		add("b", 10020 + skews_and_shifts[i][0], "received", "a");
		add("b", 10020 + skews_and_shifts[i][0], "queued", NULL);
		add("a", 10040, "acknowledged", "b");
		check_fate("in_flight", "acknowledged");
		CHECK_EQUAL(integer_at(json_object_get(story.nodes, "a"), "shift_ns"), 0);
		CHECK_EQUAL(integer_at(json_object_get(story.nodes, "b"), "shift_ns"),
			    skews_and_shifts[i][1]);
		story_close(&story);
	}
}

TEST(the_receivers_word_outweighs_a_lost_acknowledgement)
{
	begin();
	add("a", 90000, "unconfirmed", "b");
	check_fate("unconfirmed", "unconfirmed");
	add("b", 10020, "received", "a");
	add("b", 10030, "handled", NULL);
	check_fate("handled", "unconfirmed");
	story_close(&story);
}

TEST(a_message_to_a_node_that_does_not_report_ends_as_transmitted)
{
	begin();
	add("a", 10040, "acknowledged", "b");
	check_fate("transmitted", "acknowledged");
	story_close(&story);
}
