/* Refs to a node that was never met. B and C know only A, and C is given B's refs. */
#include "actors/ref.h"
#include "tests/remoting/observer.h"
#include "tests/remoting/pair.h"

static struct probe third; /* On C. */

static void begin(unsigned seed, unsigned more_seeds)
{
	start(seed, DEFAULTS, (struct node_plan){ .lcores = 2 });
	lab_start(lab, C, (struct node_plan){ .seeds = LAB_SEED(A) | more_seeds, .lcores = 2 });
	probe_spawn(&third, lab, C, 1, NULL);
	lab_run(lab, BRANT_MS(1));
	REQUIRE(lab_have_met(lab, A, C) && !lab_have_met(lab, B, C));
}

static brant_ref garbage(uint64_t number)
{
	return (brant_ref){ place_make(1000 + number, 0), there.ref.cell };
}

TEST(tells_wait_in_order_while_the_node_is_found_in_any_weather)
{
	for (unsigned seed = 0; seed < 20; seed++) {
		begin(seed, 0);
		lab->ether.weather =
			(struct weather){ seed % 3 * 10, seed % 2 * 20, BRANT_MS(seed % 4) };
		for (unsigned i = 0; i < 20; i++) {
			probe_send(&third, (struct errand){ there.ref, .count = 10, .size = 16 });
			lab_run(lab, BRANT_US(10) << i / 2);
		}
		lab_run(lab, BRANT_SECONDS(5));
		CHECK_NOTES(there, 200);
		CHECK_EQUAL(lab_counter(lab, C, REMOTING_SEARCHES), 1);
		lab_destroy(lab);
	}
}

TEST(an_ask_is_answered)
{
	begin(1, 0);
	there.answers = 1;
	probe_send(&third, (struct errand){ there.ref, .size = 8, .asks = true });
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(third, 1);
	lab_destroy(lab);
}

TEST(the_reply_to_a_forwarded_message_reaches_its_first_sender)
{
	begin(2, 0);
	third.answers = 1;
	probe_send(&here, (struct errand){ third.ref, .sender = &there.ref, .size = 8 });
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(there, 1);
	lab_destroy(lab);
}

TEST(a_watch_lasts_until_the_actor_stops)
{
	static struct observer observer;

	begin(3, 0);
	observer_spawn(&observer, lab, C);
	observer_watch(&observer, there.ref);
	lab_run(lab, BRANT_SECONDS(20));
	CHECK_EQUAL(observer.terminations, 0);
	CHECK_EQUAL(brant_stop(lab->nodes[B].guest, there.ref), 0);
	lab_run(lab, BRANT_MS(1));
	CHECK_EQUAL(observer.terminations, 1);
	CHECK_EQUAL(observer.last_reason, BRANT_REASON_NONE);
	observer_watch(&observer, garbage(0));
	CHECK_EQUAL(observer.terminations, 2);
	CHECK_EQUAL(observer.last_reason, BRANT_REASON_UNKNOWN_NODE);
	lab_destroy(lab);
}

static void check_fails_within(brant_ref ref, uint64_t limit_ns, brant_reason reason)
{
	third.last_failure = BRANT_REASON_NONE;
	probe_send(&third, (struct errand){ ref, .asks = true });
	lab_run(lab, limit_ns);
	CHECK_EQUAL(third.last_failure, reason);
}

TEST(a_ref_that_nobody_knows_fails_in_a_round_trip_and_then_at_once)
{
	begin(4, LAB_SEED(D)); /* A seed that never comes is waited for only at the start. */
	lab_run(lab, REMOTING_DEFAULT_CONNECT_NS);
	check_fails_within(garbage(0), BRANT_US(100), BRANT_REASON_UNKNOWN_NODE);
	check_fails_within(garbage(0), 0, BRANT_REASON_UNKNOWN_NODE);
	CHECK_EQUAL(lab_counter(lab, C, REMOTING_SEARCHES), 1);
	lab_destroy(lab);
}

TEST(a_silent_peer_holds_a_search_up_for_a_second)
{
	begin(5, 0);
	lab->nodes[A].is_cut = true;
	check_fails_within(there.ref, BRANT_MS(1001), BRANT_REASON_UNKNOWN_NODE);
	lab->nodes[A].is_cut = false;
	lab_run(lab, BRANT_SECONDS(1));
	there.answers = 1;
	check_fails_within(there.ref, BRANT_MS(1), BRANT_REASON_NONE);
	CHECK_EQUAL(third.received, 1);
	lab_destroy(lab);
}

TEST(a_ref_to_a_restarted_node_is_stale_whether_or_not_the_peer_knows)
{
	for (unsigned seeds = 0; seeds <= LAB_SEED(A); seeds++) {
		begin(6, 0);
		lab_kill(lab, B);
		lab_start(lab, B, (struct node_plan){ .seeds = seeds });
		lab_run(lab, BRANT_MS(1));
		check_fails_within(there.ref, BRANT_MS(1), BRANT_REASON_STALE_INCARNATION);
		lab_destroy(lab);
	}
}

TEST(a_ref_to_the_new_incarnation_is_found_before_the_restart_is_noticed)
{
	begin(7, LAB_SEED(D));
	lab_start(lab, D, (struct node_plan){ .seeds = LAB_SEED(C) });
	lab_run(lab, BRANT_MS(1));
	lab_kill(lab, D);
	lab_start(lab, D, (struct node_plan){ .seeds = LAB_SEED(A) });
	probe_spawn(&there, lab, D, 0, NULL);
	lab_run(lab, BRANT_MS(1));
	probe_send(&third, (struct errand){ there.ref, .size = 8 });
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(there, 1);
	lab_destroy(lab);
}

TEST(a_flood_of_garbage_refs_costs_few_datagrams_and_bounded_memory)
{
	struct system_status status;
	uint64_t number = 0;
	brant_ledger ledger;

	begin(8, 0);
	lab->nodes[C].control_datagrams = 0;
	for (unsigned ms = 0; ms < 200; ms++) {
		for (unsigned i = 0; i < 100; i++)
			probe_send(&third, (struct errand){ .to = garbage(number++) });
		lab_run(lab, BRANT_MS(1));
	}
	CU_ASSERT(lab->nodes[C].control_datagrams <= 21);
	system_read_status(lab->nodes[C].system, &status);
	CU_ASSERT(status.used_bytes < MIB(32));
	probe_send(&third, (struct errand){ .path = "brant://10.0.0.2:7000/user/there" });
	lab_run(lab, BRANT_MS(100));
	CHECK_EQUAL(there.received, 1);
	ledger = lab_ledger(lab, C);
	CHECK_EQUAL(ledger.in_flight, 0);
	CHECK_EQUAL(ledger.dead_letters[BRANT_REASON_UNKNOWN_NODE] +
			    ledger.dead_letters[BRANT_REASON_CONGESTED] + third.refused,
		    number);
	lab_destroy(lab);
}
