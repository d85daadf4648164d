/* What waits for another node: beside large messages, for a dead peer, and for a slow actor. */
#include <string.h>

#include <brant/events.h>

#include "actors/types/registry.h"
#include "mgmt/sim/link.h"
#include "tests/remoting/dice.h"
#include "tests/remoting/pair.h"
#include "tests/support/budget.h"

enum {
	TYPE_GO = BRANT_FIRST_USER_ID + 100,
	TYPE_ITEM,
	TYPE_WATCH,
	TYPE_MOURN,
};

#define AUTHORS 8

struct item {
	uint64_t author;
	uint64_t number;
	uint64_t sent_ns;
};

/* Sends items while it has room and credit, or takes them. */
struct peer {
	brant_ref ref;
	brant_ref to;
	const char *path;
	const brant_ref *sender; /* In its own place. */
	const char *dispatcher;
	bool ignores_room;
	unsigned author;
	size_t size; /* 0 for a mixture of sizes and of ways to send. */
	unsigned to_send;
	uint64_t sent;
	uint64_t refused;
	uint64_t waits;

	uint64_t handler_ns;
	uint64_t received[AUTHORS];
	uint64_t slowest_ns[AUTHORS];
	uint64_t out_of_turn;
	uint64_t received_by_death;
	brant_ref bereaved[AUTHORS]; /* The senders of dead letters. */
	unsigned bereaved_count;
};

static uint8_t payload[MIB(2)];

static void send_item(brant_ctx *ctx, struct peer *peer)
{
	static const size_t sizes[] = { 24, 24, 24, 900, 3000, 20000, 150000 };
	unsigned way = peer->size ? 0 : roll(&lab->ether.seed, 3);
	brant_letter letter = {
		peer->to,
		peer->path,
		TYPE_ITEM,
		payload,
		.size = peer->size ?: sizes[roll(&lab->ether.seed, ARRAY_COUNT(sizes))],
		.sender = way == 1 ? &there.ref : peer->sender
	};
	int rc;

	memcpy(payload, &(struct item){ peer->author, peer->sent, lab->clock.now_ns },
	       sizeof(struct item));
	if (way == 2)
		rc = brant_ask(ctx, &letter);
	else if (!letter.sender && !peer->path)
		rc = brant_tell(ctx, peer->to, TYPE_ITEM, payload, letter.size);
	else
		rc = brant_send(ctx, &letter);
	peer->sent += rc == 0;
	peer->refused += rc != 0;
}

static void send_items(brant_ctx *ctx, struct peer *peer)
{
	for (; peer->to_send; peer->to_send--) {
		if (!peer->ignores_room && !(peer->path ? brant_path_has_room(ctx, peer->path)
							: brant_has_room(ctx, peer->to))) {
			peer->waits++;
			REQUIRE((peer->path ? brant_path_await_room(ctx, peer->path)
					    : brant_await_room(ctx, peer->to)) == 0);
			return;
		}
		send_item(ctx, peer);
	}
}

static void peer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct peer *peer = *(struct peer **)state;
	const struct brant_dead_letter *dead = BRANT_AS(msg, brant_dead_letter);
	const struct item *item = brant_msg_data(msg);

	if (msg->type == TYPE_MOURN)
		REQUIRE(brant_subscribe(ctx, BRANT_ID(brant_dead_letter)) == 0);
	if (dead && peer->bereaved_count < AUTHORS)
		peer->bereaved[peer->bereaved_count++] = dead->sender;
	if (msg->type == TYPE_WATCH)
		REQUIRE(brant_watch(ctx, peer->to) == 0);
	if (msg->type == BRANT_ID(brant_terminated))
		peer->received_by_death = peer->received[0];
	if (msg->type != TYPE_ITEM) {
		send_items(ctx, peer);
		return;
	}
	peer->out_of_turn += item->number != peer->received[item->author]++;
	peer->slowest_ns[item->author] =
		MAX(peer->slowest_ns[item->author], lab->clock.now_ns - item->sent_ns);
	lab->clock.now_ns += peer->handler_ns;
}

static void spawn(struct peer *peer, unsigned node, const char *name)
{
	static const brant_message_type item = { "item", TYPE_ITEM, .tail_element_size = 1 };
	static const brant_message_type *const types[] = { &item };
	static const brant_actor_type type = { "peer", sizeof(struct peer *),
					       .receive = peer_receive };
	const brant_spawn_options options = { .name = name,
					      .state = &peer,
					      .dispatcher = peer->dispatcher,
					      .placement = BRANT_PLACE_WORKER };

	REQUIRE(type_registry_add(system_types(lab->nodes[node].system), "peer",
				  (brant_message_list){ types, types + 1 }, NULL) == 0);
	REQUIRE(brant_spawn(lab->nodes[node].guest, &type, &options, &peer->ref) == 0);
}

static void order(struct peer *peer, unsigned count)
{
	peer->to_send += count;
	REQUIRE(brant_tell(lab->nodes[A].guest, peer->ref, TYPE_GO, NULL, 0) == 0);
}

TEST(pings_pass_a_stream_of_large_messages)
{
	struct peer sinks[2] = { 0 };
	struct peer streamer = { .size = MIB(2) };
	struct peer pingers[2] = { { .author = 1, .size = 64 }, { .author = 2, .size = 64 } };
	unsigned pings = 0;

	start(1, DEFAULTS, DEFAULTS);
	for (unsigned i = 0; i < 2; i++) {
		spawn(&sinks[i], B, NULL);
		pingers[i].to = sinks[i].ref;
		spawn(&pingers[i], A, NULL);
	}
	streamer.to = sinks[0].ref;
	spawn(&streamer, A, NULL);
	order(&streamer, 40);
	for (; sinks[0].received[0] < 40 && pings < 10000; pings++) {
		order(&pingers[0], 1);
		order(&pingers[1], 1);
		lab_run(lab, BRANT_US(7));
	}
	lab_run(lab, BRANT_MS(1));
	CHECK_EQUAL(sinks[0].received[0], 40);
	for (unsigned i = 0; i < 2; i++) {
		/* One large message takes six round trips. A ping waits for one at most. */
		CU_ASSERT(sinks[i].slowest_ns[1 + i] <= 3 * ETHER_DELAY_NS);
		CHECK_EQUAL(sinks[i].received[1 + i], pings);
		CHECK_EQUAL(sinks[i].out_of_turn + pingers[i].waits, 0);
	}
	CU_ASSERT(streamer.waits >= 39);
	CHECK_EQUAL(lab_counter(lab, A, REMOTING_PEERS_LOST), 0);
	lab_destroy(lab);
}

TEST(each_author_keeps_its_order_whatever_it_sends)
{
	for (unsigned seed = 0; seed < 6; seed++) {
		struct peer authors[AUTHORS];
		struct peer sink = { 0 };

		start(seed, DEFAULTS, DEFAULTS);
		lab->ether.weather = (struct weather){ seed, seed, seed * BRANT_US(5) };
		spawn(&sink, B, "sink");
		for (unsigned i = 0; i < AUTHORS; i++) {
			authors[i] = (struct peer){ .to = i % 2 ? BRANT_NOBODY : sink.ref,
						    .path = i % 2 ? "brant://b/user/sink" : NULL,
						    .author = i };
			spawn(&authors[i], A, NULL);
			order(&authors[i], 60);
		}
		lab_run(lab, BRANT_SECONDS(1));
		for (unsigned i = 0; i < AUTHORS; i++)
			CHECK_EQUAL(sink.received[i], 60);
		CHECK_EQUAL(sink.out_of_turn, 0);
		lab_destroy(lab);
	}
}

TEST(a_death_notice_follows_the_large_message_before_it)
{
	struct peer streamer = { .size = MIB(2) };
	struct peer sink = { 0 };

	start(2, DEFAULTS, DEFAULTS);
	spawn(&sink, B, NULL);
	streamer.to = sink.ref;
	spawn(&streamer, A, NULL);
	sink.to = streamer.ref;
	REQUIRE(brant_tell(lab->nodes[B].guest, sink.ref, TYPE_WATCH, NULL, 0) == 0);
	lab_run(lab, BRANT_MS(1));
	order(&streamer, 1);
	REQUIRE(brant_stop(lab->nodes[A].guest, streamer.ref) == 0);
	lab_run(lab, BRANT_MS(10));
	CHECK_EQUAL(sink.received_by_death, 1);
	lab_destroy(lab);
}

static bool drop_data_to_b(struct lab *tapped, struct flight *flight)
{
	return flight->to.ip != tapped->nodes[B].address.ip || flight->to.port == LAB_PORT;
}

/* The simulator's replays depend on it. */
TEST(parked_messages_become_dead_letters_in_the_order_of_their_sidings)
{
	struct peer authors[AUTHORS];
	struct peer mourner = { 0 };

	start(6, DEFAULTS, DEFAULTS);
	spawn(&mourner, A, NULL);
	REQUIRE(brant_tell(lab->nodes[A].guest, mourner.ref, TYPE_MOURN, NULL, 0) == 0);
	lab->nodes[B].is_cut = true;
	for (unsigned i = 0; i < AUTHORS; i++) {
		authors[i] = (struct peer){ .to = there.ref, .size = 100000 };
		spawn(&authors[i], A, NULL);
	}
	lab_run(lab, BRANT_MS(1));
	for (unsigned i = 0; i < AUTHORS; i++)
		order(&authors[i], 1);
	lab_run(lab, BRANT_SECONDS(12));
	for (unsigned i = 0; i < AUTHORS; i++)
		CU_ASSERT(brant_ref_equal(mourner.bereaved[i], authors[i].ref));
	lab_destroy(lab);
}

/* With a budget of 64 MiB, 8 MiB may wait for a peer. */
static void check_levels_off(struct errand errand, unsigned lcore)
{
	static struct probe senders[2];
	static struct probe other;
	size_t before_bytes;
	size_t half_way_bytes = 0;
	brant_ledger ledger;

	lab_start(lab, C, (struct node_plan){ .seeds = LAB_SEED(A) });
	probe_spawn(&senders[0], lab, A, lcore, NULL);
	probe_spawn(&senders[1], lab, A, 0, NULL);
	probe_spawn(&other, lab, C, 0, NULL);
	lab_run(lab, BRANT_MS(1));
	lab->tap = drop_data_to_b;
	before_bytes = used_bytes(lab->nodes[A].system);
	errand.count = MIB(1) / errand.size;
	for (unsigned i = 0; i < 24; i++) {
		probe_send(&senders[0], errand);
		half_way_bytes = i == 12 ? used_bytes(lab->nodes[A].system) : half_way_bytes;
	}
	CU_ASSERT(used_bytes(lab->nodes[A].system) < half_way_bytes + MIB(1));
	CU_ASSERT(used_bytes(lab->nodes[A].system) < before_bytes + MIB(12));
	ledger = lab_ledger(lab, A);
	CHECK_EQUAL(ledger.refused[BRANT_REASON_CONGESTED], senders[0].refused);
	CU_ASSERT(senders[0].refused + ledger.dead_letters[BRANT_REASON_CONGESTED] >
		  12 * errand.count);
	probe_send(&senders[1], (struct errand){ other.ref, .count = 20, .size = 100000 });
	lab_run(lab, BRANT_MS(10));
	CHECK_NOTES(other, 20);
	lab_destroy(lab);
}

TEST(what_waits_for_a_dead_peer_levels_off)
{
	static const size_t sizes[] = { 500, 5000, 200000 };

	for (unsigned i = 0; i < 6 * ARRAY_COUNT(sizes); i++) {
		static const char *const paths[] = { NULL, "brant://b/user/there",
						     "brant://10.0.0.4:7000/user/nobody" };
		const char *path = paths[i / 2 % 3];

		start(i, (struct node_plan){ .budget_bytes = MIB(64) }, DEFAULTS);
		check_levels_off((struct errand){ path ? BRANT_NOBODY : there.ref, path,
						  .size = sizes[i / 6] },
				 i % 2 ? PROBE_ON_GUEST : 0);
	}
}

TEST(an_actor_on_a_thread_is_refused_and_loses_nothing_that_was_accepted)
{
	for (unsigned by_path = 0; by_path < 2; by_path++) {
		struct peer source = { .size = 4000,
				       .path = by_path ? "brant://b/user/sink" : NULL,
				       .dispatcher = BRANT_PINNED,
				       .ignores_room = true };
		struct peer sink = { 0 };

		start(1, (struct node_plan){ .budget_bytes = MIB(8) }, DEFAULTS);
		spawn(&sink, B, "sink");
		source.to = sink.ref;
		spawn(&source, A, NULL);
		lab->nodes[B].is_cut = true;
		for (unsigned i = 0; i < 20; i++) {
			order(&source, 200);
			lab_run(lab, BRANT_MS(1));
		}
		CU_ASSERT(source.refused > 3000 && used_bytes(lab->nodes[A].system) < MIB(4));
		lab->nodes[B].is_cut = false;
		lab_run(lab, BRANT_SECONDS(1));
		order(&source, 10);
		lab_run(lab, BRANT_MS(1));
		CHECK_EQUAL(sink.received[0], source.sent);
		CHECK_EQUAL(source.sent % 200, 10);
		CHECK_EQUAL(sink.out_of_turn, 0);
		lab_destroy(lab);
	}
}

TEST(an_attached_thread_waits_for_a_dead_peer_and_is_then_refused)
{
	for (unsigned i = 0; i < 4; i++) {
		struct peer thread = { .path = i % 2 ? "brant://b/user/there" : NULL,
				       .size = i / 2 ? MIB(2) : 500 };

		start(i, (struct node_plan){ .budget_bytes = MIB(64) }, DEFAULTS);
		thread.to = thread.path ? BRANT_NOBODY : there.ref;
		lab->tap = drop_data_to_b;
		while (!thread.refused && thread.sent < 100000) {
			send_item(lab->nodes[A].guest, &thread);
			if (!thread.refused)
				lab_run(lab, 1);
		}
		CHECK_EQUAL(lab_ledger(lab, A).refused[BRANT_REASON_TIMEOUT], 1);
		CU_ASSERT(thread.sent * thread.size < MIB(8));
		lab_destroy(lab);
	}
}

TEST(the_largest_message_fits_a_smaller_queue_and_leaves_room_for_others)
{
	start(3, (struct node_plan){ .budget_bytes = MIB(64) }, DEFAULTS);
	probe_send(&here, (struct errand){ there.ref, .count = 2, .size = MIB(16) });
	CHECK_EQUAL(here.refused, 1);
	probe_send(&here, (struct errand){ there.ref, .count = 100, .size = 500 });
	lab_run(lab, BRANT_MS(10));
	check_all_crossed(101);
	lab_destroy(lab);
}

TEST(a_slow_receiver_and_loss_do_not_double_the_bytes)
{
	struct peer sink = { .handler_ns = BRANT_US(200) };
	struct peer source = { .size = 200 };

	start(4, DEFAULTS, DEFAULTS);
	lab->ether.weather.loss_percent = 5;
	spawn(&sink, B, NULL);
	source.to = sink.ref;
	spawn(&source, A, NULL);
	order(&source, 20000);
	lab_run(lab, BRANT_SECONDS(20));
	CHECK_EQUAL(sink.received[0], 20000);
	CHECK_EQUAL(sink.out_of_turn, 0);
	CU_ASSERT(lab->nodes[A].data_bytes + lab->nodes[B].data_bytes <
		  20000 * source.size * 3 / 2);
	lab_destroy(lab);
}

/* As lab_run(), but datagrams land between passes, which a node with slow handlers needs. */
static void run_by_passes(uint64_t duration_ns)
{
	for (uint64_t end_ns = lab->clock.now_ns + duration_ns; lab->clock.now_ns < end_ns;) {
		struct flight *flight;

		while ((flight = ether_take(&lab->ether, lab->clock.now_ns))) {
			struct lab_node *node =
				&lab->nodes[flight->to.ip == lab->nodes[B].address.ip];

			memory_link_deliver(node->memory_link, flight);
		}
		system_step(lab->nodes[A].system);
		system_step(lab->nodes[B].system);
		lab->clock.now_ns += ETHER_DELAY_NS;
	}
}

TEST(a_flooded_slow_actor_slows_its_sender_and_not_its_neighbour)
{
	for (unsigned i = 0; i < 3; i++) {
		struct peer slow = { .handler_ns = BRANT_US(500) };
		struct peer neighbour = { 0 };
		/* The last names another sender, as a forward or a router does. */
		struct peer flooder = { .path = i == 1 ? "brant://b/user/slow" : NULL,
					.sender = i == 2 ? &there.ref : NULL,
					.size = 100 };
		struct peer pinger = { .size = 64 };

		start(i, DEFAULTS, DEFAULTS);
		spawn(&slow, B, "slow");
		spawn(&neighbour, B, NULL);
		flooder.to = flooder.path ? BRANT_NOBODY : slow.ref;
		pinger.to = neighbour.ref;
		spawn(&flooder, A, NULL);
		spawn(&pinger, A, NULL);
		order(&flooder, 1000000);
		while (pinger.to_send + pinger.sent < 50) {
			order(&pinger, 1);
			run_by_passes(BRANT_MS(50));
		}
		run_by_passes(BRANT_MS(200));
		CU_ASSERT(flooder.waits > 0 && flooder.sent < 20000);
		CHECK_EQUAL(flooder.refused + slow.out_of_turn, 0);
		CHECK_EQUAL(neighbour.received[0], 50);
		/* The slow actor has several seconds of work in hand. */
		CU_ASSERT(neighbour.slowest_ns[0] < BRANT_MS(20));
		flooder.to_send = slow.handler_ns = 0;
		lab_destroy(lab);
	}
}

TEST(a_congestion_signal_overtakes_a_backlog)
{
	struct peer slow = { .handler_ns = BRANT_US(100) };
	struct peer flooder = { .size = 1000 };

	start(5, DEFAULTS, DEFAULTS);
	spawn(&slow, B, NULL);
	flooder.to = slow.ref;
	spawn(&flooder, A, NULL);
	probe_send(&there, (struct errand){ here.ref, .count = 40000, .size = 1000 });
	order(&flooder, 1000000);
	while (brant_has_room(lab->nodes[A].guest, slow.ref) && here.received < 40000) {
		send_item(lab->nodes[A].guest, &flooder);
		run_by_passes(1);
	}
	CU_ASSERT(here.received < 20000);
	flooder.to_send = slow.handler_ns = 0;
	lab_destroy(lab);
}
