/* Peers that are idle, active, gated and quarantined, and the way back from each. */
#include <errno.h>

#include "remoting/handshake/state.h"
#include "tests/remoting/dice.h"
#include "tests/remoting/observer.h"
#include "tests/remoting/pair.h"

#define THERE "brant://b/user/there"

static struct observer observer; /* On A, watching `there`. */

static void begin(unsigned seed)
{
	start(seed, (struct node_plan){ .lcores = 2 }, DEFAULTS);
	observer_spawn(&observer, lab, A);
	observer_watch(&observer, there.ref);
}

static void check_fails_at_once(struct errand errand, brant_reason reason)
{
	uint64_t failures = here.failed_asks;
	uint64_t dead_letters = lab_ledger(lab, A).dead_letters[reason];

	errand.asks = true;
	probe_send(&here, errand);
	CHECK_EQUAL(here.failed_asks, failures + 1);
	CHECK_EQUAL(here.last_failure, reason);
	CHECK_EQUAL(lab_ledger(lab, A).dead_letters[reason], dead_letters + 1);
}

static void check_arrives(struct errand errand)
{
	uint64_t before = here.sent = there.received;

	errand.size = 8;
	probe_send(&here, errand);
	lab_run(lab, BRANT_MS(1));
	CHECK_NOTES(there, before + 1);
}

static void run_until(unsigned node, unsigned other, enum peer_state state)
{
	for (unsigned ms = 0; lab_peer(lab, node, other).state != state; ms += 10) {
		REQUIRE(ms < 20000);
		lab_run(lab, BRANT_MS(10));
	}
}

static void quarantine(uint64_t incarnation, uint64_t duration_ns)
{
	CHECK_EQUAL(remoting_quarantine(lab->nodes[A].remoting, incarnation, duration_ns,
					lab->clock.now_ns),
		    0);
	lab->nodes[A].tick_ns = 0;
	lab_run(lab, BRANT_MS(1));
}

static void restart_b(void)
{
	lab_kill(lab, B);
	lab_start(lab, B, (struct node_plan){ .seeds = LAB_SEED(A) });
	probe_spawn(&there, lab, B, 0, "there");
	lab_run(lab, BRANT_MS(1));
}

TEST(a_cut_past_the_limit_gives_one_terminated_and_the_old_ref_works_again)
{
	begin(1);
	lab->nodes[B].is_cut = true;
	lab_run(lab, BRANT_SECONDS(60));
	CHECK_EQUAL(observer.terminations, 1);
	CHECK_EQUAL(observer.last_reason, BRANT_REASON_CONNECTION_LOST);
	lab->nodes[B].is_cut = false;
	lab_run(lab, BRANT_SECONDS(2));
	check_arrives((struct errand){ .to = there.ref });
	CHECK_EQUAL(observer.terminations, 1);
	CHECK_TEXT(observer.story, "b gated silent; b idle silent; b active; ");
	CHECK_TEXT(observer.last_change.address, "10.0.0.2:7000");
	CHECK_EQUAL(observer.last_change.incarnation, system_incarnation(lab->nodes[B].system));
	CHECK_TEXT(lab_peer(lab, A, B).problem, "silent");
	lab_destroy(lab);
}

TEST(a_gated_peer_is_not_called_and_its_messages_die_at_once)
{
	uint64_t since_ns;

	begin(2);
	lab->nodes[B].is_cut = true;
	run_until(A, B, PEER_GATED);
	since_ns = lab_peer(lab, A, B).since_ns;
	lab->nodes[A].control_datagrams = 0;
	check_fails_at_once((struct errand){ .to = there.ref }, BRANT_REASON_GATED);
	check_fails_at_once((struct errand){ .path = THERE }, BRANT_REASON_GATED);
	check_fails_at_once((struct errand){ .path = "brant://10.0.0.2:7000/user/there" },
			    BRANT_REASON_GATED);
	lab_run(lab, since_ns + REMOTING_DEFAULT_GATE_NS - lab->clock.now_ns);
	CHECK_EQUAL(lab->nodes[A].control_datagrams, 0);
	lab_run(lab, 1);
	CHECK_EQUAL(lab_peer(lab, A, B).state, PEER_IDLE);
	CHECK_EQUAL(lab_peer(lab, A, B).since_ns, since_ns + REMOTING_DEFAULT_GATE_NS);
	lab_destroy(lab);
}

TEST(a_peer_that_calls_in_lifts_the_gate)
{
	begin(3);
	lab->nodes[B].is_cut = true;
	run_until(A, B, PEER_GATED);
	restart_b();
	check_arrives((struct errand){ .path = THERE });
	CHECK_TEXT(observer.story, "b gated silent; b quarantined replaced; b active; ");
	lab_destroy(lab);
}

TEST(a_message_for_an_idle_peer_waits_for_the_call)
{
	begin(4);
	lab->nodes[B].is_cut = true;
	run_until(A, B, PEER_IDLE);
	probe_send(&here, (struct errand){ there.ref, .asks = true });
	lab_run(lab, REMOTING_DEFAULT_CONNECT_NS - BRANT_MS(1));
	CHECK_EQUAL(here.failed_asks, 0);
	lab_run(lab, BRANT_MS(100));
	CHECK_EQUAL(here.last_failure, BRANT_REASON_CONNECTION_LOST);
	lab->nodes[B].is_cut = false;
	check_arrives((struct errand){ .to = there.ref });
	lab_destroy(lab);
}

TEST(a_ref_to_a_node_that_said_goodbye_does_not_wait)
{
	begin(5);
	remoting_goodbye(lab->nodes[B].remoting);
	lab_run(lab, BRANT_MS(1));
	check_fails_at_once((struct errand){ .to = there.ref }, BRANT_REASON_CONNECTION_LOST);
	CHECK_TEXT(observer.story, "b idle; ");
	lab_destroy(lab);
}

TEST(a_kept_ref_names_the_stale_incarnation_after_any_number_of_restarts)
{
	brant_ref first;

	begin(6);
	first = there.ref;
	restart_b();
	CHECK_TEXT(observer.story, "b quarantined replaced; b active; ");
	CHECK_EQUAL(observer.last_reason, BRANT_REASON_STALE_INCARNATION);
	for (unsigned i = 0; i < 12; i++)
		restart_b();
	lab_run(lab, 2 * REMOTING_DEFAULT_QUARANTINE_NS);
	check_fails_at_once((struct errand){ .to = first }, BRANT_REASON_STALE_INCARNATION);
	check_arrives((struct errand){ .path = THERE });
	CHECK_EQUAL(observer.terminations, 1);
	lab_destroy(lab);
}

TEST(a_live_node_is_told_of_its_quarantine_and_returns_when_it_lapses)
{
	static struct observer outcast;

	begin(7);
	observer_spawn(&outcast, lab, B);
	quarantine(system_incarnation(lab->nodes[B].system), BRANT_SECONDS(30));
	CHECK_EQUAL(observer.last_reason, BRANT_REASON_QUARANTINED);
	check_fails_at_once((struct errand){ .to = there.ref }, BRANT_REASON_QUARANTINED);
	check_fails_at_once((struct errand){ .path = THERE }, BRANT_REASON_QUARANTINED);
	probe_send(&there, (struct errand){ .to = here.ref });
	lab_run(lab, BRANT_SECONDS(29));
	CHECK_EQUAL(here.received, 0);
	CHECK_EQUAL(lab_peer(lab, A, B).state, PEER_QUARANTINED);
	CHECK_TEXT(lab_peer(lab, B, A).problem, "shut_out");
	CHECK_EQUAL(lab_logged(lab, B, "shut_out"), 1);
	lab_run(lab, BRANT_SECONDS(3));
	check_arrives((struct errand){ .to = there.ref });
	CHECK_TEXT(observer.story, "b quarantined quarantined; b idle quarantined; b active; ");
	CHECK_TEXT(outcast.story, "a gated shut_out; shut out by a; a idle shut_out; a active; ");
	lab_destroy(lab);
}

TEST(a_quarantine_for_good_outlasts_the_peers_record_and_spares_the_next_incarnation)
{
	uint64_t incarnation;

	begin(8);
	incarnation = system_incarnation(lab->nodes[B].system);
	quarantine(incarnation, TIME_NEVER);
	quarantine(incarnation, 1);
	lab_run(lab, BRANT_SECONDS(3700));
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 1);
	check_fails_at_once((struct errand){ .to = there.ref }, BRANT_REASON_QUARANTINED);
	restart_b();
	check_arrives((struct errand){ .path = THERE });
	lab_destroy(lab);
}

TEST(a_replaced_node_that_lives_comes_back_once_its_name_is_free)
{
	begin(9);
	lab->nodes[B].is_cut = true;
	lab_start(lab, C, (struct node_plan){ .name = "b", .seeds = LAB_SEED(A) });
	run_until(A, C, PEER_ACTIVE);
	remoting_goodbye(lab->nodes[C].remoting);
	lab_kill(lab, C);
	lab->nodes[B].is_cut = false;
	lab_run(lab, REMOTING_DEFAULT_QUARANTINE_NS - BRANT_SECONDS(1));
	CHECK_TEXT(lab_peer(lab, B, A).problem, "shut_out");
	check_fails_at_once((struct errand){ .to = there.ref }, BRANT_REASON_STALE_INCARNATION);
	lab_run(lab, BRANT_SECONDS(3));
	check_arrives((struct errand){ .to = there.ref });
	lab_destroy(lab);
}

TEST(only_the_oldest_quarantines_are_forgotten)
{
	struct remoting *remoting;

	begin(10);
	remoting = lab->nodes[A].remoting;
	CHECK_EQUAL(remoting_quarantine(remoting, system_incarnation(lab->nodes[A].system), 1, 0),
		    -EINVAL);
	quarantine(system_incarnation(lab->nodes[B].system), TIME_NEVER);
	for (uint64_t other = 1; other < REMOTING_QUARANTINES_MAX; other++)
		remoting_quarantine(remoting, other, TIME_NEVER, lab->clock.now_ns);
	lab_run(lab, BRANT_SECONDS(5));
	CU_ASSERT_FALSE(lab_have_met(lab, A, B));
	quarantine(REMOTING_QUARANTINES_MAX, TIME_NEVER);
	lab_run(lab, BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	lab_destroy(lab);
}

/* Only the management threads run, as if every handler were stuck behind a backlog. */
TEST(heartbeats_need_nothing_of_the_lcores)
{
	begin(11);
	probe_send(&here, (struct errand){ there.ref, .count = 5000, .size = 500 });
	for (unsigned ms = 0; ms < 30000; ms += 10, lab->clock.now_ns += BRANT_MS(10)) {
		struct flight *flight;

		while ((flight = ether_take(&lab->ether, lab->clock.now_ns))) {
			unsigned node = flight->to.ip == lab->nodes[A].address.ip ? A : B;

			if (flight->to.port == LAB_PORT)
				remoting_receive(lab->nodes[node].remoting, flight->from,
						 flight->bytes, flight->size, lab->clock.now_ns);
			free(flight);
		}
		for (unsigned node = A; node <= B; node++)
			remoting_tick(lab->nodes[node].remoting, lab->clock.now_ns);
	}
	CU_ASSERT(there.received < 5000);
	for (unsigned node = A; node <= B; node++)
		CHECK_EQUAL(lab_counter(lab, node, REMOTING_PEERS_LOST), 0);
	lab_destroy(lab);
}

/* A bare handshake at D's address, since the lab gives its nodes no hook. */
static struct handshake *bare;
static unsigned shut_outs;

static void bare_send(void *argument, struct net_address to, const void *data, size_t size)
{
	(void)argument;
	remoting_receive(lab->nodes[A].remoting, (struct net_address){ to.ip + D, LAB_PORT }, data,
			 size, lab->clock.now_ns);
}

static bool bare_receive(struct lab *tapped, struct flight *flight)
{
	handshake_receive(bare, flight->from, flight->bytes, flight->size, tapped->clock.now_ns);
	return false;
}

static void bare_random(void *argument, void *bytes, size_t size)
{
	(void)argument;
	roll_bytes(&lab->ether.seed, bytes, size);
}

static void bare_shut_out(void *argument, const char *by)
{
	(void)argument;
	CHECK_TEXT(by, "a");
	shut_outs++;
}

static struct directory directory;
static struct aead *aead;

static void begin_bare(void)
{
	static struct counts counts;
	static struct keyring keys;

	lab = lab_create(12);
	lab_start(lab, A, DEFAULTS);
	aead = aead_create();
	directory = (struct directory){ 0 };
	REQUIRE(directory_open(&directory) && keyring_open(&keys, aead, NULL, NULL, NULL) == 0);
	bare = handshake_create(
		&(struct handshake_config){ { .cluster_name = REMOTING_DEFAULT_CLUSTER_NAME,
					      .seeds = &lab->nodes[A].address,
					      .seed_count = 1,
					      .heartbeat_ns = BRANT_SECONDS(1),
					      .send = bare_send,
					      .random = bare_random,
					      .shut_out = bare_shut_out },
					    { "d",
					      77,
					      { 0, LAB_PORT + 1 },
					      .lcores = 1,
					      .datagram_max_bytes = 1472,
					      .credit = 1 },
					    &keys,
					    &directory,
					    &counts,
					    NULL });
}

static void end_bare(void)
{
	lab_destroy(lab);
	handshake_destroy(bare);
	directory_close(&directory);
	free(aead);
}

TEST(the_hook_hears_of_a_quarantine_once)
{
	begin_bare();
	quarantine(77, TIME_NEVER);
	lab->tap = bare_receive;
	for (unsigned i = 0; i < 5; i++)
		lab->clock.now_ns = handshake_tick(bare, lab->clock.now_ns);
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_QUARANTINED), 5);
	CHECK_EQUAL(shut_outs, 1);
	end_bare();
}

/* A walk dates any contact that has no date. */
TEST(gossip_costs_no_walk_of_the_roster)
{
	struct contact *seed;
	uint64_t due_ns;

	begin_bare();
	seed = TAILQ_FIRST(&bare->contacts);
	due_ns = handshake_tick(bare, lab->clock.now_ns);
	seed->since_ns = 0;
	lab->tap = bare_receive;
	remoting_send_gossip(lab->nodes[A].remoting, lab->nodes[D].address, "hi", 2);
	CHECK_EQUAL(handshake_tick(bare, due_ns - 1), due_ns);
	CHECK_EQUAL(seed->since_ns, 0);
	handshake_tick(bare, due_ns);
	CHECK_EQUAL(seed->since_ns, due_ns);
	end_bare();
}
