/* Who gets a message, in pools and in both kinds of group. */
#include <unistd.h>

#include "actors/types/registry.h"
#include "tests/actors/routers/crew.h"

static void check_round_robin(struct rig *rig, struct crew *crew, brant_ref router)
{
	for (unsigned i = 0; i < 6; i++)
		CHECK_EQUAL(ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(go) }), i % 3);
	send_numbers(rig, router, 300);
	rig_settle(rig);
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQUAL(crew->hands[i].handled, 102);
}

RIG_TEST(round_robin_takes_turns_and_replies_skip_the_router)
{
	crew_each_shape(rig, (brant_router){ .routing = BRANT_ROUND_ROBIN }, 3, check_round_robin);
}

static void check_random(struct rig *rig, struct crew *crew, brant_ref router)
{
	unsigned in_turn = 0;

	send_numbers(rig, router, 4000);
	rig_settle(rig);
	CHECK_EQUAL(crew_handled(crew), 4000);
	for (unsigned i = 0; i < 4; i++)
		CU_ASSERT(crew->hands[i].handled > 750);
	for (unsigned i = 0; i < 24; i++)
		in_turn += ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(go) }) == i % 4;
	CU_ASSERT(in_turn < 24);
}

RIG_TEST(random_spreads_evenly)
{
	crew_each_shape(rig, (brant_router){ .routing = BRANT_RANDOM }, 4, check_random);
}

static void check_broadcast(struct rig *rig, struct crew *crew, brant_ref router)
{
	static const char large[5000];

	send_numbers(rig, router, 10);
	brant_tell(rig->ctx, router, BRANT_JSON, large, sizeof(large));
	rig_settle(rig);
	for (unsigned i = 0; i < 3; i++)
		CHECK_EQUAL(crew->hands[i].bytes, 10 * sizeof(struct number) + sizeof(large));
	CU_ASSERT(ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(go) }) < 3);
}

RIG_TEST(broadcast_reaches_everyone)
{
	crew_each_shape(rig, (brant_router){ .routing = BRANT_BROADCAST }, 3, check_broadcast);
}

static void check_stalled_is_avoided(struct rig *rig, struct crew *crew, brant_ref router)
{
	uint64_t began_ns = brant_now(rig->ctx);

	BRANT_TELL(rig->ctx, routee_at(rig, router, 1), stumble);
	AWAIT(rig, crew->hands[1].stops == 1);
	send_numbers(rig, router, 100);
	rig_settle(rig);
	CHECK_EQUAL(crew_handled(crew), 100);
	/* A busy machine may let the pause end first. */
	if (brant_now(rig->ctx) - began_ns < CREW_PAUSE_NS)
		CHECK_EQUAL(crew->hands[1].handled, 0);
	AWAIT(rig, crew->hands[1].starts == 2);
	rig_settle(rig);
	send_numbers(rig, router, 3);
	rig_settle(rig);
	CU_ASSERT(crew->hands[1].handled > 0);
}

RIG_TEST(smallest_mailbox_avoids_a_routee_that_is_not_running)
{
	crew_each_shape(rig, (brant_router){ .routing = BRANT_SMALLEST_MAILBOX }, 3,
			check_stalled_is_avoided);
}

TEST(smallest_mailbox_counts_what_is_still_in_a_lane)
{
	struct crew crew = { 0 };
	struct crew *state = &crew;
	brant_ref refs[2];
	brant_ref router;
	struct rig rig;

	/* The test's own thread runs the first routee, so its mail waits until the test polls. */
	rig_open_threads(&rig, (struct system_config){ .lcores = 1 });
	REQUIRE(brant_spawn(rig.ctx, &hand_type,
			    &(brant_spawn_options){ .name = "hand-1",
						    .state = &state,
						    .placement = BRANT_PLACE_HERE },
			    &refs[0]) == 0);
	refs[1] = crew_hire(&rig, &crew, 1);
	router = spawn_group(
		&rig,
		(brant_router){ .routing = BRANT_SMALLEST_MAILBOX, .refs = refs, .ref_count = 2 });
	rig_settle(&rig);
	send_numbers(&rig, router, 1);
	for (unsigned i = 1; i <= 20; i++) {
		uint64_t end_ns = brant_now(rig.ctx) + PATIENCE_NS;

		send_numbers(&rig, router, 1);
		while (crew.hands[1].handled < i && brant_now(rig.ctx) < end_ns)
			usleep(100);
		/* Its gauge moves just after its handler. */
		while (rig_ledger(&rig).in_flight > 1 && brant_now(rig.ctx) < end_ns)
			usleep(100);
	}
	rig_settle(&rig);
	CHECK_EQUAL(crew.hands[0].handled, 1);
	CHECK_EQUAL(crew.hands[1].handled, 20);
	rig_close(&rig);
}

#define KEYS 1000

static void place_keys(struct rig *rig, brant_ref router, uint8_t owners[KEYS])
{
	for (int16_t key = 0; key < KEYS; key++)
		owners[key] =
			ask_who(rig, (brant_letter){ .to = router, BRANT_BODY(keyed, .key = key) });
}

static void check_same_key(struct rig *rig, struct crew *crew, brant_ref router)
{
	for (uint32_t noise = 0; noise < 50; noise++)
		BRANT_TELL(rig->ctx, router, keyed, noise, .key = 7);
	rig_settle(rig);
	CHECK_EQUAL(crew->hands[ask_who(rig, (brant_letter){ .to = router,
							     BRANT_BODY(keyed, .key = 7) })]
			    .handled,
		    51);
	CHECK_EQUAL(failure_of_ask(rig, (brant_letter){ .to = router, BRANT_BODY(go) }),
		    BRANT_REASON_UNHANDLED);
	CHECK_EQUAL(failure_of_ask(rig, (brant_letter){ .to = router, .type = BRANT_ID(keyed) }),
		    BRANT_REASON_UNHANDLED);
}

static const void *key_of(const brant_msg *msg, size_t *size)
{
	const struct keyed *keyed = BRANT_AS(msg, keyed);

	*size = sizeof(keyed->key);
	return keyed ? &keyed->key : NULL;
}

struct wide {
	int64_t key;
	char text[];
};
BRANT_MESSAGE(wide, 0x7110, BRANT_TAIL(wide, text),
	      BRANT_FIELDS(BRANT_FIELD(wide, key), BRANT_TAIL_FIELD(wide, text)));

static void register_types(struct rig *rig)
{
	static const brant_message_type *const types[] = { &brant_type_keyed, &brant_type_wide };
	brant_error error;

	REQUIRE(type_registry_add(system_types(rig->system), "test",
				  (brant_message_list){ types, types + 2 }, &error) == 0);
}

RIG_TEST(a_key_keeps_its_routee_and_a_message_without_one_is_unhandled)
{
	register_types(rig);
	crew_each_shape(rig,
			(brant_router){ .routing = BRANT_CONSISTENT_HASHING, .hash_key = key_of },
			5, check_same_key);
	crew_each_shape(rig,
			(brant_router){ .routing = BRANT_CONSISTENT_HASHING, .hash_field = "key" },
			5, check_same_key);
}

static void check_widths_agree(struct rig *rig, struct crew *crew, brant_ref router)
{
	for (int16_t key = -5; key < 5; key++) {
		char letter = (char)('k' + key);
		unsigned owner = ask_who(
			rig, (brant_letter){ .to = router, BRANT_BODY(keyed, 0, key, { letter }) });

		brant_send(rig->ctx, &(brant_letter){ .to = router,
						      BRANT_BODY(wide, key),
						      .tail = &letter,
						      .tail_size = 1 });
		rig_settle(rig);
		CHECK_EQUAL(crew->hands[owner].last_type, BRANT_ID(wide));
	}
}

RIG_TEST(equal_keys_in_fields_of_different_widths_meet)
{
	register_types(rig);
	crew_each_shape(rig,
			(brant_router){ .routing = BRANT_CONSISTENT_HASHING, .hash_field = "key" },
			8, check_widths_agree);
	crew_each_shape(rig,
			(brant_router){ .routing = BRANT_CONSISTENT_HASHING, .hash_field = "text" },
			8, check_widths_agree);
}

TEST(hashing_spreads_evenly_and_moves_only_one_routees_keys)
{
	uint8_t before[KEYS];
	uint8_t after[KEYS];
	struct crew crew = { 0 };
	unsigned moved = 0;
	brant_ref pool;
	struct rig rig;

	rig_open(&rig, (struct system_config){ .lcores = 2 });
	pool = crew_pool(&rig, &crew, BRANT_CONSISTENT_HASHING, .size = 9);
	send_numbers(&rig, pool, 45000);
	rig_settle(&rig);
	for (unsigned i = 0; i < 9; i++)
		CU_ASSERT(crew.hands[i].handled > 4000 && crew.hands[i].handled < 6000);
	place_keys(&rig, pool, before);
	BRANT_TELL(rig.ctx, pool, brant_adjust_pool, 1);
	place_keys(&rig, pool, after);
	for (unsigned key = 0; key < KEYS; key++) {
		moved += before[key] != after[key];
		CU_ASSERT(before[key] == after[key] || after[key] == 9);
	}
	CU_ASSERT(moved > KEYS / 20 && moved < 3 * KEYS / 20);
	memcpy(before, after, KEYS);
	brant_stop(rig.ctx, routee_at(&rig, pool, 3));
	rig_settle(&rig);
	place_keys(&rig, pool, after);
	for (unsigned key = 0; key < KEYS; key++)
		CHECK_EQUAL(before[key] != after[key], before[key] == 3);
	rig_close(&rig);
}

TEST(hashing_depends_only_on_the_paths)
{
	static const char *const orders[2][3] = {
		{ "/user/hand-1", "/user/hand-2", "/user/hand-3" },
		{ "/user/hand-3", "/user/hand-1", "/user/hand-2" },
	};
	uint8_t owners[2][KEYS];
	char first[17] = "";

	for (unsigned run = 0; run < 2; run++) {
		struct crew crew = { 0 };
		struct rig rig;

		rig_open(&rig, (struct system_config){ .lcores = run + 1 });
		for (unsigned i = 0; i < 3; i++)
			crew_hire(&rig, &crew, (i + run) % 3);
		place_keys(&rig,
			   spawn_group(&rig, (brant_router){ .routing = BRANT_CONSISTENT_HASHING,
							     .paths = orders[run],
							     .path_count = 3 }),
			   owners[run]);
		rig_close(&rig);
	}
	CU_ASSERT(memcmp(owners[0], owners[1], KEYS) == 0);
	/* Pinned, so that another process or version cannot come to differ. */
	for (unsigned key = 0; key < 16; key++)
		first[key] = (char)('0' + owners[0][key]);
	CHECK_TEXT(first, "0101202220020200");
}
