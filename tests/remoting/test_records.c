/* Messages into segments and out again. */
#include "remoting/wire/pack.h"
#include "remoting/wire/unpack.h"
#include "tests/remoting/dice.h"
#include "tests/support/suite.h"

#define FROM_PLACE place_make(0xaaaa, 1)
#define TO_PLACE place_make(0xbbbb, 2)
#define MESSAGES 400
#define SIZE_MAX_BYTES 5000
#define CAPACITY_MAX 1424

static struct budget budget;
static struct pool pool;
static struct parcel sent[MESSAGES];
static uint8_t payload[SIZE_MAX_BYTES];
static char long_path[BRANT_PATH_MAX];
static unsigned arrived;
static unsigned wrong;
static unsigned rejected;

static bool same_target(const struct parcel *a, const struct parcel *b)
{
	if (!a->path || !b->path)
		return a->path == b->path && a->to.place == b->to.place && a->to.cell == b->to.cell;
	return a->path_size == b->path_size && !memcmp(a->path, b->path, a->path_size);
}

static void take_parcel(brant_ctx *ctx, const struct parcel *parcel)
{
	const struct parcel *expected = &sent[arrived % MESSAGES];

	(void)ctx;
	wrong += !pattern_matches(parcel->data, parcel->size, arrived) ||
		 (uintptr_t)parcel->data % 8 || !same_target(parcel, expected) ||
		 parcel->type != expected->type || parcel->size != expected->size ||
		 parcel->is_signal != expected->is_signal || parcel->mark != expected->mark ||
		 memcmp(&parcel->sender, &expected->sender, sizeof(brant_ref)) != 0;
	arrived++;
}

static void take_envelope(brant_ctx *ctx, const struct brant_envelope *envelope)
{
	struct parcel parcel;

	REQUIRE(envelope_is_plain(envelope));
	envelope_read(envelope, TO_PLACE, &parcel);
	take_parcel(ctx, &parcel);
}

static void take_rejected(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason)
{
	(void)ctx;
	(void)parcel;
	rejected += reason == BRANT_REASON_TOO_LARGE;
	arrived++;
}

static struct unpack_sink sink = { NULL,          &pool, SIZE_MAX_BYTES, take_envelope, take_parcel,
				   take_rejected, NULL };
static struct unpacker unpacker;

static void begin(void)
{
	budget_open(&budget, MIB(16));
	pool_open(&pool, &budget);
	unpacker = (struct unpacker){ &sink, FROM_PLACE, .to_place = TO_PLACE };
	pattern_write(long_path, sizeof(long_path), 0);
	sink.message_max_bytes = SIZE_MAX_BYTES;
	arrived = wrong = rejected = 0;
}

static void finish(void)
{
	unpacker_close(&unpacker);
	pool_close(&pool);
	CHECK_EQUAL(budget.used_bytes, 0);
	budget_close(&budget);
}

/* In a block of exactly its size, so that a sanitizer sees any step outside. */
static bool unpack(const void *records, size_t size)
{
	uint8_t *block = malloc(UNPACK_HEADROOM_BYTES + size);
	bool is_sound = unpack_segment(&unpacker,
				       memcpy(block + UNPACK_HEADROOM_BYTES, records, size), size);

	free(block);
	return is_sound;
}

/* Each message is like the one before, but for a few changes. */
static void invent_messages(unsigned *seed)
{
	struct parcel parcel = { .to.place = TO_PLACE, .sender.place = FROM_PLACE };

	for (unsigned i = 0; i < MESSAGES; i++) {
		roll_bytes(seed, &parcel.to.cell, chance(seed, 90) ? 6 : 8);
		if (chance(seed, 20))
			roll_bytes(seed, &parcel.type, sizeof(parcel.type));
		if (chance(seed, 20))
			roll_bytes(seed,
				   chance(seed, 80) ? &parcel.sender.cell : &parcel.sender.place,
				   8);
		if (chance(seed, 20)) {
			parcel.path = chance(seed, 30) ? long_path + roll(seed, 2) : NULL;
			parcel.path_size =
				parcel.path
					? 1 + roll(seed, chance(seed, 90) ? 3 : BRANT_PATH_MAX - 1)
					: 0;
		}
		parcel.to.place = TO_PLACE + chance(seed, 10) * roll(seed, 300);
		parcel.is_signal = chance(seed, 3);
		parcel.mark =
			!parcel.is_signal && chance(seed, 5) ? (uint64_t)(i + 1) << 37 | i : 0;
		parcel.size =
			roll(seed, parcel.is_signal || chance(seed, 85) ? 50 : SIZE_MAX_BYTES);
		sent[i] = parcel;
	}
}

static bool is_plain(const struct parcel *parcel)
{
	return !parcel->path && !parcel->is_signal && !parcel->mark &&
	       parcel->to.place == TO_PLACE && parcel->size <= BRANT_INLINE_MAX;
}

/* Pack a run of plain messages from a lane, as a conduit would. @return How many fitted. */
static unsigned pack_run(struct packer *packer, unsigned first)
{
	static uint64_t lane[8 * (BRANT_INLINE_MAX / 8 + 5)];
	char *end = memset(lane, 0xee, sizeof(lane));
	unsigned count = 0;

	for (unsigned i = first; i < MIN(first + 8, MESSAGES) && is_plain(&sent[i]); i++) {
		sent[i].data = payload;
		pattern_write(payload, sent[i].size, i);
		envelope_write((struct brant_envelope *)end, &sent[i], TO_PLACE);
		end += envelope_plain_bytes(sent[i].size);
	}
	pack_envelopes(packer, (const char *)lane, end, &count);
	return count;
}

/* @return The bytes of all the segments, each of which is given to @p carry. */
static size_t pack_all(size_t capacity, void (*carry)(uint8_t *records, size_t size))
{
	size_t progress = 0;
	size_t total = 0;

	for (unsigned next = 0; next < MESSAGES;) {
		uint8_t *records = malloc(capacity + PACK_SLACK_BYTES);
		struct packer packer;

		packer_start(&packer, records, capacity, FROM_PLACE, TO_PLACE);
		while (next < MESSAGES) {
			unsigned count = progress ? 0 : pack_run(&packer, next);

			next += count;
			if (count)
				continue;
			sent[next].data = payload;
			pattern_write(payload, sent[next].size, next);
			if (!pack_parcel(&packer, &sent[next], &progress))
				break;
			next++;
		}
		total += packer.cursor - records;
		carry(records, packer.cursor - records);
		free(records);
	}
	return total;
}

static void carry_whole(uint8_t *records, size_t size)
{
	REQUIRE(size % 8 == 0 && unpack(records, size));
}

TEST(any_run_of_messages_comes_back_the_same)
{
	for (unsigned round = 0; round < 100; round++) {
		unsigned seed = round;

		begin();
		invent_messages(&seed);
		pack_all(464 + 8 * roll(&seed, 121), carry_whole);
		CHECK_EQUAL(arrived, MESSAGES);
		CHECK_EQUAL(wrong, 0);
		finish();
	}
}

static void plan_stream(uint32_t size, unsigned senders)
{
	for (unsigned i = 0; i < MESSAGES; i++)
		sent[i] = (struct parcel){
			.to = { TO_PLACE, (uint64_t)(1 + i % 7) << 32 | i % 16 << CELL_SLOT_SHIFT },
			.type = 0x1000,
			.size = size,
			.sender = { FROM_PLACE, 1 + i % senders },
		};
}

TEST(a_head_is_8_bytes_from_one_sender_and_16_from_many)
{
	begin();
	plan_stream(32, 1);
	CU_ASSERT(pack_all(CAPACITY_MAX, carry_whole) < MESSAGES * (32 + 8.5));
	arrived = 0;
	plan_stream(32, 9);
	CU_ASSERT(pack_all(CAPACITY_MAX, carry_whole) < MESSAGES * (32 + 16.5));
	CHECK_EQUAL(wrong, 0);
	finish();
}

static void carry_clean(uint8_t *records, size_t size)
{
	CU_ASSERT_PTR_NULL(memmem(records, size, "\xee\xee\xee", 3));
}

TEST(a_lanes_padding_stays_at_home)
{
	plan_stream(1, 1);
	pack_all(CAPACITY_MAX, carry_clean);
}

TEST(a_message_over_the_limit_is_rejected_whether_short_or_in_fragments)
{
	begin();
	sink.message_max_bytes = 100;
	plan_stream(100, 1);
	sent[5].size = 101;
	sent[9].size = SIZE_MAX_BYTES;
	pack_all(CAPACITY_MAX, carry_whole);
	CHECK_EQUAL(arrived, MESSAGES);
	CHECK_EQUAL(rejected, 2);
	CHECK_EQUAL(wrong, 0);
	finish();
}

TEST(an_unknown_record_is_skipped)
{
	const uint64_t records[] = { RECORD_IS_LONG | 77 << RECORD_KIND_SHIFT | 5, UINT64_MAX, 64 };

	begin();
	sent[0] = (struct parcel){ .to = { TO_PLACE, 64 }, .sender.place = FROM_PLACE };
	CU_ASSERT(unpack(records, sizeof(records)));
	CHECK_EQUAL(arrived, 1);
	CHECK_EQUAL(wrong, 0);
	finish();
}

TEST(the_example_in_the_docs_is_what_is_written)
{
	static const char expected[] = "\x40\0\0\0\1\0\3\x08\0\x10\0\0\0\0\0\0abc\0\0\0\0\0"
				       "\x80\0\0\0\1\0\2\0de\0\0\0\0\0";
	struct parcel parcel = { .to = { place_make(1, 0), 0x100000040 },
				 .type = 0x1000,
				 .size = 3,
				 .sender.place = FROM_PLACE,
				 .data = "abc" };
	uint8_t records[CAPACITY_MAX];
	struct packer packer;
	size_t progress = 0;

	packer_start(&packer, records, sizeof(records), FROM_PLACE, parcel.to.place);
	REQUIRE(pack_parcel(&packer, &parcel, &progress));
	parcel.to.cell = 0x100000080;
	parcel.size = 2;
	parcel.data = "de";
	REQUIRE(pack_parcel(&packer, &parcel, &progress));
	CHECK_EQUAL(packer.cursor - records, sizeof(expected));
	CHECK_EQUAL(memcmp(records, expected, sizeof(expected)), 0);
}

static unsigned damage_seed;
static unsigned malformed;

static void carry_damaged(uint8_t *records, size_t size)
{
	if (chance(&damage_seed, 5))
		roll_bytes(&damage_seed, records, size);
	for (unsigned flips = roll(&damage_seed, 12); flips; flips--)
		records[roll(&damage_seed, size)] ^= 1 << roll(&damage_seed, 8);
	if (chance(&damage_seed, 30))
		size = (size_t)roll(&damage_seed, size / 8) * 8;
	malformed += !unpack(records, size);
}

TEST(damaged_and_cut_segments_are_refused_without_a_leak)
{
	for (unsigned round = 0; round < 100; round++) {
		damage_seed = round;
		begin();
		invent_messages(&damage_seed);
		pack_all(CAPACITY_MAX, carry_damaged);
		finish();
	}
	CU_ASSERT(malformed > 1000);
}
