/* Entities on one node, under the test kit. */
#include <errno.h>

#include <brant/router.h>
#include <brant/testkit.h>

#include "tests/mgmt/sharding/lodger.h"

static brant_kit *kit;
static brant_ctx *ctx;

static void begin(brant_entity_type type)
{
	lodgers_reset(type);
	REQUIRE(brant_kit_create(&(brant_kit_options){ .workers = 2, .seed = 7 }, &kit, NULL) == 0);
	ctx = brant_kit_ctx(kit);
	REQUIRE(brant_module_start(ctx, lodge, NULL) == 0);
}

static void pass(uint64_t duration_ns)
{
	REQUIRE(brant_kit_advance(kit, duration_ns, NULL) == 0);
}

static void finish(uint64_t dead_letters)
{
	brant_error error = { "" };
	uint64_t found = 0;

	pass(0);
	for (brant_reason reason = 0; reason < BRANT_REASON_LIMIT; reason++)
		found += dead_letters_at(ctx, reason);
	CHECK_EQUAL(found, dead_letters);
	brant_kit_finish(kit, &error);
	CHECK_TEXT(error.text, "");
	CHECK_EQUAL(lodging.stops, lodging.starts);
}

static const char *id_in(const brant_msg *answer)
{
	return BRANT_AS(answer, reading)->id;
}

TEST(an_id_is_any_text_up_to_the_limit)
{
	char longest[BRANT_ENTITY_ID_MAX + 2] = "";
	const char *ids[] = { "12345678",
			      "123456789",
			      "1234567890123456",
			      "12345678901234567",
			      "a",
			      "A",
			      "a/",
			      "a/b",
			      "/",
			      "..",
			      "*",
			      "a#1f",
			      "$1",
			      " \n",
			      "ü\xff",
			      longest };

	begin((brant_entity_type){ 0 });
	memset(longest, 'x', BRANT_ENTITY_ID_MAX);
	for (size_t i = 0; i < sizeof(ids) / sizeof(*ids); i++) {
		CHECK_EQUAL(BRANT_TELL_ENTITY(ctx, &lodgers, ids[i], order, .deed = DO_COUNT), 0);
		CHECK_TEXT(id_in(lodger_ask(ctx, lodger_path(ids[i]))), ids[i]);
		CHECK_EQUAL(lodger_count(ctx, lodger_path(ids[i])), 1);
	}
	longest[BRANT_ENTITY_ID_MAX] = 'x';
	CHECK_EQUAL(BRANT_TELL_ENTITY(ctx, &lodgers, longest, order, .deed = DO_COUNT), -EINVAL);
	CHECK_EQUAL(BRANT_TELL_ENTITY(ctx, &lodgers, "", order, .deed = DO_COUNT), -EINVAL);
	CHECK_EQUAL(brant_tell_entity(ctx, &lodgers, "a\0b", 3, BRANT_ID(order), "", 0), -EINVAL);
	CHECK_EQUAL(brant_send(ctx, &(brant_letter){ .path = lodger_path(""),
						     BRANT_BODY(order, .deed = 0) }),
		    -EINVAL);
	CHECK_EQUAL(lodger_failure(ctx, "/sharded/nobody/a", 0), BRANT_REASON_NO_SUCH_PATH);
	finish(1);
}

static size_t letter_of(const brant_msg *msg, char id[BRANT_ENTITY_ID_MAX])
{
	const struct order *order = BRANT_AS(msg, order);

	id[0] = (char)('a' + order->id);
	return order->id != 0;
}

static uint64_t length_of(const char *id, size_t size)
{
	(void)id;
	return 1000 + size;
}

static const char *extracted(int32_t id)
{
	const brant_msg *answer;

	REQUIRE(brant_ask_wait(ctx,
			       &(brant_letter){ .path = "/sharded/lodger",
						BRANT_BODY(order, DO_READ, id) },
			       &answer) == 0);
	return id_in(answer);
}

TEST(the_id_can_be_in_the_message)
{
	begin((brant_entity_type){ 0 });
	CHECK_TEXT(extracted(-17), "-17");
	finish(0);
	begin((brant_entity_type){ .id_of = letter_of, .shard_of = length_of });
	CHECK_TEXT(extracted(2), "c");
	CHECK_EQUAL(lodger_failure(ctx, "/sharded/lodger", 0), BRANT_REASON_NO_ID);
	finish(1);
}

TEST(every_kind_of_send_reaches_an_entity)
{
	static const uint8_t ballast[200000];
	const char *next = "/sharded/lodger/next";
	brant_letter count = { .path = next, BRANT_BODY(order, .deed = DO_COUNT) };
	brant_router group = { .routing = BRANT_ROUND_ROBIN, .paths = &next, .path_count = 1 };
	const brant_msg *answer;
	brant_ref router;

	begin((brant_entity_type){ 0 });
	CHECK_EQUAL(brant_send_with_receipt(ctx, &count), 0);
	count.tail = ballast;
	count.tail_size = sizeof(ballast);
	CHECK_EQUAL(brant_send(ctx, &count), 0);
	lodger_tell(ctx, lodger_path("a"), DO_SCHEDULE);
	REQUIRE(brant_spawn(ctx, NULL, &(brant_spawn_options){ .router = &group }, &router) == 0);
	BRANT_TELL(ctx, router, order, .deed = DO_COUNT);
	pass(BRANT_SECONDS(1));
	REQUIRE(brant_ask_wait(ctx,
			       &(brant_letter){ .path = lodger_path("a"),
						BRANT_BODY(order, .deed = DO_FORWARD) },
			       &answer) == 0);
	CHECK_TEXT(id_in(answer), "next");
	CHECK_EQUAL(BRANT_AS(answer, reading)->count, 4);
	finish(0);
}

TEST(passivation_on_request_loses_nothing)
{
	begin((brant_entity_type){ 0 });
	CHECK_EQUAL(brant_passivate(ctx), -EPERM);
	for (unsigned i = 0; i < 3000; i++) {
		lodger_tell(ctx, lodger_path("a"), i % 3 ? DO_COUNT : DO_PASSIVATE);
		brant_poll(ctx, 0);
		if (i % 100 == 0)
			pass(0);
	}
	pass(0);
	CHECK_EQUAL(lodging.counted, 2000);
	CU_ASSERT(lodging.starts > 10);
	finish(0);
}

TEST(an_idle_entity_stops_with_its_children_and_a_used_one_stays)
{
	begin((brant_entity_type){ .idle_ns = BRANT_SECONDS(5) });
	lodger_tell(ctx, lodger_path("idle"), DO_SPAWN);
	lodger_tell(ctx, lodger_path("impatient"), DO_TIME_OUT);
	for (unsigned second = 1; second <= 7; second++) {
		lodger_tell(ctx, lodger_path("used"), DO_COUNT);
		pass(BRANT_MS(1010));
		if (second != 5)
			CHECK_EQUAL(lodging.stops, second < 5 ? 1 : 2);
	}
	CHECK_EQUAL(lodging.children, 0);
	CHECK_EQUAL(lodger_count(ctx, lodger_path("used")), 7);
	finish(0);
}

TEST(one_with_a_stash_is_not_idle)
{
	begin((brant_entity_type){ .idle_ns = BRANT_MS(1) });
	lodger_tell(ctx, lodger_path("a"), DO_HOLD);
	lodger_tell(ctx, lodger_path("a"), DO_COUNT);
	pass(BRANT_MS(900));
	CHECK_EQUAL(lodging.stops, 0);
	pass(BRANT_MS(900));
	CHECK_EQUAL(lodging.counted, 1);
	CHECK_EQUAL(lodging.stops, 1);
	finish(0);
}

TEST(past_the_limit_entities_make_way_and_lose_nothing)
{
	begin((brant_entity_type){ .entities_max = 10 });
	for (unsigned i = 0; i < 20000; i++)
		lodger_tell(ctx, lodger_numbered(i % 5000), DO_COUNT);
	pass(BRANT_SECONDS(2));
	CHECK_EQUAL(lodging.counted, 20000);
	CHECK_EQUAL(lodging.starts - lodging.stops, 10);
	finish(0);
}

TEST(after_a_failure_or_a_stop_the_id_works_again)
{
	begin((brant_entity_type){ 0 });
	for (enum deed deed = DO_STOP; deed <= DO_FAIL; deed++) {
		lodger_tell(ctx, lodger_path("a"), DO_COUNT);
		lodger_tell(ctx, lodger_path("a"), deed);
		pass(BRANT_SECONDS(1));
		CHECK_EQUAL(lodger_count(ctx, lodger_path("a")), 0);
	}
	CHECK_EQUAL(lodging.counted, 2);
	finish(0);
}

TEST(a_faulty_type_is_refused)
{
	brant_entity_type twin = { .actor = &lodger };

	begin((brant_entity_type){ 0 });
	CHECK_EQUAL(brant_shard(ctx, NULL), -EINVAL);
	CHECK_EQUAL(brant_shard(ctx, &twin), -EEXIST);
	twin.shards = BRANT_SHARDS_MAX + 1;
	CHECK_EQUAL(brant_shard(ctx, &twin), -EINVAL);
	finish(0);
}
