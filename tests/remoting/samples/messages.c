/*
 * messages.hex, client.hex and tiers.hex: Brant's own messages. Most are structs, which are read
 * where they lie.
 */
#include <errno.h>

#include "actors/delivery/protocol.h"
#include "actors/spawning/protocol.h"
#include "mgmt/client/protocol.h"
#include "mgmt/placement/protocol.h"
#include "remoting/cluster/data/records.h"
#include "remoting/cluster/topics/delta.h"
#include "remoting/edge/push/tiers.h"
#include "tests/remoting/samples/sample.h"

#define TYPE_BYTES 4
#define SID "abcdefghijklmnopqrst"

/* Write the type and the head of a message. */
#define BEGIN(tag, ...) begin(&brant_type_##tag, &(struct tag){ __VA_ARGS__ })
#define ADD(tag, ...) add(&(struct tag){ __VA_ARGS__ }, sizeof(struct tag))

static const brant_ref owner = { .place = FROM_PLACE, .cell = SENDER_CELL };
static const brant_ref ward = { .place = TO_PLACE, .cell = TARGET_CELL };
static const struct stream_id stream = { .nonce = 0x11, .hash = 0x22 };
static const struct seat seat = {
	.owner = FROM_PLACE, .target = TO_PLACE, .since = 8, .phase = SEAT_MOVING, .is_pinned = true
};

static const brant_message_type *written_type;
static struct sample written;

static uint8_t *written_end(void)
{
	return written.bytes + written.size;
}

static void add(const void *bytes, size_t size)
{
	memcpy(written_end(), bytes, size);
	written.size += size;
}

static void begin_bare(const brant_message_type *type)
{
	written_type = type;
	written.size = 0;
	add(&type->id, TYPE_BYTES);
}

static void begin(const brant_message_type *type, const void *head)
{
	begin_bare(type);
	add(head, type->tail_element_size ? type->tail_offset : type->size);
}

/* @return The sample's payload. */
static brant_bytes check_written(const char *name)
{
	const struct sample *expected = sample(name);

	check_sample(expected, written.bytes, written.size);
	CU_ASSERT(brant_type_fits(written_type, expected->size - TYPE_BYTES));
	return (brant_bytes){ expected->bytes + TYPE_BYTES, expected->size - TYPE_BYTES };
}

TEST(a_spawn_keeps_its_bytes)
{
	BEGIN(brant_spawn_request, .owner = owner, .life = 2, .type = "worker", .name = "w1");
	add("abc", 3);
	check_written("spawn_request");
	BEGIN(brant_spawned, .actor = ward, .error = -EHOSTUNREACH,
	      .reason = BRANT_REASON_STALE_INCARNATION);
	check_written("spawned");
	BEGIN(brant_spawn_claim, .ward = ward);
	check_written("spawn_claim");
}

TEST(a_delivery_keeps_its_bytes)
{
	BEGIN(brant_delivery, .place = { stream, .base = 5, .number = 7 },
	      .flags = DELIVERY_ONCE | DELIVERY_PASSED_ON, .type = 0x1000);
	add("abc", 3);
	check_written("delivery");
	BEGIN(brant_confirmation, .stream = stream, .number = 7,
	      .flags = DELIVERY_PROBE | DELIVERY_EARLY);
	check_written("confirmation");
}

TEST(placement_keeps_its_bytes)
{
	BEGIN(brant_placement_poll, 0);
	check_written("placement_poll");
	BEGIN(brant_placement_table, .type = "cart", .version = 9, .shards = 1,
	      .flags = TABLE_HAS_NO_HEIR, .oldest_app_version = 3);
	add(&seat, sizeof(seat));
	check_written("placement_table");

	BEGIN(brant_placement_report, .app_version = 3,
	      .flags = REPORT_HAS_TABLES | REPORT_IS_LEAVING, .busy_percent = { 40, 60 });
	ADD(report_section, .type = "cart", .size = 160, .shards = 1, .lcores = 3, .version = 9,
	    .settled = 7, .arrival_count = 1, .seat_count = 1, .flags = SECTION_KEEPS_STATE);
	ADD(arrival, .since = 8, .shard = 0);
	add(&seat, sizeof(seat));
	check_written("placement_report");

	BEGIN(brant_placement_probe, .type = "cart", .is_for_ids = true);
	check_written("placement_probe");
	BEGIN(brant_placement_figures, .type = "cart");
	ADD(shard_figure, .shard = 6, .entities = 100, .messages = 5000);
	check_written("placement_figures");
	BEGIN(brant_placement_ranking, .type = "cart");
	ADD(id_figure, .messages = 5000, .shard = 6, .lcore = 1, .id_size = 2, .id = "c1");
	check_written("placement_ranking");
}

TEST(a_shards_move_keeps_its_bytes)
{
	BEGIN(brant_shard_marker, .edition = 12);
	check_written("shard_marker");
	BEGIN(brant_shard_cargo, .since = 8, .offset = 4096, .shard = 6, .is_last = true);
	add("abc", 3);
	check_written("shard_cargo");
	BEGIN(brant_shard_echo, .edition = 12);
	check_written("shard_echo");
}

/* tests/mgmt/sharding/test_client.c tries a real member. */
TEST(a_clients_messages_keep_their_bytes)
{
	BEGIN(brant_client_hello, 0);
	check_written("client_hello");
	BEGIN(brant_client_release, 0);
	check_written("client_release");
	BEGIN(brant_client_beacon, .state = BEACON_CLOSING, .refused_count = 1);
	add((char[2][TYPE_NAME_BYTES]){ "cart", "till" }, 2 * (size_t)TYPE_NAME_BYTES);
	check_written("client_beacon_closing");
}

static const struct push_body push_body = { .json_size = 7, .attachment_count = 1 };

static void check_with_push_body(const char *name)
{
	add("[\"e\",1]\2\0\0\0\xfe\xff", 13);
	check_written(name);
}

TEST(a_push_gateways_messages_keep_their_bytes)
{
	BEGIN(push_verdict, .link = 9, .is_accepted = true);
	check_written("push_verdict");
	BEGIN(push_verdict, .link = 9);
	add("\"no\"", 4);
	check_written("push_verdict_refusal");
	BEGIN(push_bind, .gateway = owner, .link = 9, .last = 7, .binding = PUSH_BIND_RESUME);
	add("/n", 2);
	check_written("push_bind");
	BEGIN(push_bound, .link = 9, .last = 7, .error = -ERANGE, .is_recoverable = true,
	      .sid = SID);
	check_written("push_bound");
	BEGIN(push_bind_taken, 0);
	check_written("push_bind_taken");
	BEGIN(push_unbind, .gateway = owner, .link = 9, .is_final = true);
	check_written("push_unbind");
	BEGIN(push_packet, .link = 9, .number = 8, .kind = PUSH_QUESTION, .body = push_body);
	check_with_push_body("push_packet");
	BEGIN(push_rebind, .link = 9);
	check_written("push_rebind");
	BEGIN(push_close, .link = 9, .cause = PUSH_DISPLACED);
	check_written("push_close");
	BEGIN(push_answer, .number = 8, .body = push_body);
	check_with_push_body("push_answer");
}

TEST(the_messages_of_push_sessions_keep_their_bytes)
{
	BEGIN(push_order, .courier = owner, .serial = 12, .previous = 11, .tag = 6,
	      .ack_timeout_ns = BRANT_SECONDS(1), .device = SID, .verb = PUSH_POST, .names_size = 7,
	      .body = push_body);
	add("red\0/n", 7);
	check_with_push_body("push_order");
	BEGIN(push_done, .serial = 12, .error = -ENOENT);
	check_written("push_done");
	BEGIN(push_post, .number = 8, .room = "red", .except = SID, .body = push_body);
	check_with_push_body("push_post");
	BEGIN(push_fetch, .after = 7);
	check_written("push_fetch");
	BEGIN(push_extent, .dropped = 3, .last = 8, .is_answer = true, .room = "red");
	check_written("push_extent");

	BEGIN(push_list, .after = SID, .limit = 50);
	check_written("push_list");
	BEGIN(push_browse, .after = SID, .limit = 50);
	check_written("push_browse");
	BEGIN(push_entries, 0);
	ADD(push_entry, .sid = SID, .device = ward);
	check_written("push_entries");
	BEGIN(push_describe, 0);
	check_written("push_describe");
}

#define CHECK_FROM_1(...) \
	check_from_1((const unsigned[]){ __VA_ARGS__ }, ARRAY_COUNT(((unsigned[]){ __VA_ARGS__ })))

static void check_from_1(const unsigned *values, size_t count)
{
	for (size_t i = 0; i < count; i++)
		CHECK_EQUAL(values[i], i + 1);
}

TEST(push_keeps_the_numbers_and_the_paths_that_no_sample_has)
{
	CHECK_FROM_1(PUSH_BIND_NEW, PUSH_BIND_RESUME, PUSH_BIND_AGAIN);
	CHECK_FROM_1(PUSH_EVENT, PUSH_QUESTION, PUSH_ACK, PUSH_REPLY, PUSH_BLANK, PUSH_MARK);
	CHECK_FROM_1(PUSH_DISMISSED, PUSH_DISPLACED, PUSH_BROKEN);
	CHECK_FROM_1(PUSH_EMIT, PUSH_ASK, PUSH_JOIN, PUSH_LEAVE, PUSH_DISMISS, PUSH_POST);
	CHECK_TEXT(PUSH_DEVICES, "/sharded/push_device/");
	CHECK_TEXT(PUSH_ROSTER, "/system/push-roster");
}

static void begin_topics(const brant_message_type *type, const struct topic_head *head)
{
	begin_bare(type);
	topic_head_write(written_end(), head);
	written.size += TOPIC_HEAD_BYTES;
}

static void add_topic(const struct topic_key *key, struct topic_count count)
{
	written.size += topic_record_write(written_end(), sizeof(written.bytes) - written.size,
					   key->bytes, key->size, count);
}

/* No two meanings are written alike, so what is read has the right one if it gives these bytes. */
static void check_topics(const char *name)
{
	brant_bytes payload = check_written(name);
	struct topic_records records;
	struct topic_count count;
	struct topic_head head;
	struct topic_key key;

	REQUIRE(topic_head_read(payload.data, payload.size, &head, &records));
	begin_topics(written_type, &head);
	while (topic_record_next(&records, &key, &count) == 1)
		add_topic(&key, count);
	check_written(name);
}

TEST(the_registry_of_topics_keeps_its_bytes)
{
	struct topic_head head = { .round = 2, .from = 10, .to = 12 };
	struct topic_key key;

	begin_topics(&brant_type_brant_topic_status, &head);
	check_topics("topic_status");

	head.is_complete = true;
	begin_topics(&brant_type_brant_topic_delta, &head);
	topic_key_make(&key, TOPIC_KIND_TOPIC, "news", 4);
	topic_key_add_group(&key, "g1", 2);
	add_topic(&key, (struct topic_count){ .all = 3, .stalled = 1 });
	topic_key_make(&key, TOPIC_KIND_PATH, "/user/a", 7);
	add_topic(&key, (struct topic_count){ .all = 1 });
	check_topics("topic_delta");
}

static void check_standing(brant_bytes body)
{
	const struct data_standing meaning = {
		.view = 0x5152535455565758,
		.kinds = { [KEYS_VOLATILE] = { 1, true }, [KEYS_DURABLE] = { 2, false } },
		.is_loading = true,
	};
	const uint8_t *at = (const uint8_t *)body.data + body.size - STANDING_BYTES;
	uint8_t bytes[STANDING_BYTES];

	standing_write(bytes, meaning);
	CU_ASSERT(memcmp(bytes, at, sizeof(bytes)) == 0);
	standing_write(bytes, standing_read(at));
	CU_ASSERT(memcmp(bytes, at, sizeof(bytes)) == 0);
}

/* Of the bodies, only standings are read here. tests/remoting/data_types has a sample piece. */
TEST(the_replicators_records_keep_their_bytes)
{
	const brant_bytes key = { "k", 1 };
	const struct data_record meanings[] = {
		{ RECORD_PIECE, PIECE_PRECEDES | PIECE_FOLLOWS, .key = key },
		{ RECORD_DELETED, .key = key },
		{ RECORD_ASK, ASK_COMPARES | ASK_REPAIRS, .key = key },
		{ RECORD_SUMMARY, .key = key },
		{ RECORD_DONE, DONE_IS_DURABLE, .key = key },
		{ .kind = RECORD_COMPARE },
		{ .kind = RECORD_BUCKETS },
		{ .kind = RECORD_LIST },
		{ .kind = RECORD_KEYS },
		{ .kind = RECORD_PLEA },
		{ .kind = RECORD_RELIEF },
	};
	const struct sample *message = sample("data_records");
	brant_bytes left = { message->bytes + TYPE_BYTES, message->size - TYPE_BYTES };
	struct records_head head;

	REQUIRE(records_read_head(&left, &head));
	CU_ASSERT(head.has_more && head.to == SOUTH && head.sequence == 41);
	begin_bare(&brant_type_brant_data_records);
	records_write_head(written_end(), &head);
	written.size += RECORDS_HEAD_BYTES;
	for (size_t i = 0; i < ARRAY_COUNT(meanings); i++) {
		struct data_record read;

		REQUIRE(record_read(&left, &read));
		CHECK_EQUAL(read.kind, meanings[i].kind);
		CHECK_EQUAL(read.flags, meanings[i].flags);
		CHECK_EQUAL(read.id, 101 + i);
		CHECK_EQUAL(read.key.size, meanings[i].key.size);
		if (read.kind == RECORD_DONE || read.kind == RECORD_BUCKETS)
			check_standing(read.body);
		written.size += record_write_head(written_end(), &read);
		add(read.body.data, read.body.size);
	}
	check_written("data_records");
}
