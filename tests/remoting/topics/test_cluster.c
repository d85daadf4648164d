/* Topics on whole nodes in the simulator. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/messaging/post.h"
#include "remoting/cluster/topics/delta.h"
#include "tests/mgmt/sim/fleet.h"
#include "tests/remoting/topics/ear.h"
#include "tests/support/seeds.h"

#define NEWS ((brant_subscription){ .topic = "news" })
#define STORM_NODES 4
#define STORM_STEPS 24

static struct ear ears[STORM_NODES + STORM_STEPS];

static brant_ctx *on(unsigned node)
{
	return brant_sim_ctx(fleet.nodes[node].machine);
}

static void form(uint64_t seed, unsigned count, const char *settings)
{
	memset(ears, 0, sizeof(ears));
	fleet_begin(seed, count, settings);
	fleet.has_no_actors = true;
	for (unsigned node = 0; node < count; node++)
		fleet_start(node, node == B ? "lcores=3" : "lcores=2");
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
}

static bool is_acknowledged(void *ear)
{
	return ((struct ear *)ear)->acknowledged;
}

static void listen_on(unsigned node, struct ear *ear, brant_subscription subscription,
		      const char *name)
{
	ear->subscription = subscription;
	ear_spawn(on(node), ear, (brant_spawn_options){ .name = name, .worker = ear - ears });
	REQUIRE(brant_sim_run_until(fleet.sim, is_acknowledged, ear, BRANT_SECONDS(6), NULL) == 0);
}

static uint64_t dead(unsigned node, brant_reason reason)
{
	brant_ledger ledger;

	brant_sim_ledger(fleet.nodes[node].machine, &ledger);
	return ledger.dead_letters[reason];
}

static void check_heard(const struct ear *ear, uint64_t count)
{
	CHECK_EQUAL(ear->heard, count);
	CHECK_EQUAL(ear->faults + ear->gaps, 0);
}

static void finish(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		if (fleet_node(node))
			fleet_stop(node);
	fleet_end();
}

TEST(what_follows_the_acknowledgement_crosses_once_and_arrives_in_order)
{
	form(1, 4, "");
	brant_sim_set_link(fleet.sim, NULL, NULL,
			   &(brant_sim_link){ .data_loss = 0.02, .delay_ns = BRANT_MS(1) }, NULL);
	for (unsigned i = 0; i < 6; i++)
		listen_on(i / 2, &ears[i], NEWS, NULL);
	say(on(D), BRANT_TO_TOPIC, "news", 1, 10000);
	crier_spawn(on(A), 10000, 1, 1);
	fleet_run(BRANT_SECONDS(5));
	for (unsigned i = 0; i < 6; i++) {
		check_heard(&ears[i], 20000);
		CHECK_EQUAL(ears[i].unaware, 0);
	}
	CHECK_EQUAL(place_incarnation(ears[5].sender.place), fleet_incarnation(A));
	CHECK_EQUAL(totals_of(on(D)).forwarded, 3 * 10000);
	CHECK_EQUAL(totals_of(on(A)).forwarded, 2 * 10000);
	finish();
}

TEST(large_and_small_keep_their_order_and_share_one_buffer_on_arrival)
{
	static struct {
		uint64_t value;
		char padding[KIB(200)];
	} large;

	form(2, 2, "");
	listen_on(B, &ears[0], NEWS, NULL);
	listen_on(B, &ears[1], NEWS, NULL);
	for (large.value = 1; large.value <= 20; large.value++)
		brant_topic_publish(on(A), "news",
				    &(brant_letter){ .type = BRANT_ID(bulk),
						     .data = &large,
						     .size = large.value % 2 ? 8 : sizeof(large) });
	fleet_run(BRANT_SECONDS(1));
	check_heard(&ears[0], 20);
	check_heard(&ears[1], 20);
	CU_ASSERT_PTR_EQUAL(ears[0].data, ears[1].data);
	finish();
}

TEST(each_group_gets_one_copy_and_its_members_equal_shares)
{
	static const unsigned homes[] = { A, B, B, B, C };

	form(3, 3, "membership.strategy=manual");
	for (unsigned i = 0; i < 5; i++)
		listen_on(homes[i], &ears[i], (brant_subscription){ "jobs", .group = "x" }, NULL);
	listen_on(B, &ears[5], (brant_subscription){ "jobs", .group = "y" }, NULL);
	listen_on(C, &ears[6], (brant_subscription){ .topic = "jobs" }, NULL);
	say(on(A), BRANT_TO_EACH_GROUP, "jobs", 1, 100);
	fleet_run(BRANT_MS(100));
	for (unsigned i = 0; i < 5; i++)
		CHECK_EQUAL(ears[i].heard, 20);
	check_heard(&ears[5], 100);
	CHECK_EQUAL(ears[6].heard, 0);
	CHECK_EQUAL(totals_of(on(A)).forwarded, 100 + 20);

	fleet_split("AB|C");
	fleet_run(BRANT_SECONDS(4));
	say(on(A), BRANT_TO_EACH_GROUP, "jobs", 101, 200);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(ears[0].heard + ears[1].heard + ears[2].heard + ears[3].heard, 180);
	listen_on(A, &ears[7], NEWS, NULL);
	CHECK_EQUAL(ears[7].unaware, 1);
	fleet_end();
}

TEST(a_registered_path_is_reached_on_one_node_or_all)
{
	const struct {
		brant_reach reach;
		unsigned from;
		uint64_t heard[3];
	} cases[] = {
		{ BRANT_TO_ONE_PATH, A, { 2, 2, 2 } },    { BRANT_TO_NEAR_PATH, B, { 0, 6, 0 } },
		{ BRANT_TO_NEAR_PATH, D, { 2, 2, 2 } },   { BRANT_TO_EVERY_PATH, A, { 6, 6, 6 } },
		{ BRANT_TO_OTHER_PATHS, A, { 0, 6, 6 } }, { BRANT_TO_TOPIC, A, { 0, 0, 0 } },
	};

	form(4, 4, "");
	for (unsigned node = A; node <= C; node++)
		listen_on(node, &ears[node], (brant_subscription){ .is_own_path = true }, "desk");
	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		say(on(cases[i].from), cases[i].reach, "/user/desk", 6 * i + 1, 6 * i + 6);
		fleet_run(BRANT_MS(50));
		for (unsigned node = A; node <= C; node++)
			CHECK_EQUAL(atomic_exchange(&ears[node].heard, 0), cases[i].heard[node]);
	}
	CHECK_EQUAL(dead(A, BRANT_REASON_NO_SUBSCRIBERS), 6);
	finish();
}

TEST(a_joiner_learns_all_a_change_costs_little_and_a_leaver_is_forgotten)
{
	uint64_t before;

	form(5, 2, "");
	ears[0].rooms = 5000;
	listen_on(B, &ears[0], NEWS, NULL);
	fleet_start(C, "");
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
	fleet_run(BRANT_SECONDS(1));
	CHECK_EQUAL(totals_of(on(C)).known, 5001);
	say(on(C), BRANT_TO_TOPIC, "room-4999", 1, 1);

	before = totals_of(on(B)).delta_bytes;
	listen_on(B, &ears[1], NEWS, NULL);
	CU_ASSERT(totals_of(on(B)).delta_bytes - before <= 150);
	before = totals_of(on(B)).delta_bytes;
	fleet_run(BRANT_SECONDS(10));
	CU_ASSERT(totals_of(on(B)).delta_bytes - before <= 200);
	check_heard(&ears[0], 1);

	fleet_stop(B);
	fleet_run(BRANT_SECONDS(1));
	CHECK_EQUAL(totals_of(on(A)).known + totals_of(on(C)).known, 0);
	finish();
}

static void check_laggard(unsigned node, const char *name)
{
	struct topic_laggard laggards[2];
	char line[64];

	REQUIRE(topics_list_laggards(brant_system_of(on(node)), laggards, 2) == 1);
	CHECK_TEXT(laggards[0].name, name);
	CU_ASSERT(laggards[0].lost > 0);
	CHECK_EQUAL(laggards[0].lost, dead(node, BRANT_REASON_LAGGING));
	sprintf(line, "%s lags on the topic news", name);
	CU_ASSERT(strstr(brant_sim_log(fleet.sim), line) != NULL);
}

TEST(a_far_subscriber_holds_its_publisher_back_only_until_it_has_stalled)
{
	brant_ref other;

	form(6, 3, "topics.backlog=1MiB");
	for (unsigned node = A; node <= C; node++)
		listen_on(node, &ears[node], NEWS, "ear");
	ears[C].is_stashing = true;
	other = ears[B].ref;
	for (uint64_t i = 1, began_ns = brant_sim_now(fleet.sim); i <= 40000; i++) {
		brant_topic_publish(on(A), "news",
				    &(brant_letter){ BRANT_BODY(number, i), .sender = &other });
		if (i == 20000)
			CU_ASSERT(brant_sim_now(fleet.sim) - began_ns >= BRANT_SECONDS(1));
	}
	fleet_run(BRANT_SECONDS(1));
	check_heard(&ears[A], 40000);
	check_heard(&ears[B], 40000);
	check_laggard(C, "/user/ear");
	finish();
}

TEST(a_paused_node_is_named_and_the_others_get_everything)
{
	form(7, 3, "membership.strategy=manual");
	for (unsigned node = A; node <= C; node++)
		listen_on(node, &ears[node], NEWS, NULL);
	brant_sim_pause(fleet.nodes[C].machine, BRANT_SECONDS(3));
	say_bulk(on(A), "news", 8000, 1000);
	fleet_run(BRANT_MS(200));
	check_heard(&ears[A], 8000);
	check_heard(&ears[B], 8000);
	check_laggard(A, "n2");
	fleet_run(BRANT_SECONDS(8));
	check_heard(&ears[C], 8000 - dead(A, BRANT_REASON_LAGGING));
	CHECK_EQUAL(totals_of(on(A)).laggards, 0);
	finish();
}

TEST(turns_pass_over_a_stalled_member_on_another_node_until_it_moves)
{
	const brant_subscription member = { "jobs", .group = "x" };
	uint64_t before;

	form(9, 3, "");
	listen_on(A, &ears[0], member, NULL);
	listen_on(B, &ears[1], member, NULL);
	ears[1].is_stashing = true;
	say(on(C), BRANT_TO_EACH_GROUP, "jobs", 1, 20000);
	fleet_run(BRANT_SECONDS(2));
	before = ears[0].heard;
	say(on(C), BRANT_TO_EACH_GROUP, "jobs", 20001, 21000);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(ears[0].heard - before, 1000);

	BRANT_TELL(on(B), ears[1].ref, go, 0);
	fleet_run(BRANT_SECONDS(1));
	CHECK_EQUAL(ears[0].heard + ears[1].heard, 21000);
	before = ears[1].heard;
	say(on(C), BRANT_TO_EACH_GROUP, "jobs", 21001, 21100);
	fleet_run(BRANT_MS(100));
	CHECK_EQUAL(ears[1].heard - before, 50);
	finish();
}

TEST(a_node_that_has_yet_to_join_does_not_say_that_all_know)
{
	memset(ears, 0, sizeof(ears));
	fleet_begin(10, 3, "");
	fleet.has_no_actors = true;
	fleet_start(A, "");
	listen_on(A, &ears[0], NEWS, NULL);
	CHECK_EQUAL(ears[0].unaware, 1);
	fleet_start(B, "");
	fleet_start(C, "");
	listen_on(C, &ears[1], NEWS, NULL);
	CHECK_EQUAL(ears[1].unaware, 0);
	say(on(B), BRANT_TO_TOPIC, "news", 1, 1);
	fleet_run(BRANT_MS(100));
	check_heard(&ears[1], 1);
	finish();
}

/* No public call takes these paths. */
static void forge(const char *path, uint32_t type, brant_ref sender, const void *data, size_t size)
{
	CHECK_EQUAL(post_new(host_of(on(A)), &(struct parcel){ .path = path,
							       .path_size = strlen(path),
							       .type = type,
							       .size = size,
							       .sender = sender,
							       .data = data }),
		    0);
	fleet_run(BRANT_MS(100));
}

TEST(a_peer_cannot_relay_speak_for_another_or_harm_the_registry)
{
	uint8_t delta[TOPIC_HEAD_BYTES + 1] = { 0 };
	const struct number one = { 1 };

	form(11, 3, "");
	for (unsigned node = A; node <= C; node++)
		listen_on(node, &ears[node], NEWS, NULL);
	forge("brant://n1/topics/news", BRANT_ID(number), ears[A].ref, &one, sizeof(one));
	forge("brant://n1/topics:T/news", BRANT_ID(brant_subscribed), ears[A].ref, delta, 17);
	/* Well formed, it says that its sender has no subscribers. */
	topic_head_write(delta, &(struct topic_head){ .round = 1000, .is_complete = true });
	forge("brant://n1/topics:R/registry", BRANT_ID(brant_topic_delta), ears[C].ref, delta,
	      TOPIC_HEAD_BYTES);
	CHECK_EQUAL(dead(B, BRANT_REASON_NOT_PERMITTED), 3);
	forge("brant://n1/topics:R/registry", BRANT_ID(brant_topic_delta), ears[A].ref, delta,
	      sizeof(delta));
	CHECK_EQUAL(dead(B, BRANT_REASON_MALFORMED), 1);
	say(on(B), BRANT_TO_TOPIC, "news", 1, 2);
	fleet_run(BRANT_MS(100));
	for (unsigned node = A; node <= C; node++)
		check_heard(&ears[node], 2);
	finish();
}

TEST(a_node_that_rejoins_starts_afresh)
{
	uint64_t first;

	form(8, 3, "");
	listen_on(A, &ears[0], NEWS, NULL);
	listen_on(C, &ears[1], (brant_subscription){ .topic = "old" }, NULL);
	first = fleet_incarnation(C);
	fleet_split("AB|C");
	fleet_run(BRANT_SECONDS(30));
	CHECK_EQUAL(totals_of(on(A)).known, 1);
	fleet_heal();
	REQUIRE(fleet_converge(BRANT_SECONDS(60)) != TIME_NEVER && fleet_incarnation(C) != first);
	fleet_run(BRANT_SECONDS(1));
	listen_on(C, &ears[2], NEWS, NULL);
	say(on(C), BRANT_TO_TOPIC, "news", 1, 5);
	say(on(B), BRANT_TO_TOPIC, "news", 1 + (1ULL << SOURCE_SHIFT), 5 + (1ULL << SOURCE_SHIFT));
	fleet_run(BRANT_MS(100));
	check_heard(&ears[0], 10);
	check_heard(&ears[2], 10);
	CHECK_EQUAL(totals_of(on(C)).known, 1);
	finish();
}

struct decline {
	uint64_t known;
	uint64_t steepest;
};

static bool has_forgotten_all(void *argument)
{
	struct decline *decline = argument;
	uint64_t known = totals_of(on(C)).known;

	decline->steepest = MAX(decline->steepest, decline->known - known);
	decline->known = known;
	return !known;
}

TEST(a_node_that_is_cut_off_forgets_the_others_topics_a_few_at_a_time)
{
	const unsigned rooms = 4000;
	struct decline decline = { .known = rooms + 1 };

	form(9, 3, "");
	ears[0].rooms = rooms;
	listen_on(A, &ears[0], NEWS, NULL);
	REQUIRE(totals_of(on(C)).known == decline.known);
	fleet_split("AB|C");
	CHECK_EQUAL(brant_sim_run_until(fleet.sim, has_forgotten_all, &decline, BRANT_SECONDS(30),
					NULL),
		    0);
	CU_ASSERT(decline.steepest < rooms / 4);
	fleet_end();
}

static struct {
	unsigned ear_count;
	unsigned homes[ARRAY_COUNT(ears)];
	bool has_left[ARRAY_COUNT(ears)];
	uint64_t said[STORM_NODES];
} storm;

static unsigned roll(unsigned sides)
{
	return brant_sim_random(fleet.sim) % sides;
}

static void storm_say(unsigned node)
{
	for (unsigned i = 0; i < 20; i++)
		brant_topic_publish(
			on(node), "news",
			&(brant_letter){ BRANT_BODY(number, (uint64_t)node << SOURCE_SHIFT |
								    ++storm.said[node]) });
}

static void storm_listen(unsigned node)
{
	struct ear *ear = &ears[storm.ear_count];

	if (atomic_load(&fleet_node(node)->phase) != NODE_SERVING ||
	    fleet_node(node)->system->hosts[0]->is_fenced)
		return;
	storm.homes[storm.ear_count++] = node;
	*ear = (struct ear){ .subscription = NEWS, .rooms = roll(600) };
	ear_spawn(on(node), ear, (brant_spawn_options){ .worker = roll(3) });
}

static void storm_step(void)
{
	static const char *const splits[] = { "A|BCD", "ABC|D", "AB|CD", "AC|BD", "B|ACD" };
	unsigned node = roll(STORM_NODES);
	unsigned ear = roll(MAX(storm.ear_count, 1));
	unsigned choice = roll(10);

	if (!fleet_node(node))
		fleet_start(node, "lcores=2");
	else if (choice == 0 && node != A)
		fleet_crash(node);
	else if (choice == 1)
		fleet_split(splits[roll(ARRAY_COUNT(splits))]);
	else if (choice <= 3)
		fleet_heal();
	else if (choice == 4 && storm.ear_count && fleet_node(storm.homes[ear]))
		storm.has_left[ear] |= brant_stop(on(storm.homes[ear]), ears[ear].ref) == 0;
	else
		storm_listen(node);
	for (node = 0; node < STORM_NODES; node++)
		if (fleet_node(node))
			storm_say(node);
	fleet_run(roll(4) ? BRANT_MS(roll(100)) : BRANT_MS(roll(6000)));
}

static bool storm_has_settled(void)
{
	uint64_t before[ARRAY_COUNT(ears)], subscriptions = 0, topics = 0;
	bool holds = true;

	for (unsigned i = 0; i < storm.ear_count; i++)
		before[i] = ears[i].heard;
	for (unsigned node = 0; node < STORM_NODES; node++)
		storm_say(node);
	fleet_run(BRANT_SECONDS(1));
	for (unsigned i = 0; i < storm.ear_count; i++) {
		bool lives = !storm.has_left[i] && place_incarnation(ears[i].ref.place) ==
							   fleet_incarnation(storm.homes[i]);

		holds &= !ears[i].faults && ears[i].heard - before[i] == lives * 20 * STORM_NODES &&
			 (!lives || ears[i].acknowledged == 1);
		subscriptions += lives ? ears[i].rooms + 1 : 0;
		topics = MAX(topics, lives ? ears[i].rooms + 1 : 0);
	}
	for (unsigned node = 0; node < STORM_NODES; node++) {
		holds &= totals_of(on(node)).known == topics && !totals_of(on(node)).tombstones;
		subscriptions -= totals_of(on(node)).subscriptions;
	}
	return holds && subscriptions == 0;
}

TEST(storms_repeat_and_reorder_nothing_and_leave_the_registries_alike)
{
	FOR_EACH_SEED(seed, .usual = 8, .sanitized = 2) {
		memset(&storm, 0, sizeof(storm));
		form(seed, STORM_NODES, "");
		brant_sim_set_link(fleet.sim, NULL, NULL,
				   &(brant_sim_link){ .loss = 0.05,
						      .duplication = 0.02,
						      .jitter_ns = BRANT_MS(2) },
				   NULL);
		for (unsigned step = 0; step < STORM_STEPS; step++)
			storm_step();
		fleet_heal();
		brant_sim_set_link(fleet.sim, NULL, NULL, NULL, NULL);
		for (unsigned node = 0; node < STORM_NODES; node++)
			if (!fleet_node(node))
				fleet_start(node, "");
		REQUIRE(fleet_converge(BRANT_SECONDS(120)) != TIME_NEVER);
		fleet_run(BRANT_SECONDS(10));
		CU_ASSERT(storm_has_settled());
		fleet_end();
	}
}
