/* A change of the cluster key under traffic, and what a recording of the wire is good for. */
#include <stdlib.h>

#include "remoting/handshake/keyring.h"
#include "tests/remoting/observer.h"
#include "tests/remoting/pair.h"

#define OLD 1
#define KIND_AT 3
#define DATA (CONTROL_REPORT + 1) /* In place of a kind. */

static const struct node_plan with_old_key = { .key = OLD, .lcores = 2 };
static struct flight_list recording = TAILQ_HEAD_INITIALIZER(recording);

static bool record(struct lab *tapped, struct flight *flight)
{
	struct flight *copy = flight_copy(flight);

	(void)tapped;
	TAILQ_INSERT_TAIL(&recording, copy, in_air);
	return true;
}

static unsigned kind_of(const struct flight *flight)
{
	return flight->to.port == LAB_PORT ? flight->bytes[KIND_AT] : DATA;
}

static void finish(void)
{
	lab_destroy(lab);
	flights_free(&recording);
}

/* A key is named by the byte that fills it, as in a node's plan. */
static struct control_key key_of(uint8_t byte)
{
	uint8_t secret[REMOTING_KEY_BYTES];
	struct control_key key;

	REQUIRE(control_key_open(&key, NULL, memset(secret, byte, sizeof(secret))));
	return key;
}

static void set_keys(unsigned node, const struct control_key *key, const struct control_key *newer)
{
	struct key_ids ids;

	CHECK_EQUAL(remoting_set_keys(lab->nodes[node].remoting, key->secret,
				      newer ? newer->secret : NULL, &ids, NULL),
		    0);
	lab_run(lab, 1);
}

static void stream(uint64_t duration_ns)
{
	for (unsigned i = 0; i < 20; i++) {
		probe_send(&here, (struct errand){ there.ref, .count = 20, .size = 8,
						   .size_spread = 500 });
		probe_send(&there, (struct errand){ here.ref, .count = 20, .size = 8 });
		lab_run(lab, duration_ns / 20);
	}
}

static void check_nothing_was_lost(void)
{
	lab->ether.weather.loss_percent = 0;
	lab_run(lab, BRANT_SECONDS(3));
	CHECK_NOTES(there, here.sent);
	CHECK_NOTES(here, there.sent);
	for (unsigned node = A; node <= B; node++)
		CHECK_EQUAL(lab_counter(lab, node, REMOTING_PEERS_MET), 1);
}

static void rotate(const struct control_key *next, uint64_t step_ns)
{
	const struct control_key old = key_of(OLD);

	for (unsigned step = 0; step < 4; step++) {
		if (step < 2)
			set_keys(step % 2, &old, next);
		else
			set_keys(step % 2, next, NULL);
		stream(step_ns);
		if (step == 0)
			CHECK_EQUAL(lab_peer(lab, A, B).key_id, old.id);
	}
	check_nothing_was_lost();
	CHECK_EQUAL(lab_peer(lab, A, B).key_id, next->id);
	CHECK_EQUAL(lab_peer(lab, B, A).key_id, next->id);
	for (unsigned node = A; node <= B; node++)
		CHECK_EQUAL(lab_logged(lab, node, "wrong_key"), 0);
}

TEST(a_rotation_loses_nothing_at_any_pace_and_in_any_weather)
{
	const struct control_key next = key_of(2);

	for (unsigned seed = 0; seed < 18; seed++) {
		start(seed, with_old_key, with_old_key);
		lab->ether.weather =
			(struct weather){ seed % 2 * 10, seed % 2 * 10, BRANT_US(seed * 10) };
		rotate(&next,
		       (uint64_t[]){ BRANT_MS(10), BRANT_MS(300), BRANT_SECONDS(12) }[seed % 3]);
		finish();
	}
}

TEST(two_keys_whose_ids_end_in_one_byte_are_told_apart)
{
	struct control_key next = key_of(2);
	uint8_t wanted = (uint8_t)key_of(OLD).id;

	for (uint32_t number = 0; (uint8_t)next.id != wanted; number++)
		REQUIRE(control_key_open(&next, NULL, (const uint8_t *)(uint32_t[8]){ number, 1 }));
	start(1, with_old_key, with_old_key);
	rotate(&next, BRANT_MS(300));
	finish();
}

TEST(keys_in_opposite_orders_work)
{
	const struct control_key keys[] = { key_of(OLD), key_of(2) };

	start(2, with_old_key, with_old_key);
	set_keys(A, &keys[0], &keys[1]);
	set_keys(B, &keys[1], &keys[0]);
	stream(BRANT_SECONDS(15));
	check_nothing_was_lost();
	finish();
}

TEST(a_node_with_two_keys_meets_one_with_either_and_nobody_complains)
{
	const struct control_key keys[] = { key_of(OLD), key_of(2) };

	for (unsigned i = 0; i < 4; i++) {
		lab = lab_create(3);
		lab_start(lab, A,
			  (struct node_plan){ .key = OLD, .seeds = i / 2 ? LAB_SEED(B) : 0 });
		set_keys(A, &keys[0], &keys[1]);
		lab_run(lab, BRANT_MS(1));
		lab_start(
			lab, B,
			(struct node_plan){ .key = OLD + i % 2, .seeds = i / 2 ? 0 : LAB_SEED(A) });
		lab_run(lab, BRANT_MS(200));
		CU_ASSERT(lab_have_met(lab, A, B));
		CHECK_EQUAL(lab_peer(lab, A, B).key_id, keys[i % 2].id);
		CHECK_EQUAL(lab_logged(lab, A, "warn") + lab_logged(lab, B, "warn"), 0);
		finish();
	}
}

TEST(nothing_under_a_dropped_key_is_accepted_or_sent)
{
	const struct control_key next = key_of(2);
	const struct flight *flight;

	start(4, with_old_key, with_old_key);
	stream(BRANT_MS(20));
	set_keys(A, &next, NULL);
	lab->tap = record;
	stream(BRANT_SECONDS(2));
	CHECK_NOTES(here, 400);
	CHECK_NOTES(there, 400);
	CHECK_TEXT(lab_peer(lab, A, B).problem, "wrong_key");
	CHECK_TEXT(lab_peer(lab, B, A).problem, "wrong_key");
	TAILQ_FOREACH(flight, &recording, in_air)
		if (flight->from.ip == lab->nodes[A].address.ip &&
		    kind_of(flight) != CONTROL_REFUSAL)
			CHECK_EQUAL(flight->bytes[kind_of(flight) == DATA ? 2 : 4],
				    (uint8_t)next.id);

	/* The node that was forgotten catches up, if that is within the silence limit. */
	set_keys(B, &next, NULL);
	check_nothing_was_lost();
	finish();
}

/* A life with every kind of datagram in it, which ends with B's goodbye. */
static void record_a_life(unsigned seed)
{
	static struct probe third;
	const struct flight *flight;
	unsigned kinds = 0;

	lab = lab_create(seed);
	lab->tap = record;
	lab_start_pair(lab, with_old_key, with_old_key);
	lab_start(lab, C, (struct node_plan){ .key = OLD, .seeds = LAB_SEED(A) });
	lab_start(lab, D, (struct node_plan){ .key = 9, .seeds = LAB_SEED(A) });
	probe_spawn(&here, lab, A, 0, NULL);
	probe_spawn(&there, lab, B, 0, NULL);
	probe_spawn(&third, lab, C, 0, NULL);
	lab_run(lab, BRANT_MS(1));
	lab_kill(lab, D);
	probe_send(&third, (struct errand){ there.ref, .size = 8 });
	probe_send(&there, (struct errand){ here.ref, .count = 5, .size = 8 });
	lab_run(lab, BRANT_SECONDS(2));
	remoting_goodbye(lab->nodes[B].remoting);
	lab->tap = NULL;
	TAILQ_FOREACH(flight, &recording, in_air)
		kinds |= 1U << kind_of(flight);
	CHECK_EQUAL(kinds, (2U << DATA) - 1);
}

static void replay(void)
{
	const struct flight *flight;

	TAILQ_FOREACH(flight, &recording, in_air)
		lab_inject(lab, flight);
	lab_run(lab, BRANT_MS(500));
}

TEST(no_replay_delivers_a_message_or_touches_a_session)
{
	static struct observer observer;

	record_a_life(6);
	lab_kill(lab, B);
	lab_run(lab, BRANT_MS(1));
	observer_spawn(&observer, lab, A);
	replay();
	CHECK_TEXT(observer.story, "");
	lab_start(lab, B, (struct node_plan){ .key = OLD, .seeds = LAB_SEED(A) });
	lab_run(lab, BRANT_MS(1));
	for (unsigned i = 0; i < 30; i++)
		replay();
	CHECK_TEXT(observer.story, "b quarantined replaced; b active; ");
	CHECK_NOTES(here, 5);
	CHECK_EQUAL(lab_ledger(lab, B).received, 0);
	CU_ASSERT(lab_have_met(lab, A, B) && lab_have_met(lab, A, C));
	CU_ASSERT_PTR_NULL(lab_peer(lab, B, A).problem);
	finish();
}

TEST(a_datagram_that_is_sent_back_to_its_sender_does_nothing)
{
	struct flight *flight;
	uint64_t answers;

	record_a_life(9);
	lab_run(lab, BRANT_MS(1));
	answers = lab->nodes[C].control_datagrams;
	TAILQ_FOREACH(flight, &recording, in_air)
		if (kind_of(flight) == CONTROL_QUERY)
			remoting_receive(lab->nodes[C].remoting, flight->to, flight->bytes,
					 flight->size, lab->clock.now_ns);
	CHECK_EQUAL(lab->nodes[C].control_datagrams, answers);
	TAILQ_FOREACH(flight, &recording, in_air) {
		struct net_address from = flight->from;

		flight->from = flight->to;
		flight->to = from;
	}
	replay();
	CU_ASSERT(lab_have_met(lab, A, C));
	CHECK_EQUAL(lab_counter(lab, C, REMOTING_PEERS_MET), 2);
	CHECK_EQUAL(lab_ledger(lab, C).received, 0);
	finish();
}

/* As a routing loop or a balancer would: what A sends to B comes back, and B hears nothing. */
static bool turn_back(struct lab *tapped, struct flight *flight)
{
	if (flight->to.ip == tapped->nodes[B].address.ip && flight->to.port == LAB_PORT) {
		flight->from = flight->to;
		flight->to = tapped->nodes[A].address;
	}
	return true;
}

TEST(a_heartbeat_that_comes_back_does_not_end_the_session)
{
	start(10, with_old_key, with_old_key);
	lab->tap = turn_back;
	lab_run(lab, BRANT_SECONDS(3));
	lab->tap = NULL;
	lab_run(lab, BRANT_SECONDS(20));
	CU_ASSERT(lab_have_met(lab, A, B));
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_LOST), 0);
	finish();
}

TEST(a_seed_that_led_to_the_node_itself_is_met_once_it_leads_elsewhere)
{
	lab = lab_create(11);
	lab->tap = turn_back;
	lab_start(lab, A, (struct node_plan){ .key = OLD, .seeds = LAB_SEED(B) });
	lab_start(lab, B, with_old_key);
	lab_run(lab, BRANT_SECONDS(20));
	CHECK_EQUAL(lab_peer_count(lab, A), 0);
	lab->tap = NULL;
	lab_run(lab, BRANT_SECONDS(2));
	CU_ASSERT(lab_have_met(lab, A, B));
	finish();
}

TEST(no_replay_keeps_a_dead_peer_alive)
{
	record_a_life(7);
	lab_kill(lab, C);
	for (unsigned i = 0; i < 21; i++)
		replay();
	CHECK_TEXT(lab_peer(lab, A, C).problem, "silent");
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 2);
	finish();
}

static size_t answered_bytes;

static bool measure(struct lab *tapped, struct flight *flight)
{
	(void)tapped;
	answered_bytes += flight->size;
	return false;
}

/* Each recorded datagram, whole, cut short and damaged, from an address of its own. */
static void check_strangers_gain_nothing(void)
{
	size_t peer_count = lab_peer_count(lab, A);
	struct net_address from = { 0x0a000200, LAB_PORT };
	const struct flight *flight;

	lab->tap = measure;
	TAILQ_FOREACH(flight, &recording, in_air) {
		for (size_t at = 0; at <= CONTROL_HEADER_BYTES + 1 && at < flight->size; at++) {
			const size_t sizes[] = { flight->size,
						 MIN(flight->size, CONTROL_HEADER_BYTES), at };
			struct flight *copy = flight_copy(flight);

			copy->bytes[at] ^= at != 0;
			for (size_t i = 0; i < ARRAY_COUNT(sizes); i++, from.ip++) {
				answered_bytes = 0;
				remoting_receive(lab->nodes[A].remoting, from, copy->bytes,
						 sizes[i], lab->clock.now_ns);
				CU_ASSERT(answered_bytes <= sizes[i]);
			}
			free(copy);
		}
	}
	CHECK_EQUAL(lab_peer_count(lab, A), peer_count);
}

TEST(a_stranger_leaves_no_state_and_gets_no_more_than_it_sent)
{
	struct refusal_status refusal;

	record_a_life(8);
	lab_run(lab, BRANT_MS(1));
	check_strangers_gain_nothing();
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 2);
	lab_kill(lab, A);
	lab_start(lab, A, with_old_key);
	check_strangers_gain_nothing();
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_MET), 0);
	refusal = remoting_read_refusal(lab->nodes[A].remoting, REMOTING_WRONG_KEY);
	CHECK_TEXT(refusal.problem, "wrong_key");
	CU_ASSERT(refusal.count > 10);
	CHECK_EQUAL(lab_logged(lab, A, "wrong_key"), 1);
	CHECK_EQUAL(lab_logged(lab, A, "wrong_version"), 1);
	finish();
}
