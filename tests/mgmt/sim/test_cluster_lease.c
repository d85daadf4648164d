/* The lease strategy, on whole nodes that share a database. The fleet fails any second cluster. */
#include "tests/mgmt/sim/fleet.h"

#define SETTINGS "membership.strategy=lease journal=postgresql://db/brant"
#define TAKEOVER_NS BRANT_MS(4500)
#define LONG_NS BRANT_SECONDS(20)

static void form(uint64_t seed, unsigned count)
{
	fleet_begin(seed, count, SETTINGS);
	fleet_form(count);
}

static void set_database(const char *nodes, brant_sim_journal faults)
{
	for (; *nodes; nodes++)
		brant_sim_set_journal(fleet.nodes[*nodes - 'A'].machine, &faults, NULL);
}

static void lose_database(const char *nodes)
{
	set_database(nodes, (brant_sim_journal){ .is_unreachable = true });
}

static void restart(unsigned node, bool forgets)
{
	fleet_crash(node);
	if (forgets)
		fleet_forget(node);
	fleet_start(node, "");
}

static void check_serving_later(const char *nodes)
{
	fleet_run(LONG_NS);
	CHECK_TEXT(fleet_serving(), nodes);
}

static void heal_and_end(void)
{
	fleet_heal();
	for (unsigned node = 0; node < fleet.count; node++)
		brant_sim_set_journal(fleet.nodes[node].machine, NULL, NULL);
	fleet_run(BRANT_SECONDS(1));
	CU_ASSERT(fleet_converge(LONG_NS) != TIME_NEVER);
	fleet_end();
}

static void check_takeover(unsigned dead)
{
	unsigned survivor = A + B - dead;

	fleet_crash(dead);
	fleet_run(TAKEOVER_NS);
	CU_ASSERT(!fleet_view(survivor, dead));
	check_serving_later(survivor == A ? "A" : "B");
}

TEST(either_of_two_outlives_the_other_and_comes_back_alone)
{
	for (unsigned seed = 0; seed < 8; seed++) {
		unsigned dead = seed % 2, survivor = A + B - dead;

		form(seed, 2);
		check_takeover(dead);
		CHECK_EQUAL(fleet.nodes[survivor].starts, 1);
		restart(survivor, seed & 2);
		CU_ASSERT(fleet_converge(TAKEOVER_NS) != TIME_NEVER);
		fleet_start(dead, "");
		heal_and_end();
	}
}

TEST(one_of_two_comes_back_alone_after_both_have_crashed)
{
	form(1, 2);
	fleet_crash(A);
	restart(B, false);
	check_serving_later("B");
	fleet_end();
}

TEST(the_half_that_reaches_the_database_goes_on_though_the_other_restarts)
{
	static const struct {
		const char *sides, *winners, *losers;
	} splits[] = { { "A|B", "A", "B" },
		       { "A|B", "B", "A" },
		       { "AB|CD", "AB", "CD" },
		       { "AB|CD", "CD", "AB" } };

	for (unsigned seed = 0; seed < 2 * ARRAY_COUNT(splits); seed++) {
		const char *winners = splits[seed / 2].winners, *losers = splits[seed / 2].losers;

		form(seed, 2 * strlen(winners));
		lose_database(losers);
		fleet_split(splits[seed / 2].sides);
		check_serving_later(winners);
		/* Two winners are a majority of what is left, and need the database no more. */
		lose_database(winners[1] ? winners : "");
		set_database(losers, (brant_sim_journal){ 0 });
		fleet.seed_count = strlen(losers);
		for (const char *loser = losers; *loser; loser++)
			restart(*loser - 'A', seed % 2);
		check_serving_later(winners);
		CHECK_EQUAL(fleet.nodes[*winners - 'A'].starts, 1);
		heal_and_end();
	}
}

TEST(of_two_that_race_for_the_database_exactly_one_goes_on)
{
	unsigned wins[2] = { 0 };

	for (unsigned seed = 0; seed < 16; seed++) {
		form(seed, 2);
		/* The leader asks first, so its first tries are made to fail. */
		lose_database("A");
		set_database("B", (brant_sim_journal){ .jitter_ns = BRANT_MS(40) });
		fleet_split("A|B");
		fleet_run(BRANT_MS(1700 + 50 * seed));
		set_database("A", (brant_sim_journal){ .failure_after_commit = 0.2 });
		fleet_run(LONG_NS);
		REQUIRE(strlen(fleet_serving()) == 1);
		wins[*fleet_serving() - 'A']++;
		CHECK_EQUAL(fleet.nodes[*fleet_serving() - 'A'].starts, 1);
		heal_and_end();
	}
	CU_ASSERT(wins[A] && wins[B]);
}

TEST(the_loser_founds_anew_whenever_the_winner_crashes)
{
	for (unsigned seed = 0; seed < 12; seed++) {
		form(seed, 2);
		fleet_split("A|B");
		fleet_run(BRANT_MS(1000 + 300 * seed));
		fleet_crash(A);
		check_serving_later("B");
		fleet_end();
	}
}

TEST(a_tie_that_has_healed_does_not_decide_the_next)
{
	for (unsigned seed = 0; seed < 6; seed++) {
		form(seed, 2);
		fleet_split("A|B");
		fleet_run(BRANT_MS(1100 + 80 * seed));
		fleet_heal();
		fleet_run(BRANT_SECONDS(2));
		check_takeover(A);
		CHECK_EQUAL(fleet.nodes[B].starts, 1);
		fleet_end();
	}
}

TEST(a_paused_survivor_does_nothing_once_the_other_has_founded_anew)
{
	form(1, 2);
	check_takeover(B);
	brant_sim_pause(fleet.nodes[A].machine, LONG_NS + BRANT_SECONDS(1));
	fleet_split("A|B");
	fleet_start(B, "");
	check_serving_later("B");
	check_serving_later("B");
	heal_and_end();
}

TEST(a_survivor_that_loses_a_slow_database_stops_before_the_other_founds_anew)
{
	for (unsigned seed = 0; seed < 6; seed++) {
		form(seed, 2);
		check_takeover(B);
		set_database("A", (brant_sim_journal){ .delay_ns = BRANT_MS(900) });
		fleet_split("A|B");
		fleet_start(B, "");
		fleet_run(BRANT_MS(300) * seed);
		check_serving_later("A");
		lose_database("A");
		check_serving_later("B");
		heal_and_end();
	}
}

TEST(without_the_database_a_majority_goes_on_and_a_tie_stops)
{
	form(1, 3);
	lose_database("ABC");
	fleet_crash(A);
	check_serving_later("BC");
	fleet_start(A, "");
	check_serving_later("BC");
	CU_ASSERT(fleet_view(B, A)->status == BRANT_MEMBER_JOINING);
	fleet_split("B|C");
	check_serving_later("");
	CU_ASSERT(fleet_logged("n1", "the cluster's lease cannot be used"));
	heal_and_end();
}

TEST(a_majority_that_remembers_founds_anew_and_fewer_need_an_operator)
{
	form(1, 5);
	for (unsigned node = A; node <= E; node++)
		fleet_crash(node);
	fleet_start(D, "");
	fleet_start(E, "");
	check_serving_later("");
	fleet_start(C, "");
	check_serving_later("CDE");
	fleet_crash(C);
	fleet_crash(D);
	restart(E, false);
	check_serving_later("");
	CHECK_EQUAL(cluster_join(fleet_cluster(E), fleet_address(E)), 0);
	check_serving_later("E");
	fleet_end();
}

TEST(a_member_with_another_database_says_so_and_breaks_no_tie)
{
	fleet_begin(1, 2, SETTINGS);
	fleet_start(A, "");
	fleet_start(B, "journal=postgresql://db/other");
	REQUIRE(fleet_converge(LONG_NS) != TIME_NEVER);
	fleet_split("A|B");
	check_serving_later("A");
	CU_ASSERT(fleet_logged("n1", "give every member the same journal"));
	fleet_end();
}

TEST(a_stored_charter_is_read_and_any_other_length_or_version_is_not)
{
	uint8_t sample[] = "\1\x88\x77\x66\x55\x44\x33\x22\x11\5\0\0\1\0\0\0\0"
			   "\2\0\0\x0a\x2e\x1d\1\0\0\x0a\x2e\x1d\2\0\0\x0a\x2e\x1d";
	uint8_t written[CHARTER_MAX_BYTES];
	size_t size = sizeof(sample) - 1;
	struct charter charter;

	REQUIRE(charter_read(sample, size, &charter));
	CU_ASSERT(charter.cluster == 0x1122334455667788 && charter.epoch == 0x1000005);
	CU_ASSERT(charter.count == 2 && charter.tiebreaker == charter.addresses[1]);
	CHECK_EQUAL(charter.addresses[0], UINT64_C(0x0a000001) << 16 | 7470);
	CU_ASSERT(charter_write(&charter, written) == size && memcmp(written, sample, size) == 0);
	CU_ASSERT(!charter_read(sample, size - 1, &charter));
	CU_ASSERT(!charter_read(sample, CHARTER_HEAD_BYTES, &charter));
	sample[0] = 2;
	CU_ASSERT(!charter_read(sample, size, &charter));
}
