/* Consistency levels, and how replicas come together after a partition. */
#include <stdio.h>

#include "tests/remoting/data/clerk.h"

/* Only requests carry anything. */
#define SILENT "data.gossip=3600s data.repair=3600s "
#define DEADLINE .timeout_ns = BRANT_MS(200)
#define AT_LEAST(count) .consistency = BRANT_N_REPLICAS, .replicas = (count)
#define HEALING_NS BRANT_SECONDS(15)

static struct clerk clerk;

static unsigned count_holders(const char *key)
{
	unsigned count = 0;

	for (unsigned node = 0; node < fleet.count; node++)
		count += GET(node, key) == 0;
	return count;
}

TEST(a_write_is_on_as_many_replicas_as_its_level_asks_when_it_succeeds)
{
	static const struct {
		brant_consistency level;
		unsigned replicas, expected;
	} cases[] = { { BRANT_LOCAL, 0, 1 },      { BRANT_N_REPLICAS, 1, 1 },
		      { BRANT_N_REPLICAS, 2, 2 }, { BRANT_N_REPLICAS, 9, 5 },
		      { BRANT_MAJORITY, 0, 3 },   { BRANT_ALL, 0, 5 } };

	replicas_form(5, SILENT);
	for (unsigned i = 0; i < ARRAY_COUNT(cases); i++) {
		char key[] = { (char)('a' + i), '\0' };
		unsigned replicas;

		CHECK_EQUAL(UPDATE(C, key, PLUS(1), cases[i].level, cases[i].replicas), 0);
		replicas = answer->replicas;
		CU_ASSERT(replicas >= cases[i].expected && count_holders(key) >= replicas);
		CHECK_EQUAL(GET(C, key, .consistency = cases[i].level, cases[i].replicas), 0);
		CU_ASSERT(answer->replicas >= cases[i].expected);
	}
	CHECK_EQUAL(count_holders("a"), 1);
	CHECK_EQUAL(GET(A, "none", AT_ALL), -ENOENT);
	fleet_end();
}

TEST(in_a_partition_each_level_succeeds_or_ends_at_its_deadline)
{
	uint64_t began_ns;

	replicas_form(5, MANUAL);
	fleet_split("ABC|DE");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_MAJORITY), 0);
	CHECK_EQUAL(GET(B, "n", AT_MAJORITY), 0);
	CHECK_EQUAL(UPDATE(D, "n", PLUS(10)), 0);
	CHECK_EQUAL(UPDATE(D, "n", PLUS(100), AT_LEAST(2)), 0);
	CHECK_EQUAL(number_at(E, "n"), 110);

	began_ns = brant_sim_now(fleet.sim);
	CHECK_EQUAL(UPDATE(D, "n", PLUS(1000), AT_MAJORITY, DEADLINE), -ETIMEDOUT);
	CU_ASSERT(answer->reason == BRANT_REASON_TIMEOUT && answer->is_applied && *answer->text);
	CHECK_EQUAL(answer->replicas, 2);
	CHECK_EQUAL((brant_sim_now(fleet.sim) - began_ns) / BRANT_MS(20), 10);
	CHECK_EQUAL(GET(E, "n", AT_LEAST(3), DEADLINE), -ETIMEDOUT);
	CHECK_EQUAL(brant_data_value(answer).type, 0);
	CHECK_EQUAL(DELETE(A, "gone", AT_ALL, DEADLINE), -ETIMEDOUT);

	clerk_hire(&clerk, A);
	began_ns = brant_sim_now(fleet.sim);
	CHECK_EQUAL(CALL(&clerk, get, "n", AT_ALL, .tag = 3), 0);
	fleet_run(BRANT_SECONDS(10));
	CU_ASSERT(clerk.count == 1 && clerk.last.tag == 3 && !clerk.last.is_failed_ask);
	CHECK_EQUAL(clerk.last.reason, BRANT_REASON_TIMEOUT);
	CHECK_EQUAL((clerk.last.at_ns - began_ns) / BRANT_MS(100), 30);

	fleet_heal();
	CU_ASSERT(replicas_await("n", HEALING_NS) && replicas_await("gone", HEALING_NS));
	CHECK_EQUAL(number_at(A, "n"), 1111);
	CHECK_EQUAL(GET(E, "gone"), -EIDRM);
	fleet_end();
}

TEST(a_request_outlasts_a_partition_that_heals_before_its_deadline)
{
	replicas_form(3, MANUAL);
	clerk_hire(&clerk, A);
	fleet_split("A|BC");
	CHECK_EQUAL(CALL(&clerk, update, "n", PLUS(1), AT_ALL, .timeout_ns = BRANT_SECONDS(60)), 0);
	CHECK_EQUAL(CALL(&clerk, get, "n", AT_ALL, .timeout_ns = BRANT_SECONDS(60)), 0);
	fleet_run(BRANT_SECONDS(20));
	CHECK_EQUAL(clerk.count, 0);
	fleet_heal();
	fleet_run(HEALING_NS);
	CU_ASSERT(clerk.count == 2 && !clerk.notes[0].reason && !clerk.notes[1].reason);
	CHECK_EQUAL(number_at(C, "n"), 1);
	fleet_end();
}

TEST(past_the_most_requests_that_wait_the_next_changes_nothing)
{
	replicas_form(2, MANUAL "data.requests=3");
	clerk_hire(&clerk, A);
	fleet_split("A|B");
	clerk_call(&clerk, brant_data_update_sized, REQUEST("n", PLUS(1), AT_ALL, DEADLINE), 3);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(10), AT_ALL), -EAGAIN);
	CU_ASSERT(answer->reason == BRANT_REASON_TOO_MANY_ASKS && !answer->is_applied);
	CU_ASSERT(strstr(answer->text, "data.requests") != NULL);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(100)), 0);
	CHECK_EQUAL(number_at(A, "n"), 103);
	CHECK_EQUAL(status_at(A).requests, 3);
	fleet_run(BRANT_MS(300));
	CHECK_EQUAL(clerk.count, 3);
	CHECK_EQUAL(status_at(A).requests, 0);
	fleet_end();
}

TEST(a_read_merges_the_replicas_and_repairs_them)
{
	replicas_form(3, SILENT);
	CHECK_EQUAL(UPDATE(A, "set", WITH("old"), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(A, "set", WITH("a")), 0);
	CHECK_EQUAL(UPDATE(B, "set", WITHOUT("old")), 0);
	CHECK_EQUAL(UPDATE(C, "set", WITH("c")), 0);
	CHECK_EQUAL(DELETE(A, "gone"), 0);
	fleet_run(BRANT_SECONDS(1));
	CHECK_TEXT(elements_at(C, "set"), "c old ");
	REQUIRE(GET(C, "set", AT_ALL) == 0);
	CHECK_EQUAL(brant_value_count((brant_value[]){ brant_data_value(answer) }), 2);
	CHECK_EQUAL(GET(C, "gone", AT_ALL), -EIDRM);
	fleet_run(BRANT_MS(100));
	for (unsigned node = A; node <= C; node++)
		CHECK_TEXT(elements_at(node, "set"), "a c ");
	CHECK_EQUAL(GET(C, "gone"), -EIDRM);
	fleet_end();
}

/* Its own delta is empty, or tells of less than the caller has seen. */
TEST(a_write_that_finds_its_change_made_still_puts_it_on_the_replicas)
{
	brant_change add = { BRANT_DATA_ADD, .value = brant_text("x") };

	replicas_form(3, SILENT);
	CHECK_EQUAL(UPDATE(A, "gset", BRANT_GSET, &add, 1), 0);
	CHECK_EQUAL(UPDATE(A, "gset", BRANT_GSET, &add, 1, AT_ALL), 0);
	CHECK_EQUAL(row_at(C, "gset").count, 1);
	CHECK_EQUAL(UPDATE(A, "orset", WITH("x"), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(A, "orset", WITHOUT("x")), 0);
	CHECK_EQUAL(UPDATE(A, "orset", WITHOUT("x"), AT_ALL), 0);
	CHECK_TEXT(elements_at(C, "orset"), "");
	CHECK_EQUAL(UPDATE(A, "empty", BRANT_ORMAP, AT_ALL), 0);
	CHECK_EQUAL(count_holders("empty"), 3);
	fleet_end();
}

TEST(a_deletion_beats_concurrent_updates_and_reaches_a_later_member)
{
	replicas_form(3, MANUAL);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL), 0);
	fleet_split("A|BC");
	CHECK_EQUAL(DELETE(A, "n"), 0);
	fleet_run(BRANT_SECONDS(20));
	CHECK_EQUAL(UPDATE(B, "n", PLUS(1), AT_MAJORITY), 0);
	fleet_heal();
	CU_ASSERT(replicas_await("n", HEALING_NS));
	fleet_form(4);
	CU_ASSERT(replicas_await("n", HEALING_NS));
	for (unsigned node = A; node <= D; node++)
		CHECK_EQUAL(UPDATE(node, "n", PLUS(1)), -EIDRM);
	fleet_end();
}

TEST(two_types_made_apart_both_live_on_until_the_key_is_deleted)
{
	size_t count;

	replicas_form(2, MANUAL);
	fleet_split("A|B");
	CHECK_EQUAL(UPDATE(A, "k", WITH("x")), 0);
	CHECK_EQUAL(UPDATE(B, "k", PLUS(1)), 0);
	fleet_run(BRANT_SECONDS(20));
	fleet_heal();
	fleet_run(HEALING_NS);
	CHECK_EQUAL(UPDATE(A, "k", PLUS(1), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(B, "k", WITH("y"), AT_ALL), 0);
	for (unsigned node = A; node <= B; node++) {
		CHECK_TEXT(elements_at(node, "k"), "x y ");
		REQUIRE(GET(node, "k", BRANT_GCOUNTER, AT_ALL) == 0);
		CU_ASSERT(answer->has_other_types && number_of(brant_data_value(answer)) == 2);
		CHECK_EQUAL(UPDATE(node, "k", BRANT_FLAG), -EPROTOTYPE);
		CU_ASSERT(list_keys(node, "", 0, &count)->rows[0].has_other_types && count == 2);
	}
	CHECK_EQUAL(total_of(DATA_CONFLICTS), 2);
	CHECK_EQUAL(DELETE(A, "k", AT_ALL), 0);
	CHECK_EQUAL(GET(B, "k", BRANT_GCOUNTER), -EIDRM);
	fleet_end();
}

TEST(a_node_that_never_used_data_still_holds_a_replica)
{
	fleet_begin(1, 3, "");
	fleet_form(3);
	CU_ASSERT_FALSE(status_at(B).has_started);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1), AT_ALL), 0);
	CHECK_EQUAL(answer->replicas, 3);
	fleet_crash(A);
	CHECK_EQUAL(number_at(C, "n"), 1);
	fleet_end();
}

TEST(a_node_that_has_not_joined_is_no_majority_and_brings_its_writes_along)
{
	fleet_begin(1, 3, "");
	fleet_start(A, "");
	CHECK_EQUAL(UPDATE(A, "n", PLUS(1)), 0);
	CHECK_EQUAL(UPDATE(A, "n", PLUS(2), AT_MAJORITY, DEADLINE), -ETIMEDOUT);
	CHECK_EQUAL(GET(A, "n", AT_ALL, DEADLINE), -ETIMEDOUT);
	fleet_form(3);
	fleet_run(BRANT_SECONDS(3));
	CHECK_EQUAL(number_at(C, "n"), 3);
	fleet_end();
}

TEST(an_idle_cluster_sends_little_however_many_keys_it_has)
{
	uint64_t before;
	char key[16];

	replicas_form(3, "");
	for (unsigned i = 0; i < 2000; i++) {
		sprintf(key, "key %u", i);
		UPDATE(i % 3, key, PLUS(1));
	}
	fleet_run(BRANT_SECONDS(3));
	CHECK_EQUAL(status_at(B).keys, 2000);
	before = total_of(DATA_SENT_BYTES);
	fleet_run(BRANT_SECONDS(20));
	CU_ASSERT((total_of(DATA_SENT_BYTES) - before) / 3 / 20 < 256);
	fleet_end();
}
