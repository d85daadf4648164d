/* The record in memory: folding, floods, several threads, and a simulated node. */
#include <pthread.h>

#include <brant/sim.h>

#include "actors/diagnosis/recorder.h"
#include "mgmt/sim/state.h"
#include "tests/support/suite.h"

#define THREADS 3
#define NOTES_PER_THREAD 20000

static struct simulated_clock clock_of_test;

static void note(struct recorder *recorder, struct occurrence occurrence)
{
	struct incident incident = { .target_ref.cell = occurrence.subject,
				     .sender_ref.cell = occurrence.subject };

	if (!recorder_fold(recorder, &occurrence))
		recorder_add(recorder, &occurrence, &incident);
}

static void note_letter(struct recorder *recorder, brant_reason reason, uint64_t subject)
{
	note(recorder, (struct occurrence){ .kind = INCIDENT_DEAD_LETTER,
					    .reason = reason,
					    .subject = subject,
					    .now_ns = clock_of_test.now_ns });
}

struct sum {
	unsigned entries;
	uint64_t count;
	struct incident last;
};

/* Of one reason, and unless @p subject is 0, of that one. */
static struct sum sum_of(struct recorder *recorder, enum recorder_part part, brant_reason reason,
			 uint64_t subject)
{
	struct recorder_cursor cursor = { .part = part };
	struct incident incident;
	struct sum sum = { 0 };

	while (recorder_next(recorder, &cursor, &incident))
		if (incident.reason == reason && (!subject || incident.target_ref.cell == subject))
			sum = (struct sum){ sum.entries + 1, sum.count + incident.count, incident };
	return sum;
}

static struct recorder *open_recorder(void)
{
	struct recorder *recorder = recorder_create(&clock_of_test, 1);

	REQUIRE(recorder);
	clock_of_test.now_ns = BRANT_SECONDS(100);
	return recorder;
}

TEST(repeats_are_one_entry_until_they_pause)
{
	struct recorder *recorder = open_recorder();
	struct sum sum;

	for (unsigned i = 0; i < 1000; i++, clock_of_test.now_ns += BRANT_SECONDS(1))
		note_letter(recorder, BRANT_REASON_STALE_REF, 7);
	sum = sum_of(recorder, RECORDER_CHANGES, BRANT_REASON_STALE_REF, 7);
	CHECK_EQUAL(sum.entries, 1);
	CHECK_EQUAL(sum.count, 1000);
	CHECK_EQUAL(sum.last.last_ns - sum.last.first_ns, BRANT_SECONDS(999));
	CHECK_EQUAL(sum_of(recorder, RECORDER_CHANGES, BRANT_REASON_STALE_REF, 7).entries, 0);
	clock_of_test.now_ns += RECORDER_FOLD_GAP_NS;
	note_letter(recorder, BRANT_REASON_STALE_REF, 7);
	CHECK_EQUAL(sum_of(recorder, RECORDER_INCIDENTS, BRANT_REASON_STALE_REF, 7).entries, 2);
	recorder_destroy(recorder);
}

TEST(an_hour_of_ever_new_targets_pushes_out_no_other_reason_and_no_busy_entry)
{
	struct recorder *recorder = open_recorder();
	uint64_t subject = 100;

	note_letter(recorder, BRANT_REASON_UNKNOWN_TYPE, 1);
	for (unsigned i = 0; i < 36000; i++, clock_of_test.now_ns += BRANT_MS(100)) {
		note_letter(recorder, BRANT_REASON_STALE_REF, 2);
		note_letter(recorder, BRANT_REASON_STALE_REF, subject++);
	}
	CHECK_EQUAL(sum_of(recorder, RECORDER_INCIDENTS, BRANT_REASON_UNKNOWN_TYPE, 1).count, 1);
	CHECK_EQUAL(sum_of(recorder, RECORDER_INCIDENTS, BRANT_REASON_STALE_REF, 2).count, 36000);
	CHECK_EQUAL(sum_of(recorder, RECORDER_INCIDENTS, BRANT_REASON_STALE_REF, 0).entries, 64);
	recorder_destroy(recorder);
}

TEST(a_burst_of_targets_is_counted_in_full)
{
	struct recorder *recorder = open_recorder();
	struct sum sum;

	for (unsigned i = 1; i <= 10000; i++)
		note_letter(recorder, BRANT_REASON_STALE_REF, i);
	sum = sum_of(recorder, RECORDER_INCIDENTS, BRANT_REASON_STALE_REF, 0);
	CHECK_EQUAL(sum.count, 10000);
	CHECK_EQUAL(sum.last.flags, INCIDENT_IS_MIXED);
	recorder_destroy(recorder);
}

struct writer {
	pthread_t thread;
	struct recorder *recorder;
	uint16_t worker;
};

/* Its own time runs fast, so that the ring is lapped all the while. */
static void *write_notes(void *argument)
{
	struct writer *writer = argument;

	for (uint64_t i = 1; i <= NOTES_PER_THREAD; i++)
		note(writer->recorder,
		     (struct occurrence){ .kind = INCIDENT_FAILURE,
					  .worker = writer->worker,
					  .subject = i << 16 | writer->worker,
					  .now_ns = BRANT_SECONDS(1000 + 4 * i) });
	return NULL;
}

TEST(a_reader_sees_only_whole_entries)
{
	struct recorder *recorder = open_recorder();
	struct writer writers[THREADS];
	unsigned seen = 0, torn = 0;

	for (unsigned i = 0; i < THREADS; i++) {
		writers[i] = (struct writer){ .recorder = recorder, .worker = i };
		REQUIRE(pthread_create(&writers[i].thread, NULL, write_notes, &writers[i]) == 0);
	}
	while (seen < NOTES_PER_THREAD) {
		struct recorder_cursor cursor = { .part = RECORDER_INCIDENTS };

		for (struct incident at; recorder_next(recorder, &cursor, &at); seen++)
			torn += at.target_ref.cell != at.sender_ref.cell ||
				(uint16_t)at.target_ref.cell != at.worker;
	}
	for (unsigned i = 0; i < THREADS; i++)
		pthread_join(writers[i].thread, NULL);
	CHECK_EQUAL(torn, 0);
	recorder_destroy(recorder);
}

TEST(a_long_text_is_cut_at_a_whole_character)
{
	char field[8];

	INCIDENT_SET(field, "abcdefg");
	CHECK_TEXT(field, "abcdefg");
	INCIDENT_SET(field, "abc\xc3\xa9xyz");
	CHECK_TEXT(field, "abc...");
}

TEST(a_simulated_node_records_by_its_own_clock_and_has_no_file)
{
	brant_config *config = brant_config_create();
	brant_sim_node *node;
	brant_sim *sim;
	uint64_t sent_ns;
	struct sum sum;

	REQUIRE(brant_config_set(config, "data_dir", "disk", NULL) == 0);
	REQUIRE(brant_sim_create(&(brant_sim_options){ .seed = 1 }, &sim, NULL) == 0);
	REQUIRE(brant_sim_add(sim, &(brant_sim_plan){ .config = config }, &node, NULL) == 0);
	CHECK_EQUAL(brant_sim_run(sim, BRANT_SECONDS(60), NULL), 0);
	sent_ns = brant_sim_now(sim);
	brant_send(brant_sim_ctx(node), &(brant_letter){ .path = "/user/x", .type = BRANT_JSON });
	sum = sum_of(node->node->record.recorder, RECORDER_INCIDENTS, BRANT_REASON_NO_SUCH_PATH, 0);
	CHECK_TEXT(sum.last.target, "/user/x");
	CHECK_EQUAL(sum.last.first_ns, sent_ns);
	CU_ASSERT_PTR_NULL(node->node->record.scribe);
	CHECK_EQUAL(brant_sim_finish(sim, NULL), 0);
	brant_config_destroy(config);
}
