/* Nodes meeting, refusing and losing each other. */
#include <errno.h>

#include "remoting/wire/control.h"
#include "tests/remoting/dice.h"
#include "tests/remoting/lab.h"
#include "tests/support/sizes.h"

#define EVERYBODY (LAB_SEED(A) | LAB_SEED(B) | LAB_SEED(C))
#define KIND_AT 3
#define VERSION_AT 2

static struct lab *lab;
static struct flight *caught[CONTROL_REPORT + 1]; /* The first of each kind. */

static bool catch_control(struct lab *tapped, struct flight *flight)
{
	(void)tapped;
	if (flight->to.port == LAB_PORT && !caught[flight->bytes[KIND_AT]])
		caught[flight->bytes[KIND_AT]] = flight_copy(flight);
	return true;
}

static void begin(unsigned seed)
{
	lab = lab_create(seed);
	lab->tap = catch_control;
}

static void finish(void)
{
	lab_destroy(lab);
	for (size_t i = 0; i < ARRAY_COUNT(caught); i++) {
		free(caught[i]);
		caught[i] = NULL;
	}
}

TEST(a_node_meets_one_that_does_not_list_it)
{
	begin(1);
	lab_start_pair(lab, (struct node_plan){ .lcores = 3 }, DEFAULTS);
	CHECK_TEXT(lab_peer(lab, B, A).name, "a");
	CHECK_EQUAL(lab_peer(lab, B, A).lcores, 3);
	CHECK_EQUAL(lab_logged(lab, A, "met b at 10.0.0.2:7000"), 1);
	CU_ASSERT(caught[CONTROL_CHALLENGE]->size <= caught[CONTROL_HELLO]->size);
	finish();
}

TEST(nodes_with_one_seed_list_meet_once_in_any_order_and_weather)
{
	for (unsigned seed = 0; seed < BY_BUILD(60, 20, 20); seed++) {
		begin(seed);
		lab->ether.weather =
			(struct weather){ seed % 3 * 10, seed % 2 * 20, BRANT_MS(seed % 5 * 10) };
		for (unsigned i = 0; i < 3; i++) {
			lab_start(lab, (seed + i) % 3,
				  (struct node_plan){ .seeds = EVERYBODY, .key = 1 });
			lab_run(lab, seed % 4 ? 0 : BRANT_MS(roll(&lab->ether.seed, 2000)));
		}
		lab_run(lab, BRANT_SECONDS(3));
		lab->ether.weather.loss_percent = 0;
		lab_run(lab, BRANT_SECONDS(4));
		for (unsigned i = 0; i < 3; i++) {
			CU_ASSERT(lab_have_met(lab, i, (i + 1) % 3));
			CHECK_EQUAL(lab_peer_count(lab, i), 2);
			CHECK_EQUAL(lab_counter(lab, i, REMOTING_PEERS_MET), 2);
		}
		finish();
	}
}

TEST(an_idle_pair_sends_two_datagrams_a_heartbeat_each)
{
	begin(2);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	lab->nodes[A].control_datagrams = 0;
	lab_run(lab, BRANT_SECONDS(60) + BRANT_MS(500));
	CU_ASSERT(lab_have_met(lab, A, B));
	CHECK_EQUAL(lab->nodes[A].control_datagrams, 120);
	CHECK_EQUAL(lab->nodes[A].data_datagrams, 0);
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_LOST), 0);
	finish();
}

/* B calls A, which is a node with the defaults. */
static void check_refusal(struct node_plan caller, enum remoting_counter reason, const char *name)
{
	caller.seeds = LAB_SEED(A);
	lab_start(lab, A, DEFAULTS);
	lab_start(lab, B, caller);
	lab_run(lab, BRANT_SECONDS(5));
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	CHECK_EQUAL(lab_peer(lab, B, A).state, PEER_CONNECTING);
	CHECK_TEXT(lab_peer(lab, B, A).problem, name);
	for (unsigned node = A; node <= B; node++) {
		CU_ASSERT(lab_counter(lab, node, reason) > 1);
		CHECK_EQUAL(lab_logged(lab, node, name), 1);
	}
	finish();
}

TEST(a_wrong_key_is_named_on_both_sides)
{
	begin(3);
	check_refusal((struct node_plan){ .key = 9 }, REMOTING_WRONG_KEY, "wrong_key");
}

TEST(a_wrong_cluster_is_named_on_both_sides)
{
	begin(4);
	check_refusal((struct node_plan){ .cluster = "other" }, REMOTING_WRONG_CLUSTER,
		      "wrong_cluster");
}

TEST(a_nodes_own_name_is_refused)
{
	begin(5);
	check_refusal((struct node_plan){ .name = "a" }, REMOTING_DUPLICATE_NAME, "duplicate_name");
}

static bool raise_version(struct lab *tapped, struct flight *flight)
{
	(void)tapped;
	flight->bytes[VERSION_AT]++;
	return true;
}

TEST(a_wrong_version_is_named_on_both_sides)
{
	begin(6);
	lab->tap = raise_version;
	check_refusal(DEFAULTS, REMOTING_WRONG_VERSION, "wrong_version");
}

TEST(a_name_in_use_is_refused_until_its_holder_is_gone)
{
	begin(7);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	lab_start(lab, C, (struct node_plan){ .name = "b", .seeds = LAB_SEED(A) });
	lab_run(lab, BRANT_SECONDS(20));
	CU_ASSERT(lab_have_met(lab, A, B));
	CHECK_TEXT(lab_peer(lab, C, A).problem, "duplicate_name");
	lab->nodes[B].is_cut = true;
	lab_run(lab, REMOTING_DEFAULT_SILENCE_NS + BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, C));
	CU_ASSERT_PTR_NULL(lab_peer(lab, C, A).problem);

	/* Then it is the first that has to wait. */
	lab->nodes[B].is_cut = false;
	lab_run(lab, BRANT_SECONDS(20));
	CU_ASSERT(lab_have_met(lab, A, C));
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 2);
	finish();
}

TEST(another_node_at_a_peers_address_replaces_it)
{
	begin(8);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	lab_kill(lab, B);
	lab_start(lab, B, (struct node_plan){ .name = "newcomer" });
	lab_run(lab, BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	CHECK_EQUAL(lab_logged(lab, A, "lost b at 10.0.0.2:7000, which was replaced"), 1);
	finish();
}

static void replay_everything(void)
{
	for (size_t i = 0; i < ARRAY_COUNT(caught); i++)
		if (caught[i])
			lab_inject(lab, caught[i]);
	lab_run(lab, BRANT_MS(100));
}

TEST(a_replayed_handshake_displaces_nobody)
{
	begin(9);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	remoting_goodbye(lab->nodes[B].remoting);
	lab_kill(lab, B);
	lab_run(lab, BRANT_MS(1));
	CHECK_EQUAL(lab_peer(lab, A, B).state, PEER_IDLE);
	replay_everything();
	CHECK_EQUAL(lab_peer(lab, A, B).state, PEER_IDLE);

	lab_start(lab, B, (struct node_plan){ .seeds = LAB_SEED(A) });
	lab_run(lab, BRANT_MS(1));
	replay_everything();
	CU_ASSERT(lab_have_met(lab, A, B));
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 2);
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_REPLAYED), 2);

	/* Nor does it leave a trace on a node that has never seen it. */
	lab_kill(lab, B);
	lab_kill(lab, A);
	lab_start(lab, A, DEFAULTS);
	replay_everything();
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	finish();
}

static bool drop_from_a(struct lab *tapped, struct flight *flight)
{
	return flight->from.ip != tapped->nodes[A].address.ip;
}

TEST(a_one_way_cut_is_noticed_on_both_sides_and_heals)
{
	begin(10);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	lab->tap = drop_from_a;
	lab_run(lab, REMOTING_DEFAULT_SILENCE_NS - BRANT_MS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	lab_run(lab, BRANT_MS(3));
	CHECK_EQUAL(lab_peer(lab, A, B).state, PEER_GATED);
	CHECK_EQUAL(lab_peer(lab, B, A).state, PEER_GATED);
	lab->tap = NULL;
	lab_run(lab, BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	finish();
}

TEST(a_peer_that_stays_away_is_forgotten_unless_it_is_a_seed)
{
	begin(11);
	lab_start_pair(lab, DEFAULTS, DEFAULTS);
	lab->nodes[A].is_cut = true;
	lab_run(lab, BRANT_SECONDS(3700));
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	CHECK_EQUAL(lab_peer_count(lab, B), 1);
	lab->nodes[A].is_cut = false;
	lab_run(lab, BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	finish();
}

TEST(a_damaged_hello_is_counted_and_gets_no_answer)
{
	struct flight *hello;
	uint64_t dropped = 0;

	begin(12);
	lab_start(lab, B, (struct node_plan){ .seeds = LAB_SEED(A) });
	lab_run(lab, 1);
	lab_kill(lab, B);
	lab_run(lab, BRANT_MS(1));
	lab_start(lab, A, DEFAULTS);
	hello = caught[CONTROL_HELLO];
	for (size_t at = CONTROL_HELLO_BYTES; at-- > 0; hello->size = at) {
		hello->bytes[at] ^= 0x10;
		lab_inject(lab, hello);
		hello->bytes[at] ^= 0x10;
	}
	lab_run(lab, BRANT_MS(1));
	for (unsigned i = REMOTING_MALFORMED; i < REMOTING_COUNTER_COUNT; i++)
		dropped += lab_counter(lab, A, i);
	CHECK_EQUAL(dropped, CONTROL_HELLO_BYTES);
	CHECK_EQUAL(lab->nodes[A].control_datagrams, 0);
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	finish();
}

static void check_rejected(struct remoting_config config, const char *expected)
{
	struct remoting *remoting;
	brant_error error;

	config.system = lab->nodes[A].system;
	config.link = &lab->nodes[A].link;
	CHECK_EQUAL(remoting_create(&config, &remoting, &error), -EINVAL);
	CU_ASSERT_PTR_NOT_NULL(strstr(error.text, expected));
}

TEST(settings_that_cannot_work_are_explained)
{
	begin(13);
	lab_start(lab, A, DEFAULTS);
	check_rejected((struct remoting_config){ .cluster_name = "" }, "cluster's name");
	check_rejected((struct remoting_config){ .heartbeat_ns = BRANT_SECONDS(10) }, "silence");
	check_rejected(
		(struct remoting_config){ .seeds = &(struct net_address){ 0, 7 }, .seed_count = 1 },
		"0.0.0.0:7");
	lab->nodes[A].link.datagram_max_bytes = 100;
	check_rejected((struct remoting_config){ 0 }, "MTU");
	finish();
}
