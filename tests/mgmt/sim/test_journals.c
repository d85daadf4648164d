/* The journals of simulated machines, and what they show about writes under way. */
#include <errno.h>

#include <brant/persistence.h>

#include "tests/mgmt/sim/crowd.h"

#define DATABASE "postgresql://127.0.0.9/brant"
#define DELAY_NS BRANT_MS(10)
#define OK(call) CHECK_TEXT((call) == 0 ? "" : error.text[0] ? error.text : #call, "")

struct amount {
	int64_t value; /* As a command, 0 only reads. */
};
BRANT_MESSAGE(amount, 0x7300);

struct purse {
	int64_t total;
};

static brant_error error;

static void purse_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	int64_t value = BRANT_AS(command, amount)->value;

	if (value)
		BRANT_PERSIST(ctx, amount, value);
	BRANT_REPLY(ctx, amount, ((const struct purse *)state)->total + value);
}

static int purse_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
	((struct purse *)state)->total += BRANT_AS(event, amount)->value;
	return 0;
}

BRANT_PERSISTENT(purse, purse_decide, purse_apply);

static brant_probe *probes[2];
static brant_ref purses[2];

static void open_purse(unsigned node)
{
	brant_probe_destroy(probes[node]);
	REQUIRE(brant_probe_create(crowd_ctx(node), NULL, &probes[node]) == 0);
	REQUIRE(brant_spawn(crowd_ctx(node), &purse.actor,
			    &(brant_spawn_options){ .id = "p", .id_size = 1 }, &purses[node]) == 0);
}

static void begin(uint64_t seed, const char *url)
{
	brant_config *config = brant_config_create();

	OK(brant_sim_create(&(brant_sim_options){ .seed = seed }, &crowd.sim, &error));
	if (url)
		OK(brant_config_set(config, "journal", url, &error));
	for (unsigned i = 0; i < 2; i++)
		OK(brant_sim_add(crowd.sim, &(brant_sim_plan){ .config = config }, &crowd.nodes[i],
				 &error));
	brant_config_destroy(config);
	open_purse(0);
}

static void finish(void)
{
	for (unsigned i = 0; i < 2; i++) {
		brant_probe_destroy(probes[i]);
		probes[i] = NULL;
	}
	crowd_finish();
}

static int64_t add(unsigned node, int64_t value)
{
	BRANT_PROBE_TELL(probes[node], purses[node], amount, value);
	OK(BRANT_EXPECT(probes[node], &error, .type = BRANT_ID(amount)));
	return brant_probe_last(probes[node])
		       ? BRANT_AS(brant_probe_last(probes[node]), amount)->value
		       : -1;
}

static void crash_and_restart(void)
{
	OK(brant_sim_crash(crowd.nodes[0], &error));
	OK(brant_sim_restart(crowd.nodes[0], NULL, &error));
	open_purse(0);
}

static void set_journal(brant_sim_journal journal)
{
	OK(brant_sim_set_journal(crowd.nodes[0], &journal, &error));
}

TEST(the_url_says_what_outlasts_a_crash_and_who_shares_it)
{
	static const struct {
		const char *url;
		int64_t after_crash, next_door;
	} cases[] = { { NULL, 5, 0 },
		      { "leveldb:/var/lib/x", 5, 0 },
		      { "memory:", 0, 0 },
		      { DATABASE, 5, 5 } };

	for (unsigned i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		begin(1, cases[i].url);
		add(0, 5);
		crash_and_restart();
		CHECK_EQUAL(add(0, 0), cases[i].after_crash);
		open_purse(1);
		CHECK_EQUAL(add(1, 0), cases[i].next_door);
		finish();
	}
}

TEST(a_crash_loses_a_write_on_its_way_there_and_keeps_one_on_its_way_back)
{
	for (unsigned is_there = 0; is_there < 2; is_there++) {
		begin(1, NULL);
		add(0, 1);
		set_journal((brant_sim_journal){ .delay_ns = DELAY_NS });
		BRANT_PROBE_TELL(probes[0], purses[0], amount, 10);
		OK(brant_expect_nothing(probes[0], DELAY_NS / 2 + is_there * DELAY_NS, &error));
		crash_and_restart();
		CHECK_EQUAL(add(0, 0), is_there ? 11 : 1);
		finish();
	}
}

TEST(a_failed_write_is_not_acknowledged_whether_or_not_it_was_stored)
{
	static const brant_sim_journal faults[] = { { .failure = 1 },
						    { .is_unreachable = true },
						    { .failure_after_commit = 1 } };

	for (unsigned i = 0; i < 3; i++) {
		begin(1, NULL);
		add(0, 1);
		set_journal(faults[i]);
		BRANT_PROBE_TELL(probes[0], purses[0], amount, 10);
		OK(brant_expect_nothing(probes[0], BRANT_SECONDS(4), &error));
		OK(brant_sim_expect_log(crowd.sim, "cannot write: the simulated journal", &error));
		OK(brant_sim_set_journal(crowd.nodes[0], NULL, &error));
		crowd_run(BRANT_SECONDS(15));
		CHECK_EQUAL(add(0, 0), faults[i].failure_after_commit ? 11 : 1);
		finish();
	}
}

TEST(a_write_waits_out_a_short_outage_and_a_start_does_not)
{
	begin(1, DATABASE);
	add(0, 1);
	set_journal((brant_sim_journal){ .is_unreachable = true });
	BRANT_PROBE_TELL(probes[0], purses[0], amount, 10);
	OK(brant_expect_nothing(probes[0], BRANT_SECONDS(1), &error));
	set_journal((brant_sim_journal){ 0 });
	OK(BRANT_EXPECT(probes[0], &error, BRANT_BODY(amount, 11)));

	OK(brant_sim_crash(crowd.nodes[0], &error));
	set_journal((brant_sim_journal){ .is_unreachable = true });
	CHECK_EQUAL(brant_sim_restart(crowd.nodes[0], NULL, &error), -ENOTCONN);
	CHECK_EQUAL(
		brant_sim_set_journal(crowd.nodes[0], &(brant_sim_journal){ .failure = 5 }, &error),
		-EINVAL);
	finish();
}

TEST(a_write_delayed_until_its_entity_has_moved_is_refused_or_the_successor_sees_it)
{
	unsigned outcomes[2] = { 0 };

	for (uint64_t seed = 1; seed <= 40; seed++) {
		brant_ledger ledger;
		bool was_seen;

		begin(seed, DATABASE);
		add(0, 1);
		set_journal((brant_sim_journal){ .jitter_ns = DELAY_NS });
		BRANT_PROBE_TELL(probes[0], purses[0], amount, 10);
		crowd_run(brant_sim_random(crowd.sim) % (DELAY_NS / 2));
		if (seed % 2)
			brant_sim_pause(crowd.nodes[0], BRANT_SECONDS(1));
		open_purse(1);
		was_seen = add(1, 100) == 111;
		outcomes[was_seen]++;
		crowd_run(BRANT_SECONDS(2));
		if (was_seen)
			OK(BRANT_EXPECT(probes[0], &error, BRANT_BODY(amount, 11)));
		OK(brant_expect_nothing(probes[0], 0, &error));
		brant_sim_ledger(crowd.nodes[0], &ledger);
		CHECK_EQUAL(ledger.dead_letters[BRANT_REASON_SUPERSEDED], !was_seen);
		open_purse(1);
		CHECK_EQUAL(add(1, 0), was_seen ? 111 : 101);
		finish();
	}
	CU_ASSERT(outcomes[false] > 0 && outcomes[true] > 0);
}
