/* To every backend, ids, tags and records are only data. */
#include <stdio.h>

#include <brant/persistence.h>

#include "tests/mgmt/journal/subject.h"
#include "tests/support/sizes.h"

#define BYTES(literal)                       \
	{                                    \
		literal, sizeof(literal) - 1 \
	}

FILLS_BYTES static brant_bytes pattern(size_t size, uint64_t seed)
{
	uint8_t *bytes = scratch(size);

	for (size_t i = 0; i < size; i++) {
		seed = seed * UINT64_C(6364136223846793005) + 1;
		bytes[i] = seed >> 56;
	}
	return (brant_bytes){ bytes, size };
}

/* As the next record of its history, and as its only snapshot. */
static brant_stored write_everywhere(brant_bytes id, brant_bytes bytes, const char *tag)
{
	brant_history writer = claim(id);
	brant_entry entry = { bytes, { tag, strlen(tag) + 1 } };
	brant_append append = { id, writer.epoch, writer.last + 1, &entry, 1, 0 };
	brant_stored stored = { id, append.first, .bytes = bytes };
	uint64_t oldest;

	CHECK_EQUAL(CALL(trim, id, ALL), 0);
	CHECK_EQUAL(CALL(append, &append, 1) ?: append.result, 0);
	CHECK_EQUAL(CALL(save_snapshot, &stored), 0);
	CHECK_EQUAL(CALL(prune_snapshots, id, 1, &oldest), 0);
	return stored;
}

static bool is_only(struct seen seen, const brant_stored *expected)
{
	return seen.count == 1 && same(seen.last.id, expected->id) &&
	       seen.last.sequence == expected->sequence && same(seen.last.bytes, expected->bytes);
}

static void check_everywhere(const brant_stored *expected, const char *tag)
{
	struct seen record = { 0 }, snapshot = { 0 };

	CHECK_EQUAL(CALL(replay, expected->id, 1, ALL, ALL, see, &record), 0);
	CHECK_EQUAL(CALL(load_snapshot, expected->id, ALL, see, &snapshot), 0);
	CU_ASSERT(is_only(record, expected));
	CU_ASSERT(is_only(snapshot, expected));
	CU_ASSERT(is_only(followed(tag, (brant_offset){ 0 }, 1), expected));
	CHECK_EQUAL(history_of(expected->id).last, expected->sequence);
}

TEST(ids_are_any_bytes)
{
	subject_open();

	const brant_bytes ids[] = {
		BYTES("a"),
		BYTES("A"),
		BYTES("a "),
		BYTES("ab"),
		BYTES("a\0"),
		BYTES("a\0b"),
		BYTES("a\0\0\0\0\0\0\0\1"),
		BYTES("\0"),
		BYTES("\0\0"),
		BYTES("\xff"),
		BYTES("\xff\xff"),
		BYTES("."),
		BYTES(".."),
		BYTES("../a"),
		BYTES("a/"),
		BYTES("a/b"),
		BYTES("a//b"),
		BYTES("it's \"so\""),
		BYTES("\\x61"),
		BYTES("{a,b}"),
		BYTES("NULL"),
		BYTES("%s_$1"),
		BYTES("a\r\n"),
		BYTES("口座"),
		BYTES("حساب"),
		BYTES("\xc3\xa9"),
		BYTES("e\xcc\x81"),
		BYTES("🦆"),
		pattern(BRANT_JOURNAL_ID_MAX - 1, 1),
		pattern(BRANT_JOURNAL_ID_MAX, 1),
	};
	brant_stored written[ARRAY_COUNT(ids)];
	const char *tags[ARRAY_COUNT(ids)];
	char name[16];

	for (size_t i = 0; i < ARRAY_COUNT(ids); i++) {
		sprintf(name, "%zu", i);
		tags[i] = own(name);
		written[i] = write_everywhere(ids[i], text(tags[i]), tags[i]);
	}
	for (size_t i = 0; i < ARRAY_COUNT(ids); i++)
		check_everywhere(&written[i], tags[i]);
}

TEST(tags_are_any_bytes_but_nul)
{
	char longest[BRANT_TAG_MAX + 1] = "";
	const char *names[] = { "",    "a",      "A",    "ab",   "a\1",   "a b,c",
				"{\"", "it's\\", "../a", "口座", "\xff%", longest };
	brant_stored written[ARRAY_COUNT(names)];

	subject_open();
	memset(longest, 'x', BRANT_TAG_MAX - strlen(own("")));
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		written[i] = write_everywhere(ID(names[i]), pattern(9, i), own(names[i]));
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		check_everywhere(&written[i], own(names[i]));
}

TEST(records_are_any_bytes_of_any_size)
{
	const size_t sizes[] = { 0, 1, 4097, BRANT_COMMAND_EVENTS_MAX_BYTES };
	char name[16];

	subject_open();
	for (size_t i = 0; i < ARRAY_COUNT(sizes); i++) {
		brant_stored written;

		sprintf(name, "%zu", sizes[i]);
		written = write_everywhere(ID(name), pattern(sizes[i], i), own(name));
		check_everywhere(&written, own(name));
	}
}
