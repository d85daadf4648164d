/* A client of a simulated cluster. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/sharding.h>
#include <brant/testkit.h>

#include "tests/mgmt/sim/crowd.h"
#include "tests/remoting/samples/sample.h"

#define ENTITIES 20
#define ALL_SEEDS "127.0.0.1:7000,127.0.0.2:7000,127.0.0.3:7000"

struct tick {
	uint64_t number; /* 0 only reads. */
};
BRANT_MESSAGE(tick, 0x7510);

static unsigned disorders, starts, hosts;
static uint64_t asked, answered, failed;
static bool is_asking;

static void ticker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct tick *self = state;
	uint64_t number = BRANT_AS(msg, tick)->number;

	if (number)
		disorders += number != ++self->number;
	BRANT_REPLY(ctx, tick, self->number);
}

static const brant_actor_type ticker = { "ticker", sizeof(struct tick), .receive = ticker_receive };
static const brant_entity_type tickers = { .actor = &ticker, .shards = 30, .is_flat = true };

static const brant_entity_type odd_tickers = { .actor = &ticker, .shards = 31 };

static int host_start(brant_ctx *ctx)
{
	return hosts >> starts++ % 3 & 1 ? brant_shard(ctx, &tickers) : 0;
}

BRANT_MODULE(host, host_start);

/* On the client: it asks every entity again and again, without waiting for the answers. */
static void asker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct tick *round = state;
	char path[32];

	if (brant_tag(ctx) != 1) {
		*(BRANT_AS(msg, tick) ? &answered : &failed) += 1;
		return;
	}
	round->number += is_asking;
	for (unsigned id = 0; id < ENTITIES && is_asking; id++, asked++) {
		snprintf(path, sizeof(path), "/sharded/ticker/%u", id);
		CHECK_EQUAL(brant_ask(ctx, &(brant_letter){ .path = path,
							    BRANT_BODY(tick, round->number) }),
			    0);
	}
}

static int asker_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(
		ctx, &(brant_letter){ BRANT_BODY(tick, 0), .tag = 1, .period_ns = BRANT_MS(5) });
}

static const brant_actor_type asker = { "asker", sizeof(struct tick), .receive = asker_receive,
					.pre_start = asker_start };

/* @p host_bits says which of the three members have the type. */
static brant_ctx *form(uint64_t seed, unsigned host_bits, const char *seeds, const char *cluster)
{
	const char *settings[][2] = { { "client", "true" },   { "listen", "127.0.0.9:7000" },
				      { "seeds", seeds },     { "lcores", seed % 2 ? "1" : "2" },
				      { "cluster", cluster }, { "sharding.wait", "3s" } };
	brant_config *config = brant_config_create();

	disorders = starts = asked = answered = failed = 0;
	hosts = host_bits;
	crowd_form(seed, (const char *const[]){ "", "", "" }, 3, &host_module,
		   (const char *const[]){ "lcores", "2", NULL });
	for (size_t i = 0; i < sizeof(settings) / sizeof(settings[0]); i++)
		REQUIRE(brant_config_set(config, settings[i][0], settings[i][1], NULL) == 0);
	REQUIRE(brant_sim_add(crowd.sim, &(brant_sim_plan){ .config = config }, &crowd.nodes[3],
			      NULL) == 0);
	brant_config_destroy(config);
	return crowd_ctx(3);
}

/* @return Why it failed, or "". */
static const char *read_entity(brant_ctx *client, const char *path, uint64_t *number)
{
	const brant_msg *reply;
	int rc = brant_ask_wait(client, &(brant_letter){ .path = path, BRANT_BODY(tick, 0) },
				&reply);

	REQUIRE(reply);
	if (rc < 0)
		return brant_reason_name(BRANT_AS(reply, brant_ask_failed)->reason);
	if (number)
		*number = BRANT_AS(reply, tick)->number;
	return "";
}

TEST(a_rolling_restart_fails_no_ask_and_keeps_the_order)
{
	for (uint64_t seed = 1; seed <= (getenv("BRANT_SANITIZER") ? 2 : 8); seed++) {
		brant_ctx *client = form(seed, 7, seed % 4 < 2 ? ALL_SEEDS : "127.0.0.1:7000", "");

		is_asking = true;
		REQUIRE(brant_spawn(client, &asker, NULL, NULL) == 0);
		for (unsigned turn = 0; turn < 3; turn++) {
			crowd_run(BRANT_SECONDS(2));
			REQUIRE(brant_sim_stop(crowd.nodes[turn], NULL) == 0);
			REQUIRE(brant_sim_restart(crowd.nodes[turn], NULL, NULL) == 0);
		}
		is_asking = false;
		crowd_run(BRANT_SECONDS(2));
		CU_ASSERT(asked > 1000);
		CHECK_EQUAL(answered, asked);
		CHECK_EQUAL(failed + disorders, 0);
		CHECK_EQUAL(brant_members(crowd_ctx(0), NULL, 0), 3);
		CHECK_EQUAL(brant_members(client, NULL, 0), 0);
		crowd_finish();
	}
}

TEST(it_goes_on_after_any_member_crashes)
{
	for (unsigned victim = 0; victim < 3; victim++) {
		brant_ctx *client = form(1, 7, ALL_SEEDS, "");
		char path[32];

		CHECK_TEXT(read_entity(client, "/sharded/ticker/0", NULL), "");
		REQUIRE(brant_sim_crash(crowd.nodes[victim], NULL) == 0);
		crowd_run(BRANT_SECONDS(3));
		for (unsigned id = 0; id < ENTITIES; id++) {
			snprintf(path, sizeof(path), "/sharded/ticker/%u", id);
			CHECK_TEXT(read_entity(client, path, NULL), "");
		}
		crowd_finish();
	}
}

TEST(it_finds_the_one_member_with_the_type_even_if_that_is_no_seed)
{
	brant_ctx *client = form(1, 4, "127.0.0.1:7000", "");
	uint64_t number = 0;

	REQUIRE(BRANT_TELL_ENTITY(client, &tickers, "a/b", tick, 1) == 0);
	CHECK_TEXT(read_entity(client, "/sharded/ticker/a/b", &number), "");
	CHECK_EQUAL(number, 1);
	CHECK_TEXT(read_entity(client, "/sharded/other/a", NULL), "no_such_path");
	crowd_finish();
}

TEST(it_passes_over_members_that_refuse_the_type_while_another_serves_it)
{
	for (uint64_t seed = 1; seed <= 3; seed++) {
		brant_ctx *client = form(seed, 4, ALL_SEEDS, "");

		for (unsigned node = 0; node < 2; node++)
			REQUIRE(brant_shard(crowd_ctx(node), &odd_tickers) == 0);
		crowd_run(BRANT_SECONDS(1));
		CHECK_TEXT(read_entity(client, "/sharded/ticker/a", NULL), "");
		REQUIRE(brant_sim_stop(crowd.nodes[2], NULL) == 0);
		crowd_run(BRANT_SECONDS(2));
		CHECK_TEXT(read_entity(client, "/sharded/ticker/a", NULL), "");
		crowd_finish();
	}
}

TEST(owners_that_are_no_seeds_reply_directly_and_at_once)
{
	brant_ctx *client = form(1, 7, "127.0.0.1:7000", "");
	uint64_t began_ns = brant_now(client);
	char path[32];

	for (unsigned id = 0; id < ENTITIES; id++) {
		snprintf(path, sizeof(path), "/sharded/ticker/%u", id);
		CHECK_TEXT(read_entity(client, path, NULL), "");
	}
	CU_ASSERT(brant_now(client) - began_ns < BRANT_MS(100));
	CU_ASSERT(strstr(brant_sim_log(crowd.sim), "c remoting: met client-") != NULL);
	crowd_finish();
}

TEST(without_a_contact_it_says_why)
{
	CHECK_TEXT(read_entity(form(1, 7, "127.0.0.8:7000", ""), "/sharded/ticker/a", NULL),
		   "no_contact");
	crowd_finish();
	CHECK_TEXT(read_entity(form(1, 7, ALL_SEEDS, "other"), "/sharded/ticker/a", NULL),
		   "wrong_cluster");
	crowd_finish();
}

TEST(a_member_understands_the_samples_of_a_client_and_answers_with_its_own)
{
	brant_ctx *client = form(1, 7, "127.0.0.1:7000", "");
	brant_letter letter = sample_letter("client_hello", BRANT_NOBODY);
	const brant_msg *beacon;
	brant_probe *probe;

	/* The first client starts the reception. */
	CHECK_TEXT(read_entity(client, "/sharded/ticker/a", NULL), "");
	REQUIRE(brant_probe_create(crowd_ctx(0), NULL, &probe) == 0);
	letter.path = "/system/reception";
	REQUIRE(brant_probe_send(probe, &letter) == 0);
	REQUIRE(BRANT_EXPECT(probe, NULL, 0) == 0);
	beacon = brant_probe_last(probe);
	check_sample_message("client_beacon", beacon->type, brant_msg_data(beacon), beacon->size);

	letter = sample_letter("client_release", beacon->sender);
	REQUIRE(brant_probe_send(probe, &letter) == 0);
	CHECK_EQUAL(brant_expect_nothing(probe, BRANT_SECONDS(1), NULL), 0);
	brant_probe_destroy(probe);
	crowd_finish();
}
