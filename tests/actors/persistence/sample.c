/*
 * A stored history in format 1, with every kind of record. Later versions must still read it, so
 * never change it: add another.
 *
 * The purse took 40 under two tags, and delivered 1 and then 2 to /user/sink, which confirmed only
 * the first. Then it took 2 from a delivery of another's stream.
 */
#include <stdlib.h>

#include <xxhash.h>

#include "actors/delivery/protocol.h"
#include "purse.h"

#define RECORDS 6

/* NOLINTBEGIN(bugprone-suspicious-missing-comma) */
static const char *const records[RECORDS] = {
	/* RECORD_EVENT */
	"12a3741afa85409101010a0001720000020000000800000000ca9a3b000000002800000000000000"
	"72656400677265656e00",
	/* RECORD_OUTGOING */
	"23a7b7de3c06d8960103000000700000000000003000000000ca9a3b0000000016f8caa21b81034e"
	"0100000000000000010000000a0000002f757365722f73696e6b0000000000000100000000000000",
	/* RECORD_CONFIRMED */
	"b54341478bec0f8b0104000000000000000000002000000000ca9a3b0000000016f8caa21b81034e"
	"e57e01e18f2225c602000000000000000000000000000000",
	/* RECORD_OUTGOING */
	"d41da8c476332b9b0103000000700000000000003000000000bca0650100000016f8caa21b81034e"
	"0100000000000000010000000a0000002f757365722f73696e6b0000000000000200000000000000",
	/* RECORD_EVENT */
	"96d59bbd4a7287290101000001720000020000000800000000bca065010000000200000000000000",
	/* RECORD_SEEN */
	"02630499b5352d0b0106000000000000000000002000000000bca065010000000700000000000000"
	"080000000000000001000000000000000100000000000000",
};
/* NOLINTEND(bugprone-suspicious-missing-comma) */

/* RECORD_SNAPSHOT, which holds a RECORD_STREAM, a RECORD_OUTGOING and a RECORD_SEEN. */
static const char snapshot[] =
	"15b549e9e7eea7900102000058010000030000006001000000bca065010000000000000000000000"
	"0005000000000000000000002800000000bca0650100000016f8caa21b81034e0200000000000000"
	"000000000a0000002f757365722f73696e6b00000000000000000000000000000003000000700000"
	"000000003000000000bca0650100000016f8caa21b81034e0200000000000000010000000a000000"
	"2f757365722f73696e6b000000000000020000000000000000000000000000000006000000000000"
	"00000000a000000000bca06501000000070000000000000008000000000000000100000000000000"
	"00000000000000000200000000000000000000000000000000000000000000000000000000000000"
	"00000000000000000000000000000000000000000000000000000000000000000000000000000000"
	"00000000000000000000000000000000000000000000000000000000000000000000000000000000"
	"000000000000000000000000000000002a00000000000000";

static union {
	struct record record;
	uint8_t bytes[sizeof(snapshot) / 2];
} decoded;

static brant_bytes decode(const char *hex)
{
	size_t size = strlen(hex) / 2;

	for (size_t i = 0; i < size; i++)
		decoded.bytes[i] = strtoul((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16);
	return (brant_bytes){ decoded.bytes, size };
}

static void open_sample(unsigned events_applied)
{
	brant_persistent_type *kind = purse_kind();
	struct add again = { .amount = 2, .times = 1 };
	brant_probe *sink;
	brant_ref actor;

	for (unsigned i = 0; i < RECORDS; i++) {
		brant_bytes bytes = decode(records[i]);

		store_record(PURSE_ID, (brant_entry){ bytes, record_tags(&decoded.record) });
	}
	kind->event_version = 2;
	kind->snapshot_version = 3;
	REQUIRE(brant_probe_create(tester, &(brant_probe_options){ .name = "sink" }, &sink) == 0);
	actor = SPAWN(kind);
	OK(BRANT_EXPECT(sink, &last_error, BRANT_BODY(number, 2)));
	OK(brant_probe_send(probe, &(brant_letter){ actor,
						    BRANT_BODY(brant_delivery, { { 7, 8 }, 1, 1 },
							       DELIVERY_ONCE, BRANT_ID(add)),
						    .tail = &again, .tail_size = sizeof(again) }));
	settle();
	CHECK_EQUAL(rig_dead(&office.rig, BRANT_REASON_DUPLICATE), 1);
	CHECK_EQUAL(ASK(actor, 0), 42);
	CHECK_EQUAL(counts.applied, events_applied);
	OK(brant_expect_nothing(sink, BRANT_SECONDS(10), &last_error));
	brant_probe_destroy(sink);
}

STORY(the_stored_records_of_format_1_open, .runs_once = true)
{
	open_sample(2);
}

STORY(the_stored_snapshot_of_format_1_opens, .runs_once = true)
{
	store_snapshot(PURSE_ID, RECORDS, decode(snapshot));
	open_sample(0);
}

TEST(every_changed_bit_and_every_cut_of_a_record_shows)
{
	brant_stored stored = { text_bytes(PURSE_ID), 1, .bytes = decode(records[0]) };

	CHECK_EQUAL(record_check(&stored), 0);
	CU_ASSERT(memcmp(record_tags(&decoded.record).data, "red\0green", 10) == 0);
	for (size_t bit = 0; bit < 8 * stored.bytes.size; bit++) {
		decoded.bytes[bit / 8] ^= 1 << bit % 8;
		CHECK_EQUAL(record_check(&stored), -EBADMSG);
		decoded.bytes[bit / 8] ^= 1 << bit % 8;
	}
	while (stored.bytes.size--)
		CHECK_EQUAL(record_check(&stored), -EBADMSG);
}

TEST(a_record_of_a_later_format_is_told_from_a_damaged_one)
{
	brant_stored stored = { text_bytes(PURSE_ID), 1, .bytes = decode(records[0]) };

	decoded.record.format++;
	decoded.record.checksum = XXH64(decoded.bytes + 8, stored.bytes.size - 8,
					XXH64(stored.id.data, stored.id.size, 1));
	CHECK_EQUAL(record_check(&stored), -EPROTONOSUPPORT);
}
