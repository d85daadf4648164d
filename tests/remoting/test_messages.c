/* Messages between nodes that have met. */
#include <stdio.h>

#include "tests/remoting/pair.h"

TEST(a_stream_by_ref_arrives_in_order_and_costs_under_eleven_bytes_a_message)
{
	start(1, (struct node_plan){ .key = 7 }, (struct node_plan){ .key = 7 });
	probe_send(&here, (struct errand){ there.ref, .count = 20000, .size = 32 });
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(20000);
	CU_ASSERT(brant_ref_equal(there.last_sender, here.ref));
	CU_ASSERT(lab->nodes[A].data_bytes < 20000UL * (32 + 11));
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_RESENDS), 0);
	lab_destroy(lab);
}

TEST(runs_of_each_small_size_arrive_whole)
{
	start(1, DEFAULTS, DEFAULTS);
	for (size_t size = 0; size <= 72; size++)
		probe_send(&here, (struct errand){ there.ref, .count = 200, .size = size });
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(73UL * 200);
	CHECK_EQUAL(lab_ledger(lab, B).in_flight, 0);
	lab_destroy(lab);
}

TEST(an_actor_that_stops_within_a_datagram_gets_none_of_the_rest)
{
	start(1, DEFAULTS, DEFAULTS);
	there.stops_after = 7;
	probe_send(&here, (struct errand){ there.ref, .count = 20, .size = 32 });
	lab_run(lab, BRANT_MS(10));
	CHECK_NOTES(there, 7);
	CHECK_EQUAL(lab_ledger(lab, B).received, 20);
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[BRANT_REASON_STALE_REF], 13);
	lab_destroy(lab);
}

TEST(a_path_is_reached_by_name_and_by_address)
{
	start(2, DEFAULTS, DEFAULTS);
	probe_send(&here,
		   (struct errand){ .path = "brant://b/user/there", .count = 500, .size = 152 });
	probe_send(&here, (struct errand){ .path = "brant://10.0.0.2:7000/user/there",
					   .count = 500,
					   .size = 152 });
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(1000);
	CU_ASSERT(lab->nodes[A].data_bytes < 1000UL * (152 + 40));
	lab_destroy(lab);
}

TEST(a_ping_pong_costs_one_datagram_each_way)
{
	start(3, DEFAULTS, DEFAULTS);
	here.answers = 999;
	there.answers = 1000;
	probe_send(&here, (struct errand){ there.ref, .size = 32 });
	lab_run(lab, BRANT_MS(100));
	CHECK_NOTES(here, 1000);
	CHECK_EQUAL(lab->nodes[B].data_datagrams, 1000);
	CHECK_EQUAL(lab->nodes[A].data_datagrams,
		    1000 + 1); /* The last answer's acknowledgement. */
	lab_destroy(lab);
}

TEST(an_ask_gets_its_reply_or_the_remote_reason)
{
	start(4, DEFAULTS, DEFAULTS);
	there.answers = 100;
	probe_send(&here,
		   (struct errand){
			   .path = "brant://b/user/there", .count = 100, .size = 9, .asks = true });
	probe_send(&here, (struct errand){ .path = "brant://b/user/nobody", .asks = true });
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(here, 100);
	CHECK_EQUAL(here.failed_asks, 1);
	CHECK_EQUAL(here.last_failure, BRANT_REASON_NO_SUCH_PATH);
	CHECK_EQUAL(lab_ledger(lab, B).dead_letters[BRANT_REASON_NO_SUCH_PATH], 1);
	lab_destroy(lab);
}

TEST(every_worker_reaches_every_other_whatever_the_lcore_counts)
{
	static const unsigned on_a[] = { 0, 1, 2, PROBE_ON_GUEST };
	static const unsigned on_b[] = { 0, 1, PROBE_ON_GUEST };
	static struct probe pairs[12][2];
	char paths[12][32];

	start(5, (struct node_plan){ .lcores = 3 }, (struct node_plan){ .lcores = 2 });
	for (unsigned i = 0; i < 12; i++) {
		snprintf(paths[i], sizeof(paths[i]), "brant://b/user/p%u", i);
		probe_spawn(&pairs[i][0], lab, A, on_a[i % 4], NULL);
		probe_spawn(&pairs[i][1], lab, B, on_b[i / 4], strrchr(paths[i], '/') + 1);
		pairs[i][1].answers = 40;
		probe_send(&pairs[i][0],
			   (struct errand){ pairs[i][1].ref, .count = 20, .size_spread = 1500 });
	}
	lab_run(lab, BRANT_MS(1));
	for (unsigned i = 0; i < 12; i++)
		probe_send(&pairs[i][0],
			   (struct errand){ .path = paths[i], .count = 20, .size = 8 });
	lab_run(lab, BRANT_MS(1));
	for (unsigned i = 0; i < 12; i++) {
		CHECK_NOTES(pairs[i][0], 40);
		CHECK_NOTES(pairs[i][1], 40);
	}
	lab_destroy(lab);
}

TEST(a_reply_goes_to_a_sender_on_a_third_node)
{
	static struct probe third;

	start(6, DEFAULTS, DEFAULTS);
	lab_start(lab, C, (struct node_plan){ .seeds = LAB_SEED(B) });
	probe_spawn(&third, lab, C, 0, NULL);
	lab_run(lab, BRANT_MS(1));
	there.answers = 5;
	probe_send(&here,
		   (struct errand){ there.ref, .sender = &third.ref, .count = 5, .size = 8 });
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(third, 5);
	lab_destroy(lab);
}

TEST(a_message_of_the_largest_size_crosses_the_smallest_link)
{
	start(7, (struct node_plan){ .message_max_bytes = MIB(2) },
	      (struct node_plan){ .message_max_bytes = MIB(2), .datagram_bytes = 515 });
	probe_send(&here, (struct errand){ there.ref, .size = MIB(2) });
	probe_send(&here,
		   (struct errand){ there.ref, .count = 300, .size = 400, .size_spread = 2000 });
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(301);
	lab_destroy(lab);
}

TEST(a_message_over_the_peers_limit_is_a_dead_letter_here)
{
	start(8, DEFAULTS, (struct node_plan){ .message_max_bytes = KIB(4) });
	probe_send(&here, (struct errand){ there.ref, .size = KIB(4) + 1, .asks = true });
	here.sent = 0;
	probe_send(&here, (struct errand){ there.ref, .size = KIB(4) });
	lab_run(lab, BRANT_MS(1));
	CHECK_EQUAL(here.last_failure, BRANT_REASON_TOO_LARGE);
	check_all_crossed(1);
	lab_destroy(lab);
}

TEST(a_message_that_the_peer_has_no_memory_for_is_a_dead_letter_there)
{
	start(9, DEFAULTS, (struct node_plan){ .budget_bytes = MIB(4) });
	probe_send(&here, (struct errand){ there.ref, .size = MIB(4), .asks = true });
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(here.failed_asks, 1);
	CHECK_EQUAL(there.received, 0);
	lab_destroy(lab);
}

TEST(nothing_is_lost_repeated_or_reordered_in_bad_weather)
{
	for (unsigned seed = 1; seed <= 8; seed++) {
		start(seed, DEFAULTS, (struct node_plan){ .lcores = 2 });
		lab->ether.weather = (struct weather){ 2 * seed, 5, BRANT_US(50) };
		there.answers = 1002;
		probe_send(&here, (struct errand){ there.ref, .count = 1000, .size_spread = 1200 });
		probe_send(&here, (struct errand){ there.ref, .count = 2, .size = KIB(50) });
		lab_run(lab, BRANT_SECONDS(3));
		check_all_crossed(1002);
		CHECK_NOTES(here, 1002);
		CU_ASSERT(lab_counter(lab, A, REMOTING_RESENDS) > 0);
		lab_destroy(lab);
	}
}
