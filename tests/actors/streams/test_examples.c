/* What a model of the elements cannot show: demand, fairness, real texts, limits and mistakes. */
#include "actors/host.h"
#include "tests/actors/streams/trial.h"

#define EXAMPLE(name)                              \
	static void name##_played(void);           \
	TEST(name)                                 \
	{                                          \
		trial_for_seeds(1, name##_played); \
	}                                          \
	static void name##_played(void)

static int count_up(brant_stage *stage, void *state, void *result)
{
	(void)stage;
	*(uint64_t *)result = (*(uint64_t *)state)++;
	return 1;
}

static brant_flow numbers(uint64_t *next)
{
	return brant_source_generate(trial.graph, count_up, .size = sizeof(*next), .context = next);
}

static int copy(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage, (void)state;
	*(uint64_t *)result = *(const uint64_t *)element;
	return 0;
}

static int is_odd(brant_stage *stage, void *state, const void *element)
{
	(void)stage, (void)state;
	return *(const uint64_t *)element % 2;
}

static int for_ever(brant_stage *stage, void *state, const void *element, uint64_t index,
		    void *result)
{
	(void)element, (void)index;
	return count_up(stage, state, result);
}

/* A sink asks for three, and cancels when it has them. */
static void ask_for_three(brant_flow flow)
{
	static const size_t wants[] = { 3 };
	struct sink *sink = sink_create();

	sink->wants = wants;
	trial.timetable_ms = ARRAY_COUNT(wants);
	sink->quits_at = 3;
	sink_add(sink, flow);
	trial_run();
	CHECK_EQUAL(sink->got.count, 3);
}

#define CHECK_DRAWN(flow, count)          \
	do {                              \
		next = 0;                 \
		trial_begin();            \
		ask_for_three(flow);      \
		CHECK_EQUAL(next, count); \
	} while (0)

EXAMPLE(a_stage_draws_no_more_than_its_demand_needs)
{
	uint64_t next, other = 0;

	CHECK_DRAWN(brant_flow_map(numbers(&next), copy), 3);
	CHECK_DRAWN(brant_flow_filter(numbers(&next), is_odd), 6);
	CHECK_DRAWN(brant_flow_take(numbers(&next), 100), 3);
	CHECK_DRAWN(brant_flow_drop(numbers(&next), 5), 8);
	CHECK_DRAWN(brant_flow_scan(numbers(&next), copy), 2);
	CHECK_DRAWN(brant_flow_grouped(numbers(&next), 4), 12);
	CHECK_DRAWN(brant_flow_map_concat(numbers(&other), for_ever, .context = &next), 3);
	CHECK_DRAWN(brant_flow_concat(trial.graph, BRANT_FLOWS(numbers(&other), numbers(&next))),
		    0);
}

EXAMPLE(a_buffer_runs_ahead_by_its_capacity)
{
	static const size_t wants[] = { 0, 0, 1 };
	uint64_t next = 0;
	struct sink *sink;

	trial_begin();
	sink = sink_create();
	sink->wants = wants;
	trial.timetable_ms = ARRAY_COUNT(wants);
	sink->quits_at = 1;
	sink_add(sink, brant_flow_buffer(numbers(&next), 100, BRANT_OVERFLOW_BACKPRESSURE));
	trial_run();
	CU_ASSERT(next == 100 || next == 101);
}

EXAMPLE(a_quick_sink_in_the_same_actor_loses_nothing)
{
	for (unsigned conflates = 0; conflates < 2; conflates++) {
		uint64_t next = 0, got[300];
		brant_flow flow;
		size_t count;

		trial_begin();
		flow = brant_flow_take(numbers(&next), ARRAY_COUNT(got));
		flow = conflates ? brant_flow_conflate(flow, copy)
				 : brant_flow_buffer(flow, 1, BRANT_OVERFLOW_FAIL);
		for (unsigned i = 0; i < 30; i++)
			flow = brant_flow_map(flow, copy);
		brant_sink_array(flow, got, ARRAY_COUNT(got), &count);
		trial_run();
		CHECK_EQUAL(count, ARRAY_COUNT(got));
	}
}

static int tally(brant_stage *stage, void *state, const void *element)
{
	(void)stage;
	((unsigned *)state)[*(const uint64_t *)element >> 32]++;
	return 0;
}

EXAMPLE(merge_and_balance_are_fair)
{
	uint64_t next[3] = { 0, UINT64_C(1) << 32, UINT64_C(2) << 32 };
	unsigned counts[3][3] = { 0 };
	brant_flow flow, outputs[3];

	trial_begin();
	flow = brant_flow_merge(trial.graph, BRANT_FLOWS(numbers(&next[0]), numbers(&next[1]),
							 brant_flow_map(numbers(&next[2]), copy)));
	brant_flow_balance(brant_flow_take(flow, 90000), outputs, 3);
	for (unsigned i = 0; i < 3; i++)
		brant_sink_each(outputs[i], tally, .context = counts[i]);
	trial_run();
	for (unsigned i = 0; i < 3; i++) {
		CU_ASSERT_DOUBLE_EQUAL(counts[0][i] + counts[1][i] + counts[2][i], 30000, 3000);
		CU_ASSERT_DOUBLE_EQUAL(counts[i][0] + counts[i][1] + counts[i][2], 30000, 3000);
	}
}

static int append_line(brant_stage *stage, void *state, const void *element)
{
	const brant_item *line = element;

	(void)stage;
	*(char *)mempcpy(strchr(state, '\0'), line->data, line->size) = '|';
	return 0;
}

/* In three pieces, at every two places. */
static void check_lines(const char *text, const char *expected, int error)
{
	const size_t size = strlen(text);

	for (size_t a = 0; a <= size; a++)
		for (size_t b = a; b <= size; b++) {
			brant_item pieces[] = { bytes_of(a, text), bytes_of(b - a, text + a),
						bytes_of(size - b, text + b) };
			char lines[64] = "";
			brant_flow flow;

			trial_begin();
			trial_tell(" \"%s\" cut at %zu and %zu", text, a, b);
			flow = brant_source_array(trial.graph, pieces, 3, BRANT_ITEMS);
			brant_sink_each(brant_flow_lines(flow, 4), append_line, .context = lines);
			trial_run();
			HOLDS(strcmp(lines, expected) == 0 && trial.ended.error == error);
		}
}

#define MARK "\xef\xbb\xbf"

EXAMPLE(lines_are_read_as_people_save_them)
{
	check_lines("", "", 0);
	check_lines(MARK, "", 0);
	check_lines("one\n\nfour\n", "one||four|", 0);
	check_lines(MARK "nine\r\n\r\nsix", "nine||six|", 0);
	check_lines(MARK "nine", "nine|", 0);
	check_lines("x\ry\n" MARK "\n", "x\ry|" MARK "|", 0);
	check_lines("\xff\xfex\n", "", -EILSEQ);
	check_lines("one\nthree\n", "one|", -EMSGSIZE);
	CHECK_TEXT(trial.ended.text, "line 2 is longer than 4 bytes");
}

EXAMPLE(a_frame_past_its_limit_fails_without_being_read)
{
	uint64_t next = UINT64_MAX / 3;

	trial_begin();
	brant_sink_ignore(
		brant_flow_split(numbers(&next), &(brant_split_options){ .delimiter = "\0\0\0",
									 .delimiter_size = 3 }));
	trial_run();
	CHECK_TEXT(trial.ended.text, "frame 1 is longer than 1048576 bytes");
	trial_begin();
	brant_sink_ignore(brant_flow_length_decode(
		brant_source_array(trial.graph, "\x7f\0\0\1", 4, 1), NULL));
	trial_run();
	CHECK_TEXT(trial.ended.text, "frame 1 has 2130706433 bytes, and the limit is 1048576");
	trial_begin();
	brant_sink_ignore(
		brant_flow_length_encode(brant_source_array(trial.graph, scratch(256), 1, 256),
					 &(brant_length_options){ .length_bytes = 1 }));
	trial_run();
	CHECK_TEXT(trial.ended.text, "frame 1 has 256 bytes, and the limit is 255");
}

/* The stream's end is awaited here, since the items outlast it. */
EXAMPLE(an_array_keeps_items_and_refuses_one_too_many)
{
	brant_item lines[2];
	brant_error error;
	size_t count;

	trial_begin();
	brant_sink_array(brant_flow_lines(brant_source_copy(trial.graph, "a\nbc\nd", 6, 1), 0),
			 lines, 2, &count);
	CHECK_EQUAL(brant_graph_run(trial.graph, &(brant_run_options){ .waits = true }, &error),
		    -ENOSPC);
	CHECK_TEXT(error.text, "the array has room for only 2 elements");
	REQUIRE(count == 2);
	CU_ASSERT(are_same(lines[0], bytes_of(1, "a")) && are_same(lines[1], bytes_of(2, "bc")));
	for (size_t i = 0; i < count; i++)
		brant_buffer_release(trial.ctx, lines[i].buffer);
}

static int refuse_five(brant_stage *stage, void *state, const void *element)
{
	*(uint64_t *)state = *(const uint64_t *)element;
	return *(uint64_t *)state == 5 ? brant_stage_fail(stage, -EDOM, "five is too many") : 0;
}

EXAMPLE(a_callback_fails_the_stream_in_its_own_words)
{
	uint64_t next = 0, last = 0;
	brant_flow output;

	trial_begin();
	brant_sink_each(numbers(&next), refuse_five, .context = &last);
	trial_run();
	CHECK_TEXT(trial.ended.text, "five is too many");
	CHECK_EQUAL(last, 5);
	trial_begin();
	brant_flow_partition(numbers(&next), &output, 1, is_odd);
	brant_sink_ignore(output);
	trial_run();
	CHECK_TEXT(trial.ended.text, "partition has 1 outputs, and none numbered 1");
}

EXAMPLE(an_output_that_fails_ends_the_others)
{
	uint64_t next = 0, last = 0;
	brant_flow outputs[2];

	trial_begin();
	brant_flow_broadcast(brant_flow_take(numbers(&next), 100000), outputs, 2);
	brant_sink_each(outputs[0], refuse_five, .context = &last);
	brant_sink_ignore(outputs[1]);
	trial_run();
	CHECK_EQUAL(trial.ended.error, -EDOM);
	CU_ASSERT(next < 100000);
}

static int page_of_letters(brant_stage *stage, void *state, void *result)
{
	char *bytes = brant_stage_item(stage, result, 0, KIB(4));

	(void)state;
	return bytes && memset(bytes, 'a', KIB(4)) ? 1 : -ENOBUFS;
}

EXAMPLE(a_stage_that_outgrows_the_budget_fails_and_gives_all_back)
{
	atomic_store(&brant_system_of(trial.ctx)->budget.limit_bytes, MIB(4));
	for (unsigned kind = 0; kind < 2; kind++) {
		brant_flow flow;

		trial_begin();
		flow = brant_source_generate(trial.graph, page_of_letters, .size = BRANT_ITEMS);
		brant_sink_ignore(kind ? brant_flow_grouped(flow, UINT32_MAX)
				       : brant_flow_lines(flow, UINT32_MAX));
		trial_run();
		CHECK_EQUAL(trial.ended.error, -ENOBUFS);
	}
}

#define CHECK_REFUSED(call, words)                                         \
	do {                                                               \
		trial_begin();                                             \
		flow = numbers(&next);                                     \
		call;                                                      \
		CU_ASSERT(brant_graph_run(trial.graph, NULL, &error) < 0); \
		CHECK_TEXT(error.text, words);                             \
	} while (0)

EXAMPLE(bad_options_are_refused_by_name)
{
	const char *const no_room = "the memory budget has no room for the stream";
	brant_flow flow, outputs[1];
	uint64_t next = 0;
	brant_error error;

	CHECK_REFUSED(brant_flow_map(flow, NULL), "map needs a callback");
	CHECK_REFUSED(brant_flow_map(flow, copy, .initial = &next), "map takes no .initial");
	CHECK_REFUSED(brant_flow_fold(flow, copy, .last = count_up), "fold takes no .last");
	CHECK_REFUSED(brant_flow_filter(flow, is_odd, .size = 4), "filter takes no .size");
	CHECK_REFUSED(brant_sink_each(flow, is_odd, .state = &next),
		      "each takes either a context, or a state with its size");
	CHECK_REFUSED(brant_flow_conflate(flow, copy, .size = 4),
		      "conflate needs .initial for a result of another size");
	CHECK_REFUSED(brant_source_generate(trial.graph, count_up),
		      "the elements of generate need a size of 1 to 65536 bytes, or BRANT_ITEMS");
	CHECK_REFUSED(brant_source_copy(trial.graph, NULL, 2, 1), "an array of 2 elements is NULL");
	CHECK_REFUSED(brant_source_copy(trial.graph, "", SIZE_MAX / 4, 8), no_room);
	CHECK_REFUSED(brant_sink_array(flow, NULL, 2, NULL), "an array for 2 elements is NULL");
	CHECK_REFUSED(brant_flow_grouped(flow, 0), "a group has 1 to 4294967295 elements, not 0");
	CHECK_REFUSED(brant_flow_buffer(flow, 0, 0),
		      "a buffer holds 1 to 4294967295 elements, not 0");
	CHECK_REFUSED(brant_flow_buffer(flow, UINT32_MAX, 0), no_room);
	CHECK_REFUSED(brant_flow_buffer(flow, 1, 9), "a buffer has no overflow strategy 9");
	CHECK_REFUSED(brant_flow_split(flow, &(brant_split_options){ .delimiter = "" }),
		      "split needs a delimiter of 1 to 64 bytes");
	CHECK_REFUSED(brant_flow_length_decode(flow, &(brant_length_options){ .length_bytes = 9 }),
		      "length_decode takes a length of 1 to 8 bytes, not 9");
	CHECK_REFUSED(brant_flow_merge(trial.graph, &flow, 0), "merge needs an input");
	CHECK_REFUSED(
		brant_flow_concat(trial.graph,
				  BRANT_FLOWS(flow, brant_source_array(trial.graph, "", 1, 1))),
		"inputs 0 and 1 of concat have elements of different sizes");
	CHECK_REFUSED(brant_flow_broadcast(flow, outputs, 0), "broadcast needs an output");
}

EXAMPLE(a_stream_without_a_graph_is_refused_at_its_run)
{
	brant_flow flow = brant_source_copy(NULL, "a\n", 2, 1);
	brant_flow outputs[2];

	flow = brant_flow_buffer(brant_flow_grouped(brant_flow_lines(flow, 0), 2), 2, 0);
	brant_flow_broadcast(brant_flow_conflate(flow, copy), outputs, 2);
	brant_sink_ignore(brant_flow_merge(NULL, outputs, 2));
	CHECK_EQUAL(brant_graph_run(NULL, NULL, NULL), -ENOBUFS);
}
