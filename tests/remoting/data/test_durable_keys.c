/* Keys that are kept in each node's journal. */
#include "tests/remoting/data/clerk.h"

#define DURABLE "data.durable=kept/* "
#define HEALING_NS BRANT_SECONDS(30)

static void restart_all(void)
{
	for (unsigned node = 0; node < fleet.count; node++)
		fleet_crash(node);
	for (unsigned node = 0; node < fleet.count; node++)
		fleet_start(node, "");
	REQUIRE(fleet_converge(HEALING_NS) != TIME_NEVER);
}

TEST(durable_keys_outlive_the_whole_cluster_again_and_again)
{
	replicas_form(3, DURABLE "data.prune_after=1s");
	CHECK_EQUAL(fill_set(A, "kept/many", 0, 2000, 100), 0);
	CHECK_EQUAL(UPDATE(A, "kept/set", WITH("old"), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(A, "kept/set", WITH("new")), 0);
	CHECK_EQUAL(UPDATE(B, "kept/set", WITHOUT("old")), 0);
	CHECK_EQUAL(UPDATE(B, "kept/empty", BRANT_FLAG), 0);
	CHECK_EQUAL(UPDATE(B, "fleeting", PLUS(1), AT_ALL), 0);
	CHECK_EQUAL(DELETE(C, "kept/gone"), 0);
	for (unsigned round = 1; round <= 3; round++) {
		for (unsigned node = A; node <= C; node++)
			CHECK_EQUAL(UPDATE(node, "kept/n", PLUS(1)), 0);
		restart_all();
		fleet_run(BRANT_SECONDS(4) * round);
		for (unsigned node = A; node <= C; node++) {
			CHECK_EQUAL(number_at(node, "kept/n"), 3 * round);
			CHECK_TEXT(elements_at(node, "kept/set"), "new ");
			CHECK_EQUAL(row_at(node, "kept/many").count, 2000);
			CHECK_EQUAL(GET(node, "kept/empty"), 0);
			CHECK_EQUAL(GET(node, "kept/gone"), -EIDRM);
			CHECK_EQUAL(GET(node, "fleeting"), -ENOENT);
		}
	}
	CU_ASSERT(row_at(A, "kept/n").is_durable);
	fleet_end();
}

TEST(a_replica_acknowledges_only_what_it_has_stored)
{
	replicas_form(2, DURABLE);
	brant_sim_set_journal(machine(B), &(brant_sim_journal){ .delay_ns = BRANT_MS(200) }, NULL);
	CHECK_EQUAL(UPDATE(A, "kept/n", PLUS(5), AT_ALL), 0);
	fleet_crash(A);
	fleet_crash(B);
	fleet_start(B, "");
	CHECK_EQUAL(number_at(B, "kept/n"), 5);
	fleet_end();
}

TEST(requests_that_wait_for_the_journal_keep_their_order)
{
	static struct clerk clerk;

	replicas_form(1, DURABLE);
	CHECK_EQUAL(UPDATE(A, "kept/set", WITH("a")), 0);
	brant_sim_set_journal(machine(A), &(brant_sim_journal){ .delay_ns = BRANT_MS(50) }, NULL);
	fleet_crash(A);
	fleet_start(A, "");
	clerk_hire(&clerk, A);
	CHECK_EQUAL(CALL(&clerk, subscribe, "kept/set"), 0);
	CHECK_EQUAL(CALL(&clerk, unsubscribe, "kept/set"), 0);
	CHECK_EQUAL(CALL(&clerk, update, "kept/set", WITHOUT("a"), .is_one_way = true), 0);
	CHECK_EQUAL(CALL(&clerk, update, "kept/set", WITH("b"), .is_one_way = true), 0);
	CHECK_EQUAL(UPDATE(A, "other", PLUS(1)), 0);
	CHECK_TEXT(elements_at(A, "kept/set"), "b ");
	CHECK_EQUAL(status_at(A).subscriptions, 0);
	fleet_stop(A);
	fleet_start(A, "");
	CHECK_TEXT(elements_at(A, "kept/set"), "b ");
	fleet_end();
}

TEST(a_write_that_the_journal_fails_is_stored_once_it_is_back)
{
	replicas_form(1, DURABLE "log.level=error");
	brant_sim_set_journal(machine(A), &(brant_sim_journal){ .failure = 1 }, NULL);
	CHECK_EQUAL(UPDATE(A, "kept/n", PLUS(1)), -EIO);
	CU_ASSERT(answer->reason == BRANT_REASON_WRITE_FAILED && answer->is_applied);
	CU_ASSERT(*answer->text);
	CHECK_EQUAL(UPDATE(A, "other", PLUS(1)), 0);
	brant_sim_set_journal(machine(A), NULL, NULL);
	fleet_run(BRANT_SECONDS(10));
	restart_all();
	CHECK_EQUAL(number_at(A, "kept/n"), 1);
	fleet_end();
}

TEST(a_node_that_returns_long_after_it_was_pruned_does_not_count_twice)
{
	replicas_form(3, DURABLE "data.prune_after=1s");
	CHECK_EQUAL(UPDATE(A, "kept/n", PLUS(1), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(C, "kept/n", PLUS(10), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(C, "kept/set", WITH("stale"), AT_ALL), 0);
	fleet_crash(C);
	CHECK_EQUAL(UPDATE(A, "kept/set", WITHOUT("stale"), AT_MAJORITY), 0);
	fleet_run(BRANT_SECONDS(60));
	CU_ASSERT(total_of(DATA_PRUNED) > 0);
	fleet_start(C, "");
	fleet_run(BRANT_SECONDS(10));
	for (unsigned node = A; node <= C; node++) {
		CHECK_EQUAL(number_at(node, "kept/n"), 11);
		CHECK_TEXT(elements_at(node, "kept/set"), "");
	}
	fleet_end();
}

TEST(a_node_that_returns_brings_the_elements_that_only_it_had_stored)
{
	replicas_form(3, DURABLE "data.prune_after=1s");
	CHECK_EQUAL(UPDATE(C, "kept/set", WITH("first"), AT_ALL), 0);
	CHECK_EQUAL(UPDATE(C, "kept/set", WITH("second")), 0);
	fleet_crash(C);
	fleet_run(BRANT_SECONDS(20));
	CHECK_TEXT(elements_at(A, "kept/set"), "first ");
	fleet_start(C, "");
	fleet_run(BRANT_SECONDS(10));
	CHECK_TEXT(elements_at(A, "kept/set"), "first second ");
	fleet_end();
}

TEST(new_members_are_no_majority_while_the_holders_cannot_read_their_journals)
{
	replicas_form(3, MANUAL DURABLE "log.level=error");
	CHECK_EQUAL(UPDATE(A, "kept/n", PLUS(5), AT_ALL), 0);
	for (unsigned node = A; node <= C; node++)
		brant_sim_set_journal(machine(node), &(brant_sim_journal){ .is_unreachable = true },
				      NULL);
	restart_all();
	fleet_form(7);
	fleet_run(BRANT_SECONDS(5));
	CHECK_EQUAL(GET(D, "kept/n", AT_MAJORITY), -ETIMEDOUT);
	CHECK_EQUAL(UPDATE(D, "other", PLUS(1), AT_MAJORITY), 0);
	CHECK_EQUAL(GET(A, "kept/n"), -EIO);
	CHECK_EQUAL(answer->reason, BRANT_REASON_JOURNAL_UNAVAILABLE);
	for (unsigned node = A; node <= C; node++)
		brant_sim_set_journal(machine(node), NULL, NULL);
	CHECK_EQUAL(GET(D, "kept/n", AT_MAJORITY, .timeout_ns = HEALING_NS), 0);
	fleet_end();
}

TEST(a_key_that_is_durable_on_only_one_node_comes_to_rest)
{
	uint64_t repairs;

	replicas_form(2, "data.prune_after=1s");
	fleet_start(C, DURABLE);
	REQUIRE(fleet_converge(HEALING_NS) != TIME_NEVER);
	CHECK_EQUAL(UPDATE(B, "kept/n", PLUS(5), AT_ALL), 0);
	fleet_stop(B);
	fleet_run(BRANT_SECONDS(15));
	repairs = total_of(DATA_REPAIRS);
	fleet_run(BRANT_SECONDS(15));
	CHECK_EQUAL(total_of(DATA_REPAIRS), repairs);
	CHECK_EQUAL(number_at(C, "kept/n"), 5);
	fleet_end();
}
