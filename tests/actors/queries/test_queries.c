/* Queries under the test kit. The tests put records straight into its store. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/persistence.h>
#include <brant/query.h>
#include <brant/testkit.h>

#include "actors/persistence/desk.h"
#include "actors/persistence/record.h"
#include "tests/support/budget.h"
#include "tests/support/sizes.h"
#include "tests/support/suite.h"

#define ALL BRANT_NO_LIMIT
#define ID(text) ((brant_bytes){ text, sizeof(text) - 1 })
#define OK(call) CHECK_TEXT((call) == 0 ? "" : error.text[0] ? error.text : #call, "")

struct number {
	uint64_t value;
	char padding[];
};
BRANT_MESSAGE(number, 0x7300, BRANT_TAIL(number, padding));

struct errand {
	void (*run)(brant_ctx *ctx);
};
BRANT_MESSAGE(errand, 0x7301);

struct sum {
	uint64_t total;
	brant_offset offset;
};
BRANT_MESSAGE(sum, 0x7302);

static brant_error error;
static brant_kit *kit;
static brant_ctx *outside;
static brant_ref reader;

/* What the reader is to ask for, and what it has had. */
static struct {
	const char *id;
	uint64_t from, to, max;
	brant_query_options options;
	brant_offset after;
	void (*on_event)(brant_ctx *ctx);
	int rc;
	char story[256];
	uint64_t count;
	brant_recorded last;
	uint64_t tag;
	uint64_t highest, deleted;
} query;

static void note(const char *text)
{
	size_t used = strlen(query.story);

	snprintf(query.story + used, sizeof(query.story) - used, "%s%s", used ? " " : "", text);
}

static void reader_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_query_ended *ended = BRANT_AS(msg, brant_query_ended);
	const brant_recorded *recorded = brant_query_event(ctx);
	const struct number *number = BRANT_AS(msg, number);
	char text[64];

	(void)state;
	CHECK_EQUAL(recorded != NULL, number != NULL);
	query.tag = brant_tag(ctx);
	if (ended) {
		note(ended->error ? strerrorname_np((int)-ended->error) : "end");
		if (ended->error)
			note(ended->text);
		query.highest = ended->last;
		query.deleted = ended->deleted;
	} else if (number && recorded) {
		CHECK_EQUAL(number->value, recorded->sequence);
		snprintf(text, sizeof(text), "%.*s%u", (int)recorded->id.size,
			 (const char *)recorded->id.data, (unsigned)recorded->sequence);
		note(text);
		query.count++;
		query.last = *recorded;
		if (query.on_event)
			query.on_event(ctx);
	} else {
		BRANT_AS(msg, errand)->run(ctx);
	}
}

static const struct store *store(void)
{
	return &brant_system_of(outside)->journal->store;
}

static void begin(uint64_t seed)
{
	static const brant_actor_type type = { .name = "reader", .receive = reader_receive };

	REQUIRE(brant_kit_create(&(brant_kit_options){ .workers = 2, .seed = seed }, &kit, NULL) ==
		0);
	outside = brant_kit_ctx(kit);
	memset(&query, 0, sizeof(query));
	REQUIRE(journal_open(brant_system_of(outside), NULL) == 0);
	REQUIRE(brant_spawn(outside, &type, NULL, &reader) == 0);
}

static void finish(void)
{
	OK(brant_kit_finish(kit, &error));
}

static void pass(uint64_t duration_ns)
{
	OK(brant_kit_advance(kit, duration_ns, &error));
}

/* Its payload is its sequence number, and its tag is "t". Give a checksum to spoil it. */
static void put(const char *id, struct record head)
{
	brant_history history = { .id = { id, strlen(id) } };
	uint64_t spoilage = head.checksum, sequence;
	struct record *record;

	OK(store()->backend->claim(store()->self, &history, 1, &error));
	sequence = history.last + 1;
	head.kind = head.kind ?: RECORD_EVENT;
	head.type = head.type ?: BRANT_ID(number);
	head.size += sizeof(sequence);
	head.tags_size = sizeof("t");
	record = calloc(1, record_bytes(&head));
	REQUIRE(record);
	*record = head;
	memcpy(record->payload, &sequence, sizeof(sequence));
	record->payload[head.size] = 't';
	record_seal(record, history.id, sequence);
	record->checksum ^= spoilage;
	OK(store()->backend->append(
		store()->self,
		&(brant_append){
			history.id, history.epoch, sequence,
			&(brant_entry){ { record, record_bytes(record) }, record_tags(record) }, 1,
			0 },
		1, &error));
	atomic_fetch_add(&brant_system_of(outside)->journal->counters[JOURNAL_WRITES], 1);
	free(record);
}

static void put_events(const char *id, unsigned count)
{
	while (count--)
		put(id, (struct record){ 0 });
}

static const char *have_reader(void (*run)(brant_ctx *ctx))
{
	query.story[0] = '\0';
	OK(BRANT_TELL(outside, reader, errand, run));
	pass(BRANT_MS(100));
	return query.story;
}

static void start_replay(brant_ctx *ctx)
{
	query.rc = brant_query_replay(ctx, (brant_bytes){ query.id, strlen(query.id) }, query.from,
				      query.to, query.max, &query.options);
}

static const char *replay(const char *id, uint64_t from, uint64_t to, uint64_t max)
{
	query.id = id;
	query.from = from;
	query.to = to;
	query.max = max;
	return have_reader(start_replay);
}

static void start_feed(brant_ctx *ctx)
{
	query.rc = brant_query_feed(ctx, "t", &query.after, &query.options);
}

TEST(a_replay_keeps_to_its_bounds)
{
	begin(0);
	put_events("a", 5);
	put_events("ab", 1);
	CHECK_TEXT(replay("a", 3, ALL, ALL), "a3 a4 a5 end");
	CHECK_TEXT(replay("a", 1, 3, ALL), "a1 a2 a3 end");
	CHECK_TEXT(replay("a", 1, ALL, 3), "a1 a2 a3 end");
	CHECK_TEXT(replay("a", 2, 5, 2), "a2 a3 end");
	CHECK_TEXT(replay("a", 2, 2, ALL), "a2 end");
	CHECK_TEXT(replay("a", 1, ALL, 0), "end");
	CHECK_TEXT(replay("a", 3, 2, ALL), "end");
	CHECK_TEXT(replay("a", ALL, ALL, ALL), "end");
	CHECK_EQUAL(query.highest, 5);
	CHECK_TEXT(replay("aa", 0, ALL, ALL), "end");
	CHECK_EQUAL(query.highest, 0);
	finish();
}

TEST(a_replay_says_that_events_were_deleted)
{
	begin(0);
	put_events("a", 5);
	OK(store()->backend->trim(store()->self, ID("a"), 3, &error));
	CHECK_TEXT(replay("a", 1, ALL, ALL), "ENODATA the events of 'a' up to 3 have been deleted");
	CHECK_TEXT(replay("a", query.deleted + 1, ALL, ALL), "a4 a5 end");
	OK(store()->backend->trim(store()->self, ID("a"), ALL, &error));
	CHECK_TEXT(replay("a", 5, ALL, ALL), "ENODATA the events of 'a' up to 5 have been deleted");
	CHECK_EQUAL(query.highest, 5);
	finish();
}

static void delete_all(brant_ctx *ctx)
{
	(void)ctx;
	OK(store()->backend->trim(store()->self, ID("a"), ALL, &error));
}

TEST(a_deletion_that_overtakes_a_replay_ends_it)
{
	begin(0);
	put_events("a", 3000);
	query.on_event = delete_all;
	replay("a", 1, ALL, ALL);
	REQUIRE(query.count && query.count < 3000);
	CHECK_EQUAL(query.deleted, 3000);
	finish();
}

TEST(only_events_come_and_each_with_its_origin)
{
	begin(0);
	put_events("a", 1);
	put("a", (struct record){ .kind = RECORD_SEEN });
	put("a", (struct record){ .version = 7, .time_ns = 99, .size = MIB(3) });
	query.options.name = 42;
	CHECK_TEXT(replay("a", 1, ALL, 2), "a1 a3 end");
	CHECK_EQUAL(query.last.version, 7);
	CHECK_EQUAL(query.last.time_ns, 99);
	CHECK_EQUAL(query.tag, 42);
	finish();
}

TEST(a_damaged_event_ends_a_query_after_those_before_it)
{
	begin(0);
	put_events("a", 2);
	put("a", (struct record){ .checksum = 1 });
	put_events("a", 1);
	put("b", (struct record){ .type = BRANT_ID(brant_identify) });
	CHECK_TEXT(replay("a", 1, ALL, ALL), "a1 a2 EBADMSG event 3 of 'a' is damaged");
	CHECK_TEXT(replay("b", 1, ALL, ALL),
		   "EBADMSG event 1 of 'b' has the type of a control message");
	query.options.is_live = true;
	CHECK_TEXT(have_reader(start_feed), "a1 a2 EBADMSG event 3 of 'a' is damaged");
	finish();
}

TEST(a_feed_goes_on_from_an_offset_of_its_own_store)
{
	begin(0);
	put_events("b", 1);
	put_events("a", 2);
	CHECK_TEXT(have_reader(start_feed), "b1 a1 a2 end");
	query.after = query.last.offset;
	CHECK_TEXT(have_reader(start_feed), "end");
	put_events("b", 1);
	CHECK_TEXT(have_reader(start_feed), "b2 end");
	query.after.bytes[9] ^= 1;
	CHECK_TEXT(have_reader(start_feed), "ERANGE that offset is another journal's");
	finish();
}

TEST(a_live_query_is_prompt_and_outlasts_an_outage)
{
	begin(0);
	query.options.is_live = true;
	CHECK_TEXT(have_reader(start_feed), "");
	pass(BRANT_MS(60500));
	put_events("a", 1);
	pass(BRANT_MS(55));
	CHECK_TEXT(query.story, "a1");
	put_events("a", 1);
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_UNREACHABLE));
	pass(BRANT_SECONDS(30));
	OK(brant_kit_expect_log(kit, "a query waits for the journal", &error));
	CHECK_TEXT(query.story, "a1");
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_WORKS));
	pass(BRANT_MS(400));
	CHECK_TEXT(query.story, "a1 a2");

	CHECK_TEXT(replay("a", 2, 3, ALL), "a2");
	put_events("a", 2);
	pass(BRANT_MS(100));
	CHECK_TEXT(query.story, "a2 a3 end");
	finish();
}

TEST(a_query_that_is_not_live_fails_in_an_outage)
{
	begin(0);
	OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_UNREACHABLE));
	have_reader(start_feed);
	pass(BRANT_SECONDS(4));
	REQUIRE(strstr(query.story, "ENOTCONN "));
	finish();
}

static void request_two(brant_ctx *ctx)
{
	query.rc = brant_query_request(ctx, 0, 2);
}

static void request_all(brant_ctx *ctx)
{
	query.rc = brant_query_request(ctx, 0, ALL);
}

TEST(a_reader_that_asks_for_little_holds_little)
{
	size_t before;

	begin(0);
	for (unsigned i = 0; i < 4000; i++)
		put("a", (struct record){ .size = KIB(4) });
	query.options.is_on_demand = true;
	before = used_bytes(brant_system_of(outside));
	CHECK_TEXT(have_reader(start_feed), "");
	CHECK_TEXT(have_reader(request_two), "a1 a2");
	CHECK_TEXT(have_reader(request_two), "a3 a4");
	REQUIRE(used_bytes(brant_system_of(outside)) < before + MIB(2));
	have_reader(request_all);
	CHECK_EQUAL(query.count, 4000);
	have_reader(request_two);
	CHECK_EQUAL(query.rc, -ENOENT);
	finish();
}

static void cancel(brant_ctx *ctx)
{
	query.rc = brant_query_cancel(ctx, 0);
}

static void stop(brant_ctx *ctx)
{
	brant_stop(ctx, brant_self(ctx));
}

static void fail(brant_ctx *ctx)
{
	brant_fail(ctx, -EIO, "on purpose");
}

static void replace(brant_ctx *ctx)
{
	query.on_event = NULL;
	query.rc = brant_query_replay(ctx, ID("a"), 5, ALL, ALL, NULL);
}

TEST(nothing_comes_once_a_query_has_been_ended)
{
	void (*const endings[])(brant_ctx *) = { cancel, stop, fail, replace };

	for (size_t i = 0; i < ARRAY_COUNT(endings); i++) {
		begin(i);
		put_events("a", 5);
		query.options.is_live = true;
		query.on_event = endings[i];
		CHECK_TEXT(have_reader(start_feed), endings[i] == replace ? "a1 a5 end" : "a1");
		CHECK_EQUAL(query.rc, 0);
		put_events("a", 1);
		pass(BRANT_SECONDS(2));
		CHECK_EQUAL(query.count, endings[i] == replace ? 2 : 1);
		finish();
	}
}

static void misuse(brant_ctx *ctx)
{
	char text[BRANT_JOURNAL_ID_MAX + 2] = "";

	memset(text, 'x', sizeof(text) - 1);
	CHECK_EQUAL(brant_query_replay(ctx, ID(text), 1, ALL, ALL, NULL), -EINVAL);
	CHECK_EQUAL(brant_query_replay(ctx, ID(""), 1, ALL, ALL, NULL), -EINVAL);
	CHECK_EQUAL(brant_query_feed(ctx, text, NULL, NULL), -EINVAL);
	CHECK_EQUAL(brant_query_feed(ctx, NULL, NULL, NULL), -EINVAL);
	CHECK_EQUAL(brant_query_feed(ctx, "t", NULL,
				     &(brant_query_options){ .name = BRANT_FIRST_RESERVED_TAG }),
		    -EINVAL);
	CHECK_EQUAL(brant_query_cancel(ctx, 3), -ENOENT);
	note("done");
}

TEST(misuse_is_refused)
{
	begin(0);
	CHECK_TEXT(have_reader(misuse), "done");
	CHECK_EQUAL(brant_query_feed(outside, "t", NULL, NULL), -EPERM);
	CHECK_EQUAL(brant_query_cancel(outside, 0), -EPERM);
	REQUIRE(!brant_query_event(outside));
	finish();
}

static struct sum latest;

static void sum_recovered(brant_ctx *ctx, const void *state)
{
	CHECK_EQUAL(brant_query_feed(ctx, "t", &((const struct sum *)state)->offset,
				     &(brant_query_options){ .is_live = true }),
		    0);
}

static void sum_decide(brant_ctx *ctx, const void *state, const brant_msg *msg)
{
	const struct number *number = BRANT_AS(msg, number);

	if (!number) {
		if (BRANT_AS(msg, errand))
			BRANT_PERSIST(ctx, errand, NULL);
		else
			reader_receive(ctx, NULL, msg);
		return;
	}
	BRANT_PERSIST(ctx, sum, ((const struct sum *)state)->total + number->value,
		      brant_query_event(ctx)->offset);
	if (number->value == query.to)
		brant_persist(ctx, &(brant_event){ 0 });
}

static int sum_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	if (BRANT_AS(event, sum))
		latest = *(struct sum *)state = *BRANT_AS(event, sum);
	return 0;
}

BRANT_PERSISTENT(sum, sum_decide, sum_apply, .recovered = sum_recovered, .snapshot_every = 700);

static brant_ref start_sum(void)
{
	brant_ref ref;

	OK(brant_spawn(outside, &sum.actor, &(brant_spawn_options){ .name = "sum" }, &ref));
	return ref;
}

TEST(a_projection_counts_each_event_once_across_failures)
{
	static const brant_journal_fault faults[] = { BRANT_JOURNAL_LOSES_WRITES,
						      BRANT_JOURNAL_LOSES_ANSWERS,
						      BRANT_JOURNAL_UNREACHABLE };

	for (uint64_t seed = 1; seed <= BY_BUILD(8, 8, 2); seed++) {
		begin(seed);
		for (unsigned round = 0; round < 6; round++) {
			brant_ref projection = start_sum();

			put_events("a", 1500);
			for (unsigned steps = 0; steps < 2 * seed + round; steps++) {
				BRANT_TELL(outside, projection, errand, NULL);
				brant_poll(outside, BRANT_US(100));
			}
			OK(brant_kit_fail_journal(kit, faults[round % ARRAY_COUNT(faults)]));
			pass(BRANT_MS(500));
			OK(brant_kit_fail_journal(kit, BRANT_JOURNAL_WORKS));
			pass(round % 2 ? BRANT_SECONDS(20) : BRANT_MS(1));
			brant_stop(outside, projection);
			pass(BRANT_SECONDS(1));
		}
		CHECK_EQUAL(latest.total, 9000 * 9001 / 2);
		CHECK_TEXT(query.story, "");
		finish();
	}
}

TEST(a_projection_does_not_pass_an_event_that_it_rejected)
{
	begin(0);
	put_events("a", 5);
	query.to = 3;
	start_sum();
	pass(BRANT_SECONDS(1));
	CHECK_TEXT(query.story, "ECANCELED event 3 of 'a' was rejected by the actor that reads it");
	CHECK_EQUAL(latest.total, 1 + 2);
	finish();
}
