#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

#include <brant/testkit.h>
#include <brant/topics.h>

#include "actors/host.h"
#include "tests/support/rig.h"

#define SEEDS 40

struct padded {
	uint8_t small;
	uint64_t large;
	char text[];
};
BRANT_MESSAGE(padded, 0x7200, BRANT_TAIL(padded, text),
	      BRANT_FIELDS(BRANT_FIELD(padded, small), BRANT_FIELD(padded, large),
			   BRANT_TAIL_FIELD(padded, text)));

static brant_error error;
static brant_kit *kit;
static brant_ctx *ctx_of_test;
static brant_probe *probe;

#define MUST(call) ((call) == 0 ? suite_pass() : suite_fail(error.text, __FILE__, __LINE__))
#define FAILS(call, code, words)               \
	do {                                   \
		CHECK_EQUAL(call, code);       \
		CHECK_TEXT(error.text, words); \
	} while (0)

static void begin(brant_kit_options options)
{
	MUST(brant_kit_create(&options, &kit, &error));
	ctx_of_test = brant_kit_ctx(kit);
	REQUIRE(brant_probe_create(
			ctx_of_test,
			&(brant_probe_options){ .name = "probe", .steps_max = options.steps_max },
			&probe) == 0);
}

static void end(void)
{
	MUST(brant_kit_finish(kit, &error));
	brant_probe_destroy(probe);
}

static brant_ref spawn(const brant_actor_type *type, const char *name, const void *state)
{
	brant_spawn_options options = { .name = name, .state = state };
	brant_ref ref;

	REQUIRE(brant_spawn(ctx_of_test, type, &options, &ref) == 0);
	return ref;
}

static bool is_even(const brant_msg *msg, void *argument)
{
	(void)argument;
	return BRANT_AS(msg, number)->value % 2 == 0;
}

RIG_TEST(a_probe_works_in_any_system)
{
	brant_ref echo = rig_spawn(rig, &rig_echo, 1, NULL);

	REQUIRE(brant_probe_create(rig->ctx,
				   &(brant_probe_options){ .within_ns = BRANT_SECONDS(60) },
				   &probe) == 0);
	for (uint64_t value = 1; value <= 6; value += value == 1 ? 2 : 3)
		BRANT_PROBE_TELL(probe, echo, number, value);
	MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(number, 1), .sender = &echo));
	MUST(BRANT_EXPECT(probe, &error, .matches = is_even, .fishes = true));
	CHECK_EQUAL(BRANT_AS(brant_probe_last(probe), number)->value, 6);
	BRANT_PROBE_REPLY(probe, number, 8);
	MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(number, 8)));
	MUST(brant_expect_nothing(probe, BRANT_MS(2), &error));
	CHECK_EQUAL(BRANT_EXPECT(probe, NULL, .within_ns = BRANT_MS(1)), -ETIMEDOUT);

	CHECK_EQUAL(brant_probe_subscribe(probe, BRANT_ID(brant_dead_letter)), 0);
	brant_stop(rig->ctx, echo);
	MUST(brant_expect_terminated(probe, echo, &error));
	BRANT_PROBE_TELL(probe, echo, go, 0);
	MUST(brant_expect_dead_letter(probe, BRANT_ID(go), BRANT_REASON_STALE_REF, &error));
	brant_probe_destroy(probe);
}

TEST(a_failure_names_what_was_expected_what_came_and_the_seed)
{
	brant_ref echo;

	begin((brant_kit_options){ .workers = 2, .seed = 41 });
	echo = spawn(&rig_echo, "echo", NULL);
	for (uint64_t value = 1; value <= 6; value++)
		BRANT_PROBE_TELL(probe, echo, number, value);
	FAILS(BRANT_EXPECT(probe, &error, BRANT_BODY(number, 7)), -EBADMSG,
	      "expected number {\"value\":7}, but got number {\"value\":1} from /user/echo "
	      "(seed 41)");
	FAILS(BRANT_EXPECT(probe, &error, .type = BRANT_ID(go)), -EBADMSG,
	      "expected go, but got number {\"value\":2} from /user/echo (seed 41)");
	FAILS(BRANT_EXPECT(probe, &error, .sender = &BRANT_NOBODY), -EBADMSG,
	      "expected a message from nobody, but got number {\"value\":3} from /user/echo "
	      "(seed 41)");
	FAILS(brant_expect_nothing(probe, BRANT_MS(5), &error), -EBADMSG,
	      "expected no message for 5 ms, but got number {\"value\":4} from /user/echo "
	      "(seed 41)");
	FAILS(BRANT_EXPECT(probe, &error, .type = 0x9999, .fishes = true), -ETIMEDOUT,
	      "expected type 0x9999, but none came within 3 s; 2 other(s) did, the last being "
	      "number {\"value\":6} from /user/echo (seed 41)");
	FAILS(brant_expect_terminated(probe, echo, &error), -ETIMEDOUT,
	      "expected the end of /user/echo, but none came within 3 s (seed 41)");
	end();
}

TEST(a_dead_letter_is_told_apart_by_its_type_and_reason)
{
	begin((brant_kit_options){ 0 });
	CHECK_EQUAL(brant_expect_dead_letter(probe, 0, 0, &error), -EINVAL);
	brant_probe_subscribe(probe, BRANT_ID(brant_dead_letter));
	brant_probe_send(probe, &(brant_letter){ .path = "/user/none", BRANT_BODY(go) });
	FAILS(brant_expect_dead_letter(probe, BRANT_ID(go), BRANT_REASON_UNHANDLED, &error),
	      -EBADMSG,
	      "expected a dead letter of go for unhandled, but got a dead letter of go for "
	      "no_such_path (seed 0)");
	end();
}

TEST(an_end_that_was_watched_for_already_is_heard_once)
{
	brant_ref echo;

	begin((brant_kit_options){ 0 });
	echo = spawn(&rig_echo, NULL, NULL);
	CHECK_EQUAL(brant_probe_watch(probe, echo), 0);
	brant_stop(ctx_of_test, echo);
	MUST(brant_kit_settle(kit, &error));
	MUST(brant_expect_terminated(probe, echo, &error));
	MUST(brant_expect_nothing(probe, BRANT_SECONDS(1), &error));
	end();
}

TEST(payloads_are_compared_without_their_padding_and_with_a_tail_that_is_given)
{
	static char text[100000];
	struct padded head;

	begin((brant_kit_options){ 0 });
	memset(text, 'x', sizeof(text));
	memset(&head, 0xff, sizeof(head));
	head.small = 1;
	head.large = 2;
	for (unsigned i = 0; i < 4; i++)
		brant_probe_send(probe, &(brant_letter){ .to = brant_probe_ref(probe),
							 .type = BRANT_ID(padded),
							 .data = &head,
							 .size = sizeof(head),
							 .tail = text,
							 .tail_size = sizeof(text) });
	MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(padded, 1, 2)));
	MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(padded, 1, 2), .tail = text,
			  .tail_size = sizeof(text)));
	CHECK_EQUAL(BRANT_EXPECT(probe, &error, BRANT_BODY(padded, 1, 3)), -EBADMSG);
	text[sizeof(text) - 1] = 'y';
	CHECK_EQUAL(BRANT_EXPECT(probe, &error, .tail = text, .tail_size = sizeof(text)), -EBADMSG);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, "from /user/probe (seed 0)"));
	end();
}

RECEIVE(reply_in_an_hour)
{
	brant_log(ctx, BRANT_DEBUG, "asked\nat %u s",
		  (unsigned)(brant_now(ctx) / BRANT_SECONDS(1)));
	brant_schedule(ctx, &(brant_letter){ .to = msg->sender,
					     BRANT_BODY(go),
					     .delay_ns = BRANT_SECONDS(3600) });
}

static const brant_actor_type sleeper = { .name = "sleeper", .receive = reply_in_an_hour };

TEST(time_passes_only_on_request_and_a_deadline_includes_its_end)
{
	brant_ref ref;
	uint64_t began_ns;

	begin((brant_kit_options){ 0 });
	began_ns = brant_now(ctx_of_test);
	ref = spawn(&sleeper, NULL, NULL);
	BRANT_PROBE_TELL(probe, ref, go, 0);
	MUST(brant_kit_settle(kit, &error));
	CHECK_EQUAL(brant_now(ctx_of_test), began_ns);
	MUST(brant_kit_advance(kit, BRANT_SECONDS(3599), &error));
	MUST(brant_expect_nothing(probe, BRANT_SECONDS(1) - 1, &error));
	MUST(BRANT_EXPECT(probe, &error, BRANT_BODY(go), .within_ns = 1));
	CHECK_EQUAL(brant_now(ctx_of_test) - began_ns, BRANT_SECONDS(3600));
	end();
}

static unsigned copies_heard;

static int reader_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_topic_subscribe(ctx,
				     &(brant_subscription){ .topic = "news", .is_quiet = true });
}

static void reader_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)ctx, (void)state;
	copies_heard += msg->type == BRANT_ID(number);
}

TEST(settling_reaches_every_subscriber_of_a_topic_and_takes_no_time)
{
	static const brant_actor_type reader = { .name = "reader",
						 .pre_start = reader_start,
						 .receive = reader_receive };
	uint64_t began_ns;

	begin((brant_kit_options){ 0 });
	for (unsigned i = 0; i < 1000; i++)
		spawn(&reader, NULL, NULL);
	MUST(brant_kit_settle(kit, &error));
	began_ns = brant_now(ctx_of_test);
	REQUIRE(brant_topic_publish(ctx_of_test, "news",
				    &(brant_letter){ BRANT_BODY(number, 1) }) == 0);
	MUST(brant_kit_settle(kit, &error));
	CHECK_EQUAL(copies_heard, 1000);
	CHECK_EQUAL(brant_now(ctx_of_test), began_ns);
	end();
}

TEST(the_log_is_captured_and_expected_in_order)
{
	begin((brant_kit_options){ .seed = 3 });
	CHECK_TEXT(brant_kit_log(kit), "");
	BRANT_PROBE_TELL(probe, spawn(&sleeper, "sleeper", NULL), go, 0);
	FAILS(brant_kit_expect_log(kit, "woke", &error), -ENOMSG,
	      "expected a log line with \"woke\", but none has it; the last is "
	      "\"debug   kit /user/sleeper: asked\\nat 1 s\" (seed 3)");
	MUST(brant_kit_expect_log(kit, "asked", &error));
	FAILS(brant_kit_expect_log(kit, "asked", &error), -ENOMSG,
	      "expected a log line with \"asked\", but there are no new lines (seed 3)");
	end();
}

TEST(a_livelock_is_a_failure_and_the_kit_still_ends)
{
	brant_ref echo;

	begin((brant_kit_options){ .workers = 2, .seed = 5, .steps_max = 500 });
	echo = spawn(&rig_echo, NULL, NULL);
	brant_send(ctx_of_test, &(brant_letter){ .to = spawn(&rig_echo, NULL, NULL),
						 .sender = &echo,
						 BRANT_BODY(go) });
	FAILS(brant_kit_settle(kit, &error), -ELOOP,
	      "expected the system to come to rest, but the actors were still busy after 500 steps "
	      "in which no time passed: that is a livelock, or else raise steps_max (seed 5)");
	CHECK_EQUAL(BRANT_EXPECT(probe, &error, BRANT_BODY(go)), -ELOOP);
	CHECK_EQUAL(brant_expect_nothing(probe, 1, &error), -ELOOP);
	end();
}

TEST(the_end_notices_a_message_that_the_ledger_has_lost)
{
	begin((brant_kit_options){ 0 });
	counter_add(&host_of(ctx_of_test)->tally.sent, 1);
	FAILS(brant_kit_finish(kit, &error), -EPROTO,
	      "expected every actor to stop and the ledger to balance, but 0 actor(s) are left, "
	      "and "
	      "of 1 message(s) sent, 0 were handled, 0 are dead letters and 0 are in flight "
	      "(seed 0)");
	brant_probe_destroy(probe);
}

static void *use_from_another_thread(void *results)
{
	int *rc = results;

	rc[0] = brant_kit_settle(kit, NULL);
	rc[1] = BRANT_EXPECT(probe, NULL, BRANT_BODY(go));
	rc[2] = brant_probe_subscribe(probe, BRANT_ID(go));
	rc[3] = brant_kit_finish(kit, NULL);
	return NULL;
}

TEST(misuse_is_refused)
{
	static const char *const dispatchers[] = { "bulk", NULL };
	pthread_t thread;
	int results[4];

	CHECK_EQUAL(brant_kit_create(&(brant_kit_options){ .workers = 65 }, &kit, &error), -EINVAL);
	CHECK_EQUAL(brant_kit_finish(kit, NULL), 0);
	begin((brant_kit_options){ .dispatchers = dispatchers });
	for (unsigned i = 0; i < 2; i++)
		CHECK_EQUAL(brant_spawn(ctx_of_test, &rig_echo,
					&(brant_spawn_options){ .dispatcher = i ? "odd" : "bulk" },
					NULL),
			    i ? -ENODEV : 0);
	REQUIRE(pthread_create(&thread, NULL, use_from_another_thread, results) == 0);
	pthread_join(thread, NULL);
	for (unsigned i = 0; i < 4; i++)
		CHECK_EQUAL(results[i], -EPERM);
	brant_stop(ctx_of_test, brant_probe_ref(probe));
	CHECK_EQUAL(BRANT_EXPECT(probe, &error, BRANT_BODY(go)), -ESRCH);
	CHECK_EQUAL(BRANT_PROBE_REPLY(probe, go, 0), -ESRCH);
	end();
}

RECEIVE(chatter)
{
	uint64_t left = BRANT_AS(msg, number)->value;

	brant_log(ctx, BRANT_INFO, "%u left", (unsigned)left);
	if (left)
		BRANT_TELL(ctx, brant_self(ctx), number, left - 1);
	else
		brant_log(ctx, BRANT_DEBUG, "%llx %llx", (unsigned long long)brant_random(ctx),
			  (unsigned long long)brant_self(ctx).place);
}

/* Ownership: the caller's. */
static char *story_of(uint64_t seed, brant_log_level level)
{
	static const brant_actor_type talker = { .name = "talker", .receive = chatter };
	char *story;

	begin((brant_kit_options){ .workers = 3, .seed = seed, .log_level = level });
	for (char name[] = "a"; name[0] <= 'c'; name[0]++)
		BRANT_PROBE_TELL(probe, spawn(&talker, name, NULL), number, 30);
	MUST(brant_kit_settle(kit, &error));
	story = strdup(brant_kit_log(kit));
	end();
	return story;
}

TEST(a_seed_replays_exactly_with_its_refs_and_random_numbers)
{
	for (uint64_t seed = 0; seed < 10; seed++) {
		char *first = story_of(seed, BRANT_DEBUG);
		char *second = story_of(seed, BRANT_DEBUG);

		CU_ASSERT_PTR_NOT_NULL(strstr(first, "/user/c: 0 left"));
		CHECK_TEXT(second, first);
		free(first);
		free(second);
	}
}

TEST(different_seeds_interleave_differently)
{
	char *stories[10];

	for (unsigned i = 0; i < 10; i++) {
		stories[i] = story_of(i + 1, BRANT_INFO);
		for (unsigned earlier = 0; earlier < i; earlier++) {
			CHECK_EQUAL(strlen(stories[i]), strlen(stories[earlier]));
			CU_ASSERT_STRING_NOT_EQUAL(stories[i], stories[earlier]);
		}
	}
	for (unsigned i = 0; i < 10; i++)
		free(stories[i]);
}

RECEIVE(store_receive)
{
	uint64_t *stored = state;

	if (msg->type == BRANT_ID(number))
		*stored = BRANT_AS(msg, number)->value;
	else
		BRANT_REPLY(ctx, number, *stored);
}

RECEIVE(relay_receive)
{
	brant_forward(ctx, *(const brant_ref *)state);
}

/* The planted bug: a write and the read after it take different ways, so neither need be first. */
static int write_then_read(uint64_t seed)
{
	static const brant_actor_type store = { .state_size = 8, .receive = store_receive };
	static const brant_actor_type relay = { .state_size = sizeof(brant_ref),
						.receive = relay_receive };
	brant_ref shared, writer, reader;
	int rc;

	begin((brant_kit_options){ .workers = 3, .seed = seed });
	shared = spawn(&store, "store", NULL);
	reader = spawn(&relay, NULL, &shared);
	writer = spawn(&relay, NULL, &shared);
	BRANT_PROBE_TELL(probe, writer, number, 1);
	BRANT_PROBE_TELL(probe, reader, go, 0);
	rc = BRANT_EXPECT(probe, &error, BRANT_BODY(number, 1));
	end();
	return rc;
}

TEST(seeds_find_a_planted_ordering_bug_and_find_it_again)
{
	unsigned failures = 0;

	CHECK_EQUAL(write_then_read(0), 0);
	for (uint64_t seed = 1; seed <= SEEDS; seed++) {
		int rc = write_then_read(seed);

		CHECK_EQUAL(write_then_read(seed), rc);
		failures += rc == -EBADMSG;
	}
	CU_ASSERT(failures > 0 && failures < SEEDS);
}
