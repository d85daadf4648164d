/* Whole nodes alone, joining, leaving, and on each side of a partition. */
#include <errno.h>
#include <stdio.h>

#include "actors/cluster/tenure.h"
#include "mgmt/cluster/state.h"
#include "tests/mgmt/sim/fleet.h"
#include "tests/support/sizes.h"

#define CONVERGES(limit_ms) CU_ASSERT(fleet_converge(BRANT_MS(limit_ms)) != TIME_NEVER)

static uint64_t lease_of(unsigned node)
{
	return tenure_lease_ns(fleet_node(node)->system);
}

TEST(a_seedless_node_is_a_cluster_of_one_that_needs_no_timer_and_outlives_any_pause)
{
	fleet_begin(1, 0, "");
	fleet_form(1);
	CU_ASSERT(fleet_view(A, A)->is_leader);
	CHECK_EQUAL(membership_tick(fleet_cluster(A)->membership, brant_sim_now(fleet.sim)),
		    TIME_NEVER);
	CHECK_EQUAL(lease_of(A), TIME_NEVER);
	brant_sim_pause(fleet.nodes[A].machine, BRANT_SECONDS(3600));
	fleet_run(BRANT_SECONDS(3601));
	CHECK_TEXT(fleet_serving(), "A");
	CHECK_EQUAL(fleet.nodes[A].starts, 1);
	CHECK_EQUAL(fleet.nodes[A].machine->sent_bytes, 0);
	CU_ASSERT(fleet_stop(A) < BRANT_MS(10));
	fleet_end();
}

static void found_seedless(const char *settings, unsigned count)
{
	fleet_begin(count, 1, settings);
	fleet_start(A, "seeds=");
	fleet_run(BRANT_SECONDS(60));
	fleet_form(count);
}

TEST(a_lone_member_holds_a_lease_only_while_it_has_company)
{
	found_seedless("", 2);
	CU_ASSERT(lease_of(A) != TIME_NEVER && lease_of(B) != TIME_NEVER);
	fleet_crash(B);
	CONVERGES(5000);
	CHECK_EQUAL(lease_of(A), TIME_NEVER);
	brant_sim_pause(fleet.nodes[A].machine, BRANT_SECONDS(60));
	fleet_run(BRANT_SECONDS(61));
	fleet_start(B, "");
	CONVERGES(1000);
	CHECK_EQUAL(fleet.nodes[A].starts, 1);
	fleet_end();
}

TEST(a_seed_that_has_lost_its_memory_rejoins_with_its_actors)
{
	static const char *const strategies[] = { "", "membership.strategy=manual" };

	for (unsigned i = 0; i < 2 * ARRAY_COUNT(strategies) - 1; i++) {
		unsigned count = i == 2 ? 2 : 3;

		found_seedless(strategies[i % 2], count);
		fleet.may_split = true;
		fleet_crash(A);
		fleet_start(A, "seeds= data_dir=");
		fleet_run(BRANT_MS(200));
		CHECK_EQUAL(cluster_view(fleet_cluster(A))->count, 1);
		CONVERGES(8000);
		CHECK_EQUAL(fleet.nodes[A].starts, 2);
		CHECK_EQUAL(fleet.nodes[B].starts, count == 2 ? 2 : 1);
		CU_ASSERT(lease_of(A) != TIME_NEVER || i == 1);
		fleet_end();
	}
}

static void begin_two_clusters(uint64_t seed)
{
	fleet_begin(seed, 1, "");
	fleet.may_split = true;
	fleet_form(2);
	fleet_start(C, "seeds=");
	fleet_run(BRANT_SECONDS(10));
}

TEST(an_operator_joins_a_lone_member_to_a_cluster)
{
	begin_two_clusters(1);
	CHECK_EQUAL(cluster_join(fleet_cluster(A), fleet_address(C)), -EALREADY);
	CHECK_EQUAL(cluster_join(fleet_cluster(C), fleet_address(E)), 0);
	fleet_run(BRANT_SECONDS(40));
	CHECK_TEXT(fleet_serving(), "ABC");
	CHECK_EQUAL(lease_of(C), TIME_NEVER);
	CHECK_EQUAL(cluster_join(fleet_cluster(C), fleet_address(B)), 0);
	CONVERGES(1000);
	CHECK_EQUAL(fleet.nodes[C].starts, 1);
	fleet_end();
}

/* C lists A as a seed, but is told to found a cluster while it cannot reach it. */
static void found_apart(void)
{
	fleet_begin(1, 1, "");
	fleet.may_split = true;
	fleet_form(2);
	fleet_start(C, "");
	fleet_split("AB|C");
	fleet_run(BRANT_SECONDS(1));
	CHECK_EQUAL(cluster_join(fleet_cluster(C), fleet_address(C)), 0);
	fleet_run(BRANT_SECONDS(1));
	CHECK_TEXT(fleet_serving(), "ABC");
}

TEST(a_lone_member_joins_the_larger_cluster_that_its_seed_is_in)
{
	found_apart();
	fleet_heal();
	CONVERGES(1000);
	for (unsigned node = A; node <= C; node++)
		CHECK_EQUAL(fleet.nodes[node].starts, 1);
	CU_ASSERT(!fleet_logged("n0", "two_clusters"));
	fleet_end();
}

TEST(two_larger_clusters_stay_apart_and_are_reported)
{
	found_apart();
	fleet_start(D, "seeds=127.0.0.3:7000");
	fleet_run(BRANT_SECONDS(1));
	fleet_heal();
	fleet_run(BRANT_SECONDS(5));
	for (unsigned node = A; node <= D; node++) {
		CHECK_EQUAL(cluster_view(fleet_cluster(node))->count, 2);
		CHECK_EQUAL(fleet.nodes[node].starts, 1);
	}
	CU_ASSERT(fleet_logged("n0", "127.0.0.3:7000: two_clusters"));

	/* As the report advises. */
	for (unsigned node = C; node <= D; node++)
		fleet_stop(node);
	for (unsigned node = C; node <= D; node++)
		fleet_start(node, "");
	CONVERGES(2000);
	fleet_end();
}

static bool has_given_up(void *argument)
{
	(void)argument;
	return !cluster_own_status(fleet_cluster(C));
}

TEST(a_lone_member_that_gave_its_cluster_up_in_vain_founds_it_again)
{
	begin_two_clusters(1);
	cluster_join(fleet_cluster(C), fleet_address(B));
	REQUIRE(brant_sim_run_until(fleet.sim, has_given_up, NULL, BRANT_SECONDS(1), NULL) == 0);
	fleet_split("AB|C");
	CHECK_TEXT(fleet_serving(), "AB");
	fleet_run(BRANT_SECONDS(10));
	CHECK_TEXT(fleet_serving(), "ABC");
	CHECK_EQUAL(lease_of(C), TIME_NEVER);
	CHECK_EQUAL(fleet.nodes[C].starts, 1);
	fleet_end();
}

static bool sees_newcomer_up(void *argument)
{
	(void)argument;
	return fleet_view(A, C) && fleet_view(A, C)->status == BRANT_MEMBER_UP;
}

/* It was up on its own, and then the others see it up before it knows. */
TEST(a_newcomer_that_is_paused_at_once_runs_no_handler_after_its_removal)
{
	for (unsigned seed = 1; seed <= BY_BUILD(20, 6, 6); seed++) {
		begin_two_clusters(seed);
		cluster_join(fleet_cluster(C), fleet_address(A));
		REQUIRE(!brant_sim_run_until(fleet.sim, sees_newcomer_up, NULL, BRANT_SECONDS(2),
					     NULL));
		brant_sim_pause(fleet.nodes[C].machine, BRANT_SECONDS(8));
		fleet_run(BRANT_SECONDS(9));
		CHECK_EQUAL(fleet.nodes[C].starts, 2);
		CONVERGES(2000);
		fleet_end();
	}
}

TEST(a_minority_of_the_seeds_founds_a_cluster_only_at_an_operators_word)
{
	fleet_begin(1, 3, "");
	fleet_start(A, "");
	fleet_run(BRANT_SECONDS(30));
	CHECK_TEXT(fleet_serving(), "");
	CU_ASSERT(fleet_logged("n0", "run 'brantctl join 127.0.0.1:7000' here"));
	CHECK_EQUAL(cluster_join(fleet_cluster(A), fleet_address(A)), 0);
	CHECK_TEXT(fleet_serving(), "A");
	fleet_form(3);
	fleet_end();
}

static void count_request(void *requests)
{
	++*(unsigned *)requests;
}

TEST(an_operator_downs_or_dismisses_any_member_from_any_other)
{
	for (unsigned node = A; node <= C; node++) {
		unsigned requests = 0;

		fleet_begin(node, 3, "");
		fleet_form(3);
		CHECK_EQUAL(cluster_down(fleet_cluster(B), 1), -ENOENT);
		CHECK_EQUAL(cluster_dismiss(fleet_cluster(B), 1), -ENOENT);
		CHECK_EQUAL(cluster_down(fleet_cluster(B), fleet_incarnation(node)), 0);
		fleet_run(BRANT_MS(500));
		CONVERGES(1500);
		for (unsigned other = A; other <= C; other++)
			CHECK_EQUAL(fleet.nodes[other].starts, 1 + (other == node));
		brant_node_on_leave_request(fleet_node(node), count_request, &requests);
		CHECK_EQUAL(cluster_dismiss(fleet_cluster(B), fleet_incarnation(node)), 0);
		fleet_run(BRANT_SECONDS(1));
		CHECK_EQUAL(requests, 1);
		fleet_end();
	}
}

static int refuse_to_store(brant_node *node, const struct recollection *recollection,
			   brant_error *error)
{
	(void)node;
	(void)recollection;
	snprintf(error->text, sizeof(error->text), "the disk is full");
	return -ENOSPC;
}

TEST(a_node_that_cannot_store_the_list_stays_out_until_it_can)
{
	for (unsigned node = A; node <= B; node++) {
		struct platform *platform;
		struct platform sound;
		brant_error why;

		fleet_begin(node, 3, "");
		fleet_form(3);
		platform = &fleet.nodes[node].machine->platform;
		sound = *platform;
		platform->remember = refuse_to_store;
		fleet_start(D, "");
		fleet_run(BRANT_SECONDS(15));
		CHECK_TEXT(fleet_serving(), node == A ? "BCD" : "ACD");
		CU_ASSERT(fleet_logged(fleet_node(node)->config->name, "the disk is full"));
		cluster_explain(fleet_cluster(node), &why);
		CU_ASSERT(strstr(why.text, "cannot store") != NULL);
		*platform = sound;
		CONVERGES(2000);
		fleet_end();
	}
}

TEST(a_graceful_leave_waits_for_no_heartbeat)
{
	static const unsigned order[] = { C, A, E, B, D };

	fleet_begin(1, 3, "");
	fleet_form(5);
	for (unsigned i = 0; i < ARRAY_COUNT(order); i++) {
		CU_ASSERT(fleet_stop(order[i]) < BRANT_MS(50));
		CONVERGES(50);
		fleet_run(BRANT_MS(470));
	}
	CU_ASSERT(!strstr(brant_sim_log(fleet.sim), "warning"));
	fleet_end();
}

/* One thread cannot wait in several stops, so each node is taken through the first step apart. */
TEST(all_leave_at_once_and_form_again)
{
	for (unsigned seed = 0; seed < BY_BUILD(10, 3, 3); seed++) {
		uint64_t began_ns;

		fleet_begin(seed, 3, "");
		fleet_form(5);
		began_ns = brant_sim_now(fleet.sim);
		for (unsigned node = A; node <= E; node++) {
			atomic_store(&fleet_cluster(node)->departure, DEPARTURE_LEAVE);
			node_wake(fleet_node(node));
		}
		for (unsigned i = 0; i < 5; i++)
			fleet_stop((seed + i * (1 + seed / 5)) % 5);
		CU_ASSERT(brant_sim_now(fleet.sim) - began_ns < BRANT_SECONDS(1));
		CU_ASSERT(!strstr(brant_sim_log(fleet.sim), "warning"));
		for (unsigned node = A; node <= E; node++)
			fleet_start(node, "");
		CONVERGES(6000);
		fleet_end();
	}
}

TEST(a_node_that_leaves_during_a_partition_stops_when_its_lease_ends)
{
	for (unsigned node = A; node <= B; node++) {
		fleet_begin(node, 3, "");
		fleet_form(3);
		fleet_split(node == A ? "A|BC" : "B|AC");
		CU_ASSERT(fleet_stop(node) < BRANT_MS(4100));
		CU_ASSERT(!strstr(brant_sim_log(fleet.sim), "shutdown.timeout"));
		CONVERGES(1000);
		CHECK_EQUAL(fleet.nodes[C].starts, 1);
		fleet_end();
	}
}

TEST(a_leaving_node_that_accuses_healthy_peers_downs_none_of_them)
{
	for (unsigned node = A; node <= B; node++) {
		fleet_begin(node, 3, "");
		fleet_form(5);
		/* As one that is overloaded, it misses much of what it is sent. */
		brant_sim_cut(fleet.sim, fleet.nodes[D].machine, fleet.nodes[node].machine);
		brant_sim_cut(fleet.sim, fleet.nodes[E].machine, fleet.nodes[node].machine);
		for (unsigned i = 0; i < 300 && fleet_view(node, D)->is_reachable; i++)
			fleet_run(BRANT_MS(10));
		atomic_store(&fleet_cluster(node)->departure, DEPARTURE_LEAVE);
		fleet_run(BRANT_SECONDS(15));
		fleet_stop(node);
		CONVERGES(5000);
		for (unsigned other = A; other <= E; other++)
			CU_ASSERT(other == node || fleet.nodes[other].starts == 1);
		fleet_end();
	}
}

static void check_majority_is_reachable(unsigned node)
{
	for (unsigned other = C; node >= C && other <= E; other++)
		CU_ASSERT(fleet_view(node, other)->is_reachable);
}

TEST(a_majority_that_has_lost_its_leader_accuses_none_of_its_own)
{
	for (unsigned seed = 0; seed < 10; seed++) {
		fleet_begin(seed, 3, "");
		fleet_form(5);
		fleet_run(BRANT_MS(23) * seed);
		fleet.on_change = check_majority_is_reachable;
		fleet_split("AB|CDE");
		fleet_run(BRANT_SECONDS(5));
		CHECK_EQUAL(cluster_view(fleet_cluster(D))->count, 3);
		fleet_end();
	}
}

TEST(each_strategy_keeps_its_side_and_the_rest_rejoin)
{
	static const struct {
		const char *settings, *sides, *kept;
	} cases[] = {
		{ "", "ACE|BD", "ACE" },
		{ "", "AB|CDE", "CDE" },
		{ "", "AB|CD", "AB" },
		{ "", "A|B", "A" },
		{ "", "AB|CD|E", "" },
		{ "membership.strategy=static-quorum membership.quorum_size=4", "A|BCDE", "BCDE" },
		{ "membership.strategy=static-quorum membership.quorum_size=4", "ABC|DE", "" },
		{ "membership.strategy=keep-oldest", "AE|BCD", "AE" },
		{ "membership.strategy=keep-oldest", "A|BCDE", "BCDE" },
		{ "membership.strategy=manual", "AB|C", "ABC" },
	};

	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		unsigned count = 0;

		for (const char *letter = cases[i].sides; *letter; letter++)
			count += *letter != '|';
		fleet_begin(i, 1, cases[i].settings);
		fleet_form(count);
		fleet_split(cases[i].sides);
		fleet_run(BRANT_SECONDS(12));
		CHECK_TEXT(fleet_serving(), cases[i].kept);
		fleet_heal();
		CONVERGES(6000);
		for (unsigned node = A; node < count; node++)
			CHECK_EQUAL(fleet.nodes[node].starts,
				    strchr(cases[i].kept, 'A' + (int)node) ? 1 : 2);
		fleet_end();
	}
}

TEST(a_member_that_misses_the_news_that_it_leads_is_told_again)
{
	fleet_begin(1, 1, "");
	fleet_form(2);
	brant_sim_cut(fleet.sim, fleet.nodes[A].machine, fleet.nodes[B].machine);
	cluster_leave(fleet_cluster(A));
	fleet_run(BRANT_MS(50));
	REQUIRE(fleet_view(A, B)->is_leader && !fleet_view(B, B)->is_leader);
	fleet_heal();
	fleet_run(BRANT_MS(700));
	CU_ASSERT(fleet_view(B, B)->is_leader);
	fleet_end();
}
