/* The encoding, which disks keep for good; and what damage and lack of memory do to a replica. */
#include <stdlib.h>

#include "tests/remoting/data_types/replicas.h"

#define NODE 0x0807060504030201
#define DOT(sequence) "\1\2\3\4\5\6\7\10" sequence "\0\0\0\0\0\0\0"

/* clang-format off */
static const char sample[] =
	"\1\5\0\0" "\4\0\0\0" "\1\0\0\0"
	DOT("\2") "\11\0" "\0\0" "\1\0s" "\1\0\4" "\1\0y"
	DOT("\3") "\6\0" "\20\0" "\1\0n" "\1\0\2"
		"\376\377\377\377\377\377\377\377\377\377\377\377\377\377\377\377"
	DOT("\4") "\6\0" "\12\0" "\1\0r" "\1\0\11" "\7\0\0\0\0\0\0\0" "hi"
	DOT("\5") "\6\0" "\0\0" "\1\0f" "\1\0\12"
	DOT("\1") "\1\0\0\0\0\0\0\0";
/* clang-format on */

#define SAMPLE_BYTES (sizeof(sample) - 1)
#define SAMPLE_TEXT "{f:flag on,n:pncounter -2,r:lwwregister hi,s:orset{y}}"
#define SAMPLE_CHANGES                                                                      \
	CHANGES(AT("s", BRANT_ORSET), ADD("x"), AT("s", BRANT_ORSET), ADD("y"),             \
		AT("s", BRANT_ORSET), REMOVE("x"), AT("n", BRANT_PNCOUNTER), INCREMENT(-2), \
		AT("r", BRANT_LWWREGISTER), SET("hi"), AT("f", BRANT_FLAG),                 \
		CHANGE(ENABLE, .amount = 0))

static struct crdt *decoded_sample(void)
{
	struct crdt *map = replica(BRANT_ORMAP);

	CHECK_EQUAL(crdt_merge_piece(map, sample, SAMPLE_BYTES, NULL), 1);
	return map;
}

TEST(the_sample_is_read_and_written_as_it_always_was)
{
	struct crdt *map = replica(BRANT_ORMAP);
	brant_change changes[BRANT_DATA_CHANGES_MAX];
	uint8_t packed[256];
	int size = crdt_changes_pack(SAMPLE_CHANGES, packed, sizeof(packed), NULL);
	int count = crdt_changes_unpack(packed, size, changes);

	CHECK_EQUAL(crdt_changes_pack(SAMPLE_CHANGES, NULL, 0, NULL), size);
	CHECK_EQUAL(crdt_update(map, changes, count, (struct crdt_author){ NODE, 7 }, NULL, NULL),
		    1);
	CHECK_EQUAL(crdt_changes_unpack(packed, size - 1, changes), -EBADMSG);
	CHECK_EQUAL(encoded(map).size, SAMPLE_BYTES);
	REQUIRE(memcmp(encoded(map).data, sample, SAMPLE_BYTES) == 0);
	CHECK_TEXT(text_of(decoded_sample()), SAMPLE_TEXT);
	CHECK_EQUAL(crdt_digest(map), 0xd8420ca4fd34100e);
	replicas_free();
}

TEST(a_damaged_piece_is_refused_whole_or_merges_lawfully)
{
	struct crdt *base = replica(BRANT_ORMAP);
	uint8_t piece[sizeof(sample)];

	UPDATE(base, NODE, AT("s", BRANT_ORSET), ADD("x"), AT("s", BRANT_ORSET), ADD("z"));
	for (size_t size = 0; size <= sizeof(sample); size++)
		if (size != SAMPLE_BYTES)
			CHECK_EQUAL(crdt_merge_piece(base, sample, size, NULL), -EBADMSG);
	CHECK_TEXT(text_of(base), "{s:orset{x,z}}");
	for (size_t bit = 0; bit < SAMPLE_BYTES * 8; bit++) {
		struct crdt *merged = replica_copy(base), *alone = replica(BRANT_ORMAP);

		memcpy(piece, sample, sizeof(sample));
		piece[bit / 8] ^= 1 << bit % 8;
		if (crdt_merge_piece(merged, piece, SAMPLE_BYTES, NULL) < 0) {
			REQUIRE(replicas_match(merged, base));
			continue;
		}
		CHECK_EQUAL(crdt_merge_piece(alone, piece, SAMPLE_BYTES, NULL), 1);
		send_to(alone, base);
		REQUIRE(replicas_match(alone, merged));
		text_of(merged);
	}
	CHECK_EQUAL(crdt_merge_piece(base, "\2", 1, NULL), -ENOTSUP);
	CHECK_EQUAL(crdt_merge_piece(replica(BRANT_FLAG), sample, SAMPLE_BYTES, NULL), -EPROTOTYPE);
	replicas_free();
}

/* The linker sends this program's allocations here. */
static _Thread_local long allocations_left = -1;

void *__real_malloc(size_t size);
void *__wrap_malloc(size_t size);
void *__real_reallocarray(void *old, size_t count, size_t size);
void *__wrap_reallocarray(void *old, size_t count, size_t size);

static bool may_allocate(void)
{
	return allocations_left < 0 || (allocations_left > 0 && allocations_left--);
}

void *__wrap_malloc(size_t size)
{
	return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_reallocarray(void *old, size_t count, size_t size)
{
	return may_allocate() ? __real_reallocarray(old, count, size) : NULL;
}

static int count_without_memory(struct crdt *counter, struct crdt *delta)
{
	int rc;

	allocations_left = 0;
	rc = crdt_update(counter, &INCREMENT(1), 1, (struct crdt_author){ 1, 0 }, delta, NULL);
	allocations_left = -1;
	return rc;
}

TEST(a_hot_counter_changes_in_place_unless_something_shares_it)
{
	for (unsigned sharer = 0; sharer < 4; sharer++) {
		struct crdt *counter = replica(BRANT_GCOUNTER), *delta = replica(BRANT_GCOUNTER);
		struct crdt *other = replica(BRANT_GCOUNTER);
		struct crdt_author author = { 1, 0 };
		brant_value value, kept = { 0 };

		crdt_update(counter, &INCREMENT(1), 1, author, delta, NULL);
		CHECK_EQUAL(count_without_memory(counter, delta), 1);
		CHECK_EQUAL(crdt_update(counter, CHANGES(INCREMENT(1), INCREMENT(INT64_MAX)),
					author, delta, NULL),
			    -EOVERFLOW);
		value = crdt_value(counter);
		if (sharer == 0)
			kept = brant_value_keep(&value);
		else if (sharer == 1)
			crdt_merge(other, counter, NULL);
		else
			other = replica_copy(sharer == 2 ? counter : delta);
		CHECK_EQUAL(count_without_memory(counter, delta), -ENOMEM);
		crdt_update(counter, &INCREMENT(1), 1, author, delta, NULL);
		CHECK_EQUAL(count_without_memory(counter, delta), 1);
		CHECK_TEXT(sharer ? text_of(other) : value_text(&kept), "2");
		CHECK_TEXT(text_of(counter), "4");
		REQUIRE(replicas_match(counter, delta));
		brant_value_release(&kept);
		replicas_free();
	}
}

static int try_operation(unsigned which, struct crdt *map, struct crdt *delta)
{
	if (which == 0)
		return crdt_update(map, SAMPLE_CHANGES, (struct crdt_author){ 2, 7 }, delta, NULL);
	if (which == 1)
		return crdt_merge_piece(map, sample, SAMPLE_BYTES, NULL);
	if (which == 2)
		return crdt_prune(map, 2, 3, delta);
	return crdt_update(map, &REMOVE_KEY("s"), 1, (struct crdt_author){ 2, 7 }, delta, NULL);
}

TEST(running_out_of_memory_at_any_point_changes_nothing)
{
	for (unsigned which = 0; which < 4; which++) {
		struct crdt *base = replica(BRANT_ORMAP), *empty = replica(BRANT_ORMAP);
		long allowed = 0;
		char text[1024];

		for (char word[2] = "a"; word[0] <= 'z'; word[0]++)
			UPDATE(base, 2, AT("s", BRANT_ORSET), ADD(word), AT("n", BRANT_PNCOUNTER),
			       INCREMENT(1));
		snprintf(text, sizeof(text), "%s", text_of(base));
		for (;; allowed++) {
			struct crdt *map = replica_copy(base), *delta = replica(BRANT_ORMAP);
			int rc;

			allocations_left = allowed;
			rc = try_operation(which, map, delta);
			allocations_left = -1;
			if (rc == 1)
				break;
			CHECK_EQUAL(rc, -ENOMEM);
			REQUIRE(replicas_match(map, base) && replicas_match(delta, empty));
			CHECK_TEXT(text_of(map), text);
		}
		REQUIRE(allowed > 10);
		CHECK_TEXT(text_of(base), text);
		replicas_free();
	}
}
