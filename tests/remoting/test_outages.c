/* Messages for nodes that are late, restarted or cut off, and datagrams that are bad. */
#include <stdlib.h>

#include "tests/remoting/pair.h"
#include "tests/support/budget.h"

TEST(messages_wait_in_order_for_a_seed_that_starts_late)
{
	lab = lab_create(10);
	lab_start(lab, A, (struct node_plan){ .seeds = LAB_SEED(A) | LAB_SEED(B) });
	probe_spawn(&here, lab, A, 0, NULL);
	probe_send(&here,
		   (struct errand){ .path = "brant://b/user/there", .count = 900, .size = 64 });
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(lab_ledger(lab, A).in_flight, 900);
	lab_start(lab, B, DEFAULTS);
	probe_spawn(&there, lab, B, 0, "there");
	for (unsigned i = 0; i < 100; i++) {
		probe_send(&here, (struct errand){ .path = "brant://b/user/there", .size = 64 });
		lab_run(lab, BRANT_MS(15));
	}
	check_all_crossed(1000);

	/* Now that every seed is known, there is nobody left to wait for. */
	probe_send(&here, (struct errand){ .path = "brant://z/user/there", .asks = true });
	CHECK_EQUAL(here.last_failure, BRANT_REASON_UNKNOWN_NODE);
	lab_destroy(lab);
}

TEST(messages_for_an_address_that_never_answers_die_at_the_deadline)
{
	start(11, DEFAULTS, DEFAULTS);
	probe_send(&here, (struct errand){ .path = "brant://10.0.0.3:7000/user/x",
					   .count = 3,
					   .asks = true });
	lab_run(lab, REMOTING_DEFAULT_CONNECT_NS - BRANT_MS(1));
	CHECK_EQUAL(here.failed_asks, 0);
	CHECK_EQUAL(lab_peer_count(lab, A), 2);
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(here.failed_asks, 3);
	CHECK_EQUAL(here.last_failure, BRANT_REASON_UNKNOWN_NODE);
	CHECK_EQUAL(lab_peer_count(lab, A), 1);
	lab_destroy(lab);
}

TEST(an_address_that_is_no_seed_is_dialled_once_under_any_alias)
{
	static struct probe twin[2];

	lab = lab_create(12);
	lab_start(lab, A, DEFAULTS);
	lab_start(lab, B, DEFAULTS);
	probe_spawn(&here, lab, A, 0, NULL);
	probe_spawn(&there, lab, B, 0, "there");
	probe_spawn(&twin[0], lab, A, 0, NULL);
	probe_spawn(&twin[1], lab, B, 0, "twin");
	there.answers = 10;
	probe_send(&here, (struct errand){ .path = "brant://10.0.0.2:7000/user/there",
					   .count = 10,
					   .size = 8 });
	probe_send(&twin[0], (struct errand){ .path = "brant://10.0.1.2:7000/user/twin",
					      .count = 10,
					      .size = 8 });
	lab_run(lab, BRANT_MS(100));
	CHECK_NOTES(here, 10);
	CHECK_NOTES(twin[1], 10);
	CHECK_EQUAL(lab_counter(lab, B, REMOTING_PEERS_MET), 1);
	lab_destroy(lab);
}

TEST(another_address_of_the_node_itself_is_local)
{
	static struct probe neighbour;

	start(13, DEFAULTS, DEFAULTS);
	probe_spawn(&neighbour, lab, A, 0, "neighbour");
	for (unsigned i = 0; i < 3; i++) {
		probe_send(&here, (struct errand){ .path = "brant://10.0.1.1:7000/user/neighbour",
						   .count = 5,
						   .size = 8 });
		lab_run(lab, BRANT_MS(1));
		CHECK_NOTES(neighbour, 5 * (i + 1));
		/* Long enough for the address to be forgotten. */
		lab_run(lab, BRANT_SECONDS(10) * (i == 1));
	}
	CHECK_EQUAL(lab_peer_count(lab, A), 1);
	lab_destroy(lab);
}

TEST(after_a_restart_a_ref_is_stale_and_a_path_still_works)
{
	brant_ref old;

	start(14, DEFAULTS, DEFAULTS);
	old = there.ref;
	lab_kill(lab, B);
	probe_send(&here, (struct errand){ old, .count = 3 });
	lab_start(lab, B, DEFAULTS); /* With no seed, so A has to notice. */
	probe_spawn(&there, lab, B, 0, "there");
	lab_run(lab, BRANT_SECONDS(2));
	CHECK_EQUAL(lab_ledger(lab, A).unconfirmed, 3);
	probe_send(&here, (struct errand){ old, .asks = true });
	CHECK_EQUAL(here.last_failure, BRANT_REASON_STALE_INCARNATION);
	here.sent = 0;
	probe_send(&here, (struct errand){ .path = "brant://b/user/there", .size = 8 });
	lab_run(lab, BRANT_MS(1));
	check_all_crossed(1);
	lab_destroy(lab);
}

TEST(a_path_waits_for_a_node_that_said_goodbye_to_come_back)
{
	start(15, DEFAULTS, DEFAULTS);
	remoting_goodbye(lab->nodes[B].remoting);
	lab_kill(lab, B);
	lab_run(lab, BRANT_MS(1));
	probe_send(&here, (struct errand){ .path = "brant://b/user/there", .size = 8 });
	lab_run(lab, BRANT_SECONDS(1));
	lab_start(lab, B, DEFAULTS);
	probe_spawn(&there, lab, B, 0, "there");
	lab_run(lab, BRANT_SECONDS(2));
	check_all_crossed(1);
	lab_destroy(lab);
}

TEST(a_cut_past_the_limit_settles_every_message_and_then_heals)
{
	brant_ledger ledger;

	start(16, DEFAULTS, DEFAULTS);
	lab->nodes[B].is_cut = true;
	probe_send(&here, (struct errand){ there.ref, .count = 2000, .size = 700 });
	lab_run(lab, REMOTING_DEFAULT_SILENCE_NS + BRANT_MS(500));
	ledger = lab_ledger(lab, A);
	CU_ASSERT(ledger.unconfirmed > 0 && ledger.unconfirmed < 2000);
	CHECK_EQUAL(ledger.unconfirmed + ledger.dead_letters[BRANT_REASON_CONNECTION_LOST], 2000);
	probe_send(&here, (struct errand){ there.ref, .asks = true });
	CHECK_EQUAL(here.last_failure, BRANT_REASON_GATED);

	lab->nodes[B].is_cut = false;
	lab_run(lab, BRANT_SECONDS(2));
	here.sent = 0;
	probe_send(&here, (struct errand){ there.ref, .count = 10, .size = 8 });
	lab_run(lab, BRANT_MS(1));
	check_all_crossed(10);
	lab_destroy(lab);
}

TEST(sending_into_a_hole_is_bounded_and_spares_other_peers)
{
	static struct probe others[2];

	start(17, (struct node_plan){ .budget_bytes = MIB(8) }, DEFAULTS);
	lab_start(lab, C, (struct node_plan){ .seeds = LAB_SEED(A) });
	probe_spawn(&others[0], lab, A, 0, NULL);
	probe_spawn(&others[1], lab, C, 0, NULL);
	lab->nodes[B].is_cut = true;
	for (unsigned i = 0; i < 12; i++) {
		probe_send(&here, (struct errand){ there.ref, .count = 1000, .size = 1000 });
		lab_run(lab, BRANT_MS(1));
	}
	probe_send(&others[0], (struct errand){ others[1].ref, .count = 100, .size = 64 });
	lab_run(lab, BRANT_MS(1));
	CU_ASSERT(here.refused > 0);
	CU_ASSERT(used_bytes(lab->nodes[A].system) <= MIB(8));
	CHECK_NOTES(others[1], 100);
	lab_destroy(lab);
}

static bool drop_data(struct lab *tapped, struct flight *flight)
{
	(void)tapped;
	return flight->to.port == LAB_PORT;
}

static struct flight *caught;

static bool catch_data(struct lab *tapped, struct flight *flight)
{
	if (!drop_data(tapped, flight) && !caught)
		caught = flight_copy(flight);
	return true;
}

/* Send B the caught datagram with one byte changed and @p size bytes, and see what it counts. */
static void check_dropped(size_t at, uint8_t flip, size_t size, enum remoting_counter reason)
{
	struct flight *flight = flight_create(caught->from, caught->to, size);
	uint64_t before = lab_counter(lab, B, reason);

	memset(flight->bytes, 0, size);
	memcpy(flight->bytes, caught->bytes, MIN(size, caught->size));
	if (at < size)
		flight->bytes[at] ^= flip;
	ether_send(&lab->ether, flight, lab->clock.now_ns);
	lab_run(lab, BRANT_MS(1));
	CHECK_EQUAL(lab_counter(lab, B, reason), before + 1);
}

TEST(bad_datagrams_are_counted_and_change_nothing)
{
	start(19, DEFAULTS, DEFAULTS);
	lab->tap = catch_data;
	probe_send(&here, (struct errand){ there.ref, .size = 32 });
	lab_run(lab, BRANT_MS(1));
	REQUIRE(caught);
	check_dropped(0, 0, caught->size, REMOTING_REPLAYED);
	check_dropped(0, 0, 0, REMOTING_MALFORMED);
	check_dropped(0, 0, 47, REMOTING_MALFORMED);
	check_dropped(0, 0, 20000, REMOTING_OVERSIZED);
	check_dropped(0, 2, caught->size, REMOTING_WRONG_VERSION);
	check_dropped(1, 1, caught->size, REMOTING_MALFORMED);
	check_dropped(2, 1, caught->size, REMOTING_WRONG_KEY);
	check_dropped(3, 1, caught->size, REMOTING_MALFORMED);
	check_dropped(5, 1, caught->size, REMOTING_UNKNOWN_SESSION);
	check_dropped(8, 2, caught->size, REMOTING_UNAUTHENTIC);
	check_dropped(15, 1, caught->size, REMOTING_UNAUTHENTIC);
	probe_send(&here, (struct errand){ there.ref, .size = 32 });
	lab_run(lab, BRANT_MS(1));
	check_all_crossed(2);
	free(caught);
	lab_destroy(lab);
}
