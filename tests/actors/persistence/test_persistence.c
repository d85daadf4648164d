/* Persistent actors under the test kit, on a journal in memory. */
#include <errno.h>

#include <brant/delivery.h>
#include <brant/testkit.h>

#include "actors/persistence/journal.h"
#include "tests/support/suite.h"

struct add {
	int64_t amount; /* 0 only reads. */
};
BRANT_MESSAGE(add, 0x7200);

struct added {
	int64_t amount;
};
BRANT_MESSAGE(added, 0x7201);

struct total {
	int64_t value;
};
BRANT_MESSAGE(total, 0x7202);

struct tally {
	int64_t total;
};

static brant_error error;
static brant_kit *kit;
static brant_ctx *ctx;
static brant_probe *probe;
static unsigned applied;

#define OK(call) CHECK_TEXT((call) == 0 ? "" : error.text[0] ? error.text : #call, "")

static void tally_report(brant_ctx *own, const void *state, const brant_msg *command)
{
	(void)command;
	BRANT_REPLY(own, total, ((const struct tally *)state)->total);
}

static void tally_decide(brant_ctx *own, const void *state, const brant_msg *command)
{
	const struct add *add = BRANT_AS(command, add);

	(void)state;
	if (add->amount)
		BRANT_PERSIST(own, added, add->amount);
	brant_then(own, tally_report);
}

static int tally_apply(brant_ctx *own, void *state, const brant_msg *event)
{
	const struct added *added = BRANT_AS(event, added);

	(void)own;
	applied++;
	if (!added)
		return -ENOMSG;
	((struct tally *)state)->total += added->amount;
	return 0;
}

BRANT_PERSISTENT(tally, tally_decide, tally_apply, .snapshot_every = 1000);

static void begin(uint64_t seed)
{
	REQUIRE(brant_kit_create(&(brant_kit_options){ .workers = 2, .seed = seed }, &kit, NULL) ==
		0);
	ctx = brant_kit_ctx(kit);
	REQUIRE(brant_probe_create(ctx, NULL, &probe) == 0);
	applied = 0;
}

static void finish(void)
{
	brant_probe_destroy(probe);
	OK(brant_kit_finish(kit, &error));
}

static brant_ref spawn(const brant_persistent_type *type)
{
	brant_ref ref;

	REQUIRE(brant_spawn(ctx, &type->actor, &(brant_spawn_options){ .id = "a", .id_size = 1 },
			    &ref) == 0);
	return ref;
}

static void expect_total(brant_ref actor, int64_t amount, int64_t value)
{
	BRANT_PROBE_TELL(probe, actor, add, amount);
	OK(BRANT_EXPECT(probe, &error, BRANT_BODY(total, value)));
}

TEST(a_successor_has_every_acknowledged_event)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		brant_ref actor;

		begin(seed);
		actor = spawn(&tally);
		for (int64_t i = 1; i <= 5500; i++)
			BRANT_PROBE_TELL(probe, actor, add, 1);
		for (int64_t i = 1; i <= 5500; i++)
			OK(BRANT_EXPECT(probe, &error, BRANT_BODY(total, i)));
		brant_stop(ctx, actor);
		OK(brant_kit_settle(kit, &error));
		applied = 0;
		expect_total(spawn(&tally), 0, 5500);
		CU_ASSERT(applied < 1000);
		finish();
	}
}

TEST(commands_that_waited_share_a_write)
{
	struct journal_status status;
	brant_ref actor;

	begin(0);
	actor = spawn(&tally);
	for (unsigned i = 0; i < 3000; i++)
		BRANT_TELL(ctx, actor, add, 1);
	OK(brant_kit_settle(kit, &error));
	journal_read_status(brant_system_of(ctx), &status);
	CHECK_EQUAL(status.counters[JOURNAL_RECORDS], 3000);
	CU_ASSERT(status.counters[JOURNAL_WRITES] < 300);
	finish();
}

TEST(the_older_of_two_writers_is_refused_and_stops)
{
	const brant_msg *reply;
	brant_ref older, newer;

	begin(0);
	older = spawn(&tally);
	expect_total(older, 1, 1);
	newer = spawn(&tally);
	expect_total(newer, 10, 11);
	CHECK_EQUAL(brant_ask_wait(ctx, &(brant_letter){ older, BRANT_BODY(add, 100) }, &reply),
		    -ECOMM);
	CHECK_EQUAL(BRANT_AS(reply, brant_ask_failed)->reason, BRANT_REASON_SUPERSEDED);
	OK(brant_expect_terminated(probe, older, &error));
	expect_total(newer, 0, 11);
	finish();
}

static void feeder_decide(brant_ctx *own, const void *state, const brant_msg *command)
{
	(void)state;
	if (BRANT_AS(command, add))
		BRANT_DELIVER(own, "/user/sum", add, 1);
}

struct feeder {
	int64_t unused;
};
BRANT_PERSISTENT(feeder, feeder_decide, tally_apply, .snapshot_every = 700,
		 .guarantee = BRANT_EXACTLY_ONCE);

TEST(deliveries_count_once_while_both_ends_are_killed)
{
	for (uint64_t seed = 0; seed < 20; seed++) {
		brant_ref sum = BRANT_NOBODY;

		begin(seed);
		for (unsigned round = 0; round < 6; round++) {
			brant_ref sender = spawn(&feeder);

			for (unsigned i = 0; i < 500; i++)
				BRANT_TELL(ctx, sender, add, 1);
			OK(brant_kit_settle(kit, &error));
			REQUIRE(brant_spawn(ctx, &tally.actor,
					    &(brant_spawn_options){ .name = "sum" }, &sum) == 0);
			OK(brant_kit_advance(kit, round == 5 ? BRANT_SECONDS(20) : BRANT_MS(999),
					     &error));
			for (unsigned steps = 0; steps < 4 * seed + round; steps++)
				brant_poll(ctx, BRANT_MS(1));
			if (round == 5)
				break;
			brant_stop(ctx, sender);
			brant_stop(ctx, sum);
			OK(brant_kit_settle(kit, &error));
		}
		expect_total(sum, 0, 3000);
		finish();
	}
}
