/* Paths that are wide, narrower than both nodes believe, or dead. */
#include <string.h>

#include "tests/remoting/pair.h"

#define JUMBO ((struct node_plan){ .datagram_bytes = 8972 })

static size_t path_mtu_bytes;
static size_t longest_bytes;

static bool drop_long(struct lab *tapped, struct flight *flight)
{
	(void)tapped;
	if (flight->to.port == LAB_PORT)
		return true;
	longest_bytes = MAX(longest_bytes, flight->size);
	return flight->size + LINK_IP_UDP_HEADER_BYTES <= path_mtu_bytes;
}

static void start_on_path(unsigned seed, struct node_plan a, struct node_plan b, size_t mtu_bytes)
{
	start(seed, a, b);
	lab->tap = drop_long;
	path_mtu_bytes = mtu_bytes;
	longest_bytes = 0;
}

static void send_mixture(unsigned count)
{
	probe_send(&here, (struct errand){ there.ref, .count = count, .size_spread = 30000 });
}

static bool has_problem(const char *problem)
{
	const char *found = lab_peer(lab, A, B).problem;

	return found && strcmp(found, problem) == 0;
}

/* The peers are quick to meet again, so the problem has to be caught in passing. */
static bool fails_within(uint64_t limit_ns, const char *problem)
{
	for (uint64_t end_ns = lab->clock.now_ns + limit_ns; lab->clock.now_ns < end_ns;) {
		lab_run(lab, BRANT_MS(10));
		if (has_problem(problem))
			return true;
	}
	return false;
}

TEST(datagrams_are_as_long_as_the_smaller_mtu_allows)
{
	const struct node_plan plans[] = { JUMBO, JUMBO, DEFAULTS, JUMBO };

	for (unsigned i = 0; i < 3; i++) {
		start_on_path(i, plans[i], plans[i + 1], 9000);
		send_mixture(100);
		lab_run(lab, BRANT_MS(10));
		check_all_crossed(100);
		CHECK_EQUAL(longest_bytes, i ? 1472 : 8968);
		lab_destroy(lab);
	}
}

TEST(a_narrow_path_is_named_and_used_until_it_widens)
{
	start_on_path(3, JUMBO, JUMBO, 9000);
	send_mixture(300);
	lab_run(lab, BRANT_MS(10));
	path_mtu_bytes = 1500;
	send_mixture(300);
	lab_run(lab, BRANT_SECONDS(2));
	check_all_crossed(600);
	CHECK_EQUAL(lab_logged(lab, A, "path to b at 10.0.0.2:7001 drops packets of 8996 bytes"),
		    1);
	CHECK_EQUAL(lab_logged(lab, A, "set remoting.mtu to 1500"), 1);

	path_mtu_bytes = 9000;
	lab_run(lab, BRANT_SECONDS(30));
	send_mixture(10);
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(610);
	CHECK_EQUAL(lab_logged(lab, A, "carries packets of 8996 bytes again"), 1);
	lab_destroy(lab);
}

TEST(a_narrow_path_is_found_through_loss_in_both_directions)
{
	for (unsigned seed = 0; seed < 12; seed++) {
		start_on_path(seed, JUMBO, seed % 2 ? JUMBO : DEFAULTS, 600 + seed * 75);
		lab->ether.weather = (struct weather){ 10, 5, BRANT_US(30) };
		there.answers = 100;
		send_mixture(100);
		lab_run(lab, BRANT_SECONDS(8));
		CHECK_NOTES(there, 100);
		CHECK_NOTES(here, 100);
		CHECK_EQUAL(lab_logged(lab, A, "remoting.mtu"), 1);
		lab_destroy(lab);
	}
}

TEST(a_path_too_narrow_to_use_ends_the_session)
{
	start_on_path(4, DEFAULTS, DEFAULTS, 400);
	send_mixture(10);
	CU_ASSERT(fails_within(BRANT_SECONDS(2), "mtu_mismatch"));
	CHECK_EQUAL(lab_logged(lab, A, "drops packets of 1500 bytes and carries 92"), 1);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(lab_ledger(lab, A).in_flight, 0);
	lab_destroy(lab);
}

TEST(a_dead_data_path_is_borne_for_the_silence_limit_and_no_longer)
{
	start_on_path(5, DEFAULTS, DEFAULTS, 0);
	send_mixture(100);
	CU_ASSERT(!fails_within(REMOTING_DEFAULT_SILENCE_NS, "data_path_dead"));
	path_mtu_bytes = 1500;
	lab_run(lab, BRANT_SECONDS(1));
	check_all_crossed(100);
	CHECK_EQUAL(lab_logged(lab, A, "remoting.mtu"), 0);

	path_mtu_bytes = 0;
	send_mixture(100);
	CU_ASSERT(fails_within(REMOTING_DEFAULT_SILENCE_NS + BRANT_SECONDS(3), "data_path_dead"));
	CHECK_EQUAL(lab_logged(lab, A, "b answers heartbeats but not messages"), 1);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(lab_ledger(lab, A).in_flight, 0);
	lab_destroy(lab);
}

TEST(a_message_of_the_largest_size_crosses_through_loss)
{
	start(6, DEFAULTS, DEFAULTS);
	lab->ether.weather = (struct weather){ 10, 2, BRANT_US(5) };
	probe_send(&here, (struct errand){ there.ref, .size = MIB(16) });
	probe_send(&here, (struct errand){ there.ref, .size = 8 });
	lab_run(lab, BRANT_SECONDS(1));
	check_all_crossed(2);
	lab_destroy(lab);
}
