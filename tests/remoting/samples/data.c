/* data.hex: each sample is written from its meaning, and read as that. */
#include <stdlib.h>

#include "actors/messaging/signal.h"
#include "actors/spawning/dismissal.h"
#include "remoting/channel/guard.h"
#include "remoting/wire/pack.h"
#include "remoting/wire/unpack.h"
#include "tests/remoting/samples/sample.h"

#define OTHER_CELL UINT64_C(0x100000080)
#define SEGMENT_BYTES 608
#define SOUNDING_BYTES 64

/* clang-format off */
#define TARGET { .place = TO_PLACE, .cell = TARGET_CELL }
#define SENDER { .place = FROM_PLACE, .cell = SENDER_CELL }
#define ASK { .place = FROM_PLACE, .cell = SENDER_CELL | 1 }
#define FAR_ASK { .place = NORTH << 16 | 4, .cell = SENDER_CELL | 1 }
#define ECHO .path = "/user/echo", .path_size = 10
#define TEXT(text) .data = (text), .size = sizeof(text) - 1
#define SIGNAL(signal, cell_) .to = { .place = TO_PLACE, .cell = (cell_) }, .is_signal = true, \
			      .type = (signal), .sender = SENDER
/* clang-format on */

static const struct parcel plain = {
	.to = TARGET, .type = 0x1000, .sender.place = FROM_PLACE, TEXT("abc")
};

/* A channel's two ends, and the messages that are still to be written and read. */
static struct {
	struct budget budget;
	struct pool pool;
	struct session session;
	struct counts counts;
	struct guard north, south;
	struct unpacker unpacker;
	const struct parcel *to_write, *to_read, *end;
	size_t progress;
	unsigned stream;
} channel;

static void take_parcel(brant_ctx *ctx, const struct parcel *parcel)
{
	const struct parcel *meaning = channel.to_read++;

	(void)ctx;
	REQUIRE(meaning < channel.end && !parcel->path == !meaning->path);
	if (meaning->path)
		REQUIRE(parcel->path && parcel->path_size == meaning->path_size &&
			memcmp(parcel->path, meaning->path, meaning->path_size) == 0);
	else
		CU_ASSERT(brant_ref_equal(parcel->to, meaning->to));
	CU_ASSERT(brant_ref_equal(parcel->sender, meaning->sender));
	CU_ASSERT(brant_ref_equal(parcel->receipt, meaning->receipt));
	CHECK_EQUAL(parcel->type, meaning->type);
	CHECK_EQUAL(parcel->is_signal, meaning->is_signal);
	CHECK_EQUAL(parcel->mark, meaning->mark);
	REQUIRE(parcel->size == meaning->size);
	CU_ASSERT(!parcel->size || memcmp(parcel->data, meaning->data, meaning->size) == 0);
}

static void take_envelope(brant_ctx *ctx, const struct brant_envelope *envelope)
{
	struct parcel parcel;

	envelope_read(envelope, TO_PLACE, &parcel);
	take_parcel(ctx, &parcel);
}

static void begin(const struct parcel *messages, size_t count)
{
	static const struct unpack_sink sink = { .pool = &channel.pool,
						 .message_max_bytes = MIB(1),
						 .deliver = take_envelope,
						 .deliver_parcel = take_parcel };
	struct session *session = &channel.session;

	memset(&channel, 0, sizeof(channel));
	budget_open(&channel.budget, MIB(16));
	pool_open(&channel.pool, &channel.budget);
	session->id = load32(sample("session.id")->bytes);
	session->keys[0].id = load32(sample("key.id")->bytes);
	memcpy(session->keys[0].secret, sample("traffic_secret")->bytes, SECRET_BYTES);
	channel.north = (struct guard){ aead_create(), session, &channel.counts, FROM_PLACE,
					.remote_place = TO_PLACE };
	channel.south = (struct guard){ channel.north.aead, session, &channel.counts, TO_PLACE,
					.remote_place = FROM_PLACE };
	channel.unpacker = (struct unpacker){ &sink, FROM_PLACE, .to_place = TO_PLACE };
	channel.to_write = channel.to_read = messages;
	channel.end = messages + count;
}

static void finish(void)
{
	CU_ASSERT(channel.to_write == channel.end && channel.to_read == channel.end);
	guard_close(&channel.north);
	guard_close(&channel.south);
	free((void *)channel.north.aead);
	unpacker_close(&channel.unpacker);
	pool_close(&channel.pool);
	budget_close(&channel.budget);
}

static struct packet_body body_of(uint32_t sequence)
{
	return (struct packet_body){
		.sequence = sequence,
		.ack = { .next = 7, .echo = 9, .credit = 256, .delay_ns = PACKET_DELAY_UNKNOWN },
	};
}

/* @return The length of the records. */
static size_t write_records(uint8_t *records)
{
	struct packer packer;

	packer_start(&packer, records, SEGMENT_BYTES, FROM_PLACE, TO_PLACE);
	packer.stream = channel.stream;
	while (channel.to_write < channel.end &&
	       pack_parcel(&packer, channel.to_write, &channel.progress))
		channel.to_write++;
	return packer.cursor - records;
}

/* @return The length of the body, whose records are in place. */
static size_t write_around_records(uint8_t *bytes, const struct packet_body *body)
{
	size_t size = PACKET_PREAMBLE_BYTES + body->record_bytes;

	packet_write_preamble(bytes, body);
	size += packet_write_ack(bytes + size, &body->ack);
	if (body->slice.bytes)
		size += packet_write_slice(bytes + size, &body->slice);
	if (!body->is_sounding)
		return size;
	packet_write_sounding(bytes + size, SOUNDING_BYTES - PACKET_OVERHEAD_BYTES);
	return size + SOUNDING_BYTES - PACKET_OVERHEAD_BYTES;
}

static void check_read(const char *name, uint64_t number, bool is_partial, size_t padding_bytes)
{
	alignas(8) uint8_t room[UNPACK_HEADROOM_BYTES + sizeof(sample(name)->bytes)];
	uint8_t *bytes = room + UNPACK_HEADROOM_BYTES, again[sizeof(room)] = { 0 };
	const struct sample *datagram = sample(name);
	size_t size = datagram->size - PACKET_HEADER_BYTES - AEAD_TAG_BYTES;
	struct packet_header header;
	struct packet_body body;

	REQUIRE(packet_read_header(datagram->bytes, datagram->size, &header) == ACCEPTED);
	CHECK_EQUAL(header.number, number);
	CHECK_EQUAL(header.session, channel.session.id);
	CHECK_EQUAL(header.lcore, 1);
	CHECK_EQUAL(header.ack_is_partial, is_partial);
	REQUIRE(guard_unseal(&channel.south, &header, datagram->bytes, size, bytes) == ACCEPTED);
	REQUIRE(packet_read_body(bytes, size, &body));
	/* No two meanings are written alike, so the same bytes show the same meaning. */
	memcpy(again + PACKET_PREAMBLE_BYTES, bytes + PACKET_PREAMBLE_BYTES, body.record_bytes);
	check_sample(sample_part(name, ".body"), again,
		     write_around_records(again, &body) + padding_bytes);
	REQUIRE(unpack_segment(&channel.unpacker, bytes + PACKET_PREAMBLE_BYTES,
			       body.record_bytes));
}

static void check_padded(const char *name, uint64_t number, struct packet_body meaning,
			 size_t padding_bytes)
{
	alignas(8) uint8_t body[sizeof(sample(name)->bytes)] = { 0 };
	uint8_t datagram[sizeof(body)];
	size_t size;

	meaning.record_bytes = write_records(body + PACKET_PREAMBLE_BYTES);
	size = write_around_records(body, &meaning);
	memset(body + size, 0, padding_bytes);
	size += padding_bytes;
	check_sample(sample_part(name, ".body"), body, size);
	channel.north.sent = number - 1;
	REQUIRE(guard_prepare(&channel.north));
	guard_seal(&channel.north, datagram, body, size, meaning.ack.is_partial);
	check_sample(sample(name), datagram, PACKET_HEADER_BYTES + size + AEAD_TAG_BYTES);
	check_read(name, number, meaning.ack.is_partial, padding_bytes);
}

static void check_datagram(const char *name, uint64_t number, struct packet_body meaning)
{
	check_padded(name, number, meaning, 0);
}

TEST(short_records_keep_their_bytes)
{
	const brant_ref other = { .place = TO_PLACE, .cell = OTHER_CELL };
	const brant_ref far = { .place = SOUTH << 16 | 5,
				.cell = UINT64_C(0x1234) << 48 | OTHER_CELL };
	const struct parcel messages[] = {
		plain,
		{ .to = other, .type = 0x1000, .sender.place = FROM_PLACE, TEXT("de") },
		{ .to = TARGET, .type = 0x1000, .sender = SENDER, TEXT("12345678") },
		{ .to = far, .type = 0x1001, .sender = FAR_ASK, TEXT("") },
		{ ECHO, .type = 0x1001, .sender = FAR_ASK, TEXT("f") },
		{ ECHO, .type = 0x1002, .sender = FAR_ASK, TEXT("g") },
	};

	begin(messages, ARRAY_COUNT(messages));
	check_datagram("short", 1, body_of(0));
	finish();
}

TEST(long_records_keep_their_bytes)
{
	char payload[1100];
	const struct parcel large = { .to = TARGET,
				      .type = 0x1000,
				      .sender = SENDER,
				      .data = payload,
				      .size = sizeof(payload) };
	const struct parcel traced = { ECHO,           .type = 0x1000,         .sender = SENDER,
				       .receipt = ASK, .mark = 0x212223242526, TEXT("abc") };
	struct packet_body last = body_of(2);

	memset(payload, 'x', sizeof(payload));
	last.wants_ack = true;
	begin(&large, 1);
	channel.stream = 3;
	check_datagram("first_fragment", 2, body_of(1));
	check_datagram("next_fragment", 3, last);
	finish();

	begin(&traced, 1);
	check_datagram("traced", 4, body_of(3));
	finish();
}

TEST(signals_keep_their_bytes)
{
	const struct map_key keys[] = { { .high = FROM_PLACE, .low = OTHER_CELL }, { 3, 77 } };
	const struct dismissal dismissal = { .receipt = ASK, .is_gentle = true };
	const struct brant_ask_failed failure = { BRANT_REASON_STALE_INCARNATION };
	const uint32_t no_reason = BRANT_REASON_NONE;
	const struct parcel signals[] = {
		{ SIGNAL(SIGNAL_ASK_FAILED, TARGET_CELL | 1), .data = &failure,
		  .size = sizeof(failure) },
		{ SIGNAL(SIGNAL_CONGESTED, 0), .data = keys, .size = sizeof(keys[0]) },
		{ SIGNAL(SIGNAL_CLEARED, 0), .data = keys, .size = sizeof(keys) },
		{ SIGNAL(SIGNAL_WATCH, TARGET_CELL) },
		{ SIGNAL(SIGNAL_UNWATCH, TARGET_CELL) },
		{ SIGNAL(SIGNAL_TERMINATED, TARGET_CELL), .data = &no_reason,
		  .size = sizeof(no_reason) },
		{ SIGNAL(SIGNAL_DISMISS, TARGET_CELL), .data = &dismissal,
		  .size = sizeof(dismissal) },
		{ SIGNAL(SIGNAL_RELEASED, TARGET_CELL) },
	};

	begin(signals, ARRAY_COUNT(signals));
	check_datagram("signals", 5, body_of(4));
	finish();
}

TEST(frames_keep_their_bytes)
{
	struct packet_body ack = body_of(5), sounding = ack, slice = ack;

	ack.ack.is_partial = true;
	ack.ack.range_count = 2;
	ack.ack.ranges[0] = (struct ack_range){ .offset = 1, .count = 2 };
	ack.ack.ranges[1] = (struct ack_range){ .offset = 5, .count = 1 };
	ack.ack.delay_ns = 12000;
	ack.ack.sounded_bytes = 1472;
	sounding.is_sounding = true;
	slice.slice =
		(struct slice){ (const uint8_t *)"the rest", .index = 1, .record_bytes = 456 };
	begin(&plain, 0);
	check_datagram("ack", 6, ack);
	check_datagram("sounding", 7, sounding);
	check_datagram("slice", 8, slice);
	finish();
}

TEST(a_padded_datagram_of_the_next_epoch_keeps_its_bytes)
{
	begin(&plain, 1);
	check_padded("next_epoch", UINT64_C(1) << 23, body_of(UINT32_MAX), 8);
	finish();
}
