/* What each type promises, told as short stories. */
#include <pthread.h>
#include <stdlib.h>

#include "tests/remoting/data_types/replicas.h"

TEST(a_concurrent_add_beats_a_remove)
{
	struct crdt *a = replica(BRANT_ORSET), *b = replica(BRANT_ORSET);

	UPDATE(a, 1, ADD("tea"), ADD("jam"), ADD(""));
	exchange(a, b);
	UPDATE(a, 1, REMOVE("tea"), REMOVE("jam"));
	UPDATE(b, 2, ADD("tea"));
	exchange(a, b);
	CHECK_TEXT(text_of(a), "{,tea}");
	CHECK_EQUAL(UPDATE(a, 1, REMOVE("jam")), 0);
	replicas_free();
}

static void set_at(struct crdt *crdt, uint64_t node, uint64_t now_ns, const char *text)
{
	CHECK_EQUAL(
		crdt_update(crdt, &SET(text), 1, (struct crdt_author){ node, now_ns }, NULL, NULL),
		1);
}

TEST(the_last_writer_wins_even_with_a_slow_clock_and_the_lower_node_wins_a_tie)
{
	struct crdt *a = replica(BRANT_LWWREGISTER), *b = replica(BRANT_LWWREGISTER);

	set_at(a, 1, 100, "low");
	set_at(b, 2, 100, "high");
	exchange(a, b);
	CHECK_TEXT(text_of(b), "low");
	set_at(b, 2, 5, "slow");
	exchange(a, b);
	CHECK_TEXT(text_of(a), "slow");
	set_at(a, 1, UINT64_MAX, "end of time");
	exchange(a, b);
	set_at(b, 2, 6, "after it");
	exchange(a, b);
	CHECK_TEXT(text_of(a), "after it");
	replicas_free();
}

TEST(a_removed_key_comes_back_without_its_old_content)
{
	struct crdt *a = replica(BRANT_ORMAP), *b = replica(BRANT_ORMAP);

	UPDATE(a, 1, AT("n", BRANT_PNCOUNTER), INCREMENT(5), AT("s", BRANT_GSET), ADD("old"));
	exchange(a, b);
	UPDATE(b, 2, REMOVE_KEY("n"), REMOVE_KEY("s"), AT("n", BRANT_PNCOUNTER), INCREMENT(1),
	       AT("s", BRANT_GSET), ADD("new"));
	exchange(a, b);
	CHECK_TEXT(text_of(a), "{n:pncounter 1,s:gset{new}}");
	replicas_free();
}

TEST(maps_nest_and_a_key_has_one_type)
{
	struct crdt *a = replica(BRANT_ORMAP), *b = replica(BRANT_ORMAP);
	brant_change inner = AT("m", BRANT_ORMAP);
	brant_change put = { BRANT_DATA_PUT, .key = brant_text("k"), .value = brant_text("v") };

	CHECK_EQUAL(UPDATE(a, 1, inner, inner, inner, AT("w", BRANT_LWWMAP), put), 1);
	exchange(a, b);
	CHECK_TEXT(text_of(b), "{m:ormap{m:ormap{m:ormap{w:lwwmap{k v}}}}}");
	CHECK_EQUAL(UPDATE(a, 1, inner, inner, inner, inner, REMOVE_KEY("k")), -EMSGSIZE);
	CHECK_EQUAL(UPDATE(a, 1, AT("m", BRANT_ORSET), ADD("x")), -EPROTOTYPE);
	CHECK_TEXT(refusal.text,
		   "the type at that key of the ormap is ormap, not orset; remove the key first");

	UPDATE(a, 1, REMOVE_KEY("m"), AT("k", BRANT_ORSET), ADD("x"));
	UPDATE(b, 2, AT("k", BRANT_GCOUNTER), INCREMENT(2));
	exchange(a, b);
	CHECK_TEXT(text_of(a), "{k:gcounter 2}");
	UPDATE(a, 1, REMOVE_KEY("k"));
	CHECK_EQUAL(crdt_entries(a), 0);
	replicas_free();
}

TEST(a_counter_never_wraps)
{
	struct crdt *a = replica(BRANT_PNCOUNTER), *b = replica(BRANT_PNCOUNTER);
	brant_value value;
	int64_t number;

	UPDATE(a, 1, INCREMENT(INT64_MAX));
	CHECK_EQUAL(UPDATE(a, 1, INCREMENT(1)), -EOVERFLOW);
	UPDATE(b, 2, INCREMENT(INT64_MAX));
	exchange(a, b);
	CHECK_EQUAL(crdt_prune(a, 2, 1, NULL), 1);
	value = crdt_value(a);
	CHECK_EQUAL(brant_value_number(&value, &number), -EOVERFLOW);
	CHECK_EQUAL(number, INT64_MAX);
	CHECK_EQUAL(UPDATE(a, 1, INCREMENT(-1), INCREMENT(INT64_MIN), INCREMENT(INT64_MIN)), 1);
	CHECK_TEXT(text_of(a), "-3");
	CHECK_EQUAL(UPDATE(a, 1, INCREMENT(INT64_MIN)), -EOVERFLOW);
	replicas_free();
}

TEST(a_lost_delta_does_not_count_twice)
{
	struct crdt *a = replica(BRANT_GCOUNTER), *b = replica(BRANT_GCOUNTER);

	for (unsigned i = 0; i < 3; i++) {
		struct crdt *delta = replica(BRANT_GCOUNTER);

		crdt_update(a, &INCREMENT(10), 1, (struct crdt_author){ 1, 0 }, delta, NULL);
		if (i != 1)
			send_to(b, delta);
	}
	CHECK_TEXT(text_of(b), "30");
	CHECK_EQUAL(crdt_prune(b, 1, 2, NULL), 1);
	CHECK_TEXT(text_of(b), "30");
	replicas_free();
}

TEST(pruning_undoes_no_remove_and_shuts_the_node_out)
{
	struct crdt *gone = replica(BRANT_ORMAP), *heir = replica(BRANT_ORMAP), *other;

	UPDATE(gone, 1, AT("s", BRANT_ORSET), ADD("x"), AT("n", BRANT_GCOUNTER), INCREMENT(4));
	exchange(gone, heir);
	other = replica_copy(heir);
	UPDATE(other, 3, AT("s", BRANT_ORSET), REMOVE("x"));
	CHECK_EQUAL(crdt_prune(heir, 1, 2, NULL), 1);
	UPDATE(gone, 1, AT("n", BRANT_GCOUNTER), INCREMENT(1));
	exchange(heir, other);
	exchange(heir, gone);
	CHECK_TEXT(text_of(heir), "{n:gcounter 4}");
	CHECK_EQUAL(UPDATE(gone, 1, AT("n", BRANT_GCOUNTER), INCREMENT(1)), -ESTALE);
	replicas_free();
}

TEST(a_bad_change_is_named_and_takes_the_others_with_it)
{
	static const char large[BRANT_DATA_ELEMENT_MAX + 1];
	const brant_bytes key = brant_text("k"), too_large = { large, sizeof(large) };
	const struct {
		brant_data_type type;
		int rc;
		brant_change change;
		const char *text;
	} cases[] = {
		{ BRANT_GSET, -EPROTOTYPE, REMOVE("a"), "the type gset has no change 'remove'" },
		{ BRANT_LWWMAP, -EPROTOTYPE, SET("a"), "no change 'set' without a key" },
		{ BRANT_ORSET, -EPROTOTYPE, CHANGE(ADD, .key = key), "no change 'add' with a key" },
		{ BRANT_ORMAP, -EPROTOTYPE, CHANGE(ADD, .key = key), "put 'at' before it" },
		{ BRANT_GCOUNTER, -EINVAL, INCREMENT(-1), "cannot shrink" },
		{ BRANT_ORMAP, -EINVAL, AT("k", BRANT_FLAG), "needs another after it" },
		{ BRANT_ORMAP, -EINVAL, AT("k", 11), "needs the type" },
		{ BRANT_ORMAP, -EINVAL, REMOVE_KEY(""), "needs a key" },
		{ BRANT_FLAG, -EINVAL, { .verb = 99 }, "unknown verb 99" },
		{ BRANT_FLAG, -EINVAL, CHANGE(ENABLE, .value = key), "takes no value" },
		{ BRANT_GSET, -EINVAL, CHANGE(ADD, .amount = 1), "takes no amount" },
		{ BRANT_GSET, -EINVAL, CHANGE(ADD, .value.size = 1), "a size but no data" },
		{ BRANT_GSET, -EMSGSIZE, CHANGE(ADD, .value = too_large), "the limit is 1024" },
		{ BRANT_LWWMAP, -EMSGSIZE, CHANGE(PUT, .key = too_large), "the limit is 1024" },
	};

	for (size_t i = 0; i < ARRAY_COUNT(cases); i++) {
		struct crdt *alone = replica(cases[i].type), *map = replica(BRANT_ORMAP);

		CHECK_EQUAL(UPDATE(alone, 1, cases[i].change), cases[i].rc);
		REQUIRE(strstr(refusal.text, cases[i].text));
		CHECK_EQUAL(UPDATE(map, 1, AT("a", BRANT_GSET), ADD("x"), AT("b", cases[i].type),
				   cases[i].change),
			    cases[i].rc);
		REQUIRE(replicas_match(map, replica(BRANT_ORMAP)));
	}
	CHECK_EQUAL(crdt_merge(replica(BRANT_GSET), replica(BRANT_ORSET), NULL), -EPROTOTYPE);
	CHECK_EQUAL(crdt_type_named("ORSet"), BRANT_ORSET);
	CHECK_EQUAL(crdt_type_named("set"), 0);
	replicas_free();
}

TEST(an_update_is_taken_up_to_its_limits_and_refused_past_them)
{
	static const char large[BRANT_DATA_REGISTER_MAX + 1];
	static brant_change changes[BRANT_DATA_CHANGES_MAX + 1];
	struct crdt *counter = replica(BRANT_GCOUNTER), *held = replica(BRANT_LWWREGISTER);
	struct crdt_author author = { 1, 0 };

	for (size_t i = 0; i < ARRAY_COUNT(changes); i++)
		changes[i] = INCREMENT(1);
	CHECK_EQUAL(crdt_update(counter, changes, BRANT_DATA_CHANGES_MAX, author, NULL, NULL), 1);
	CHECK_EQUAL(crdt_update(counter, changes, ARRAY_COUNT(changes), author, NULL, &refusal),
		    -EMSGSIZE);
	CHECK_TEXT(refusal.text, "the update has 257 changes, and the limit is 256; split it");
	CHECK_TEXT(text_of(counter), "256");

	CHECK_EQUAL(UPDATE(held, 1, CHANGE(SET, .value = { large, sizeof(large) })), -EMSGSIZE);
	CHECK_TEXT(refusal.text, "the value to set has 32769 bytes, and the limit is 32768");
	CHECK_EQUAL(UPDATE(held, 1, CHANGE(SET, .value = { large, sizeof(large) - 1 })), 1);
	exchange(held, replica(BRANT_LWWREGISTER));
	replicas_free();
}

TEST(a_full_value_refuses_to_grow_but_can_change)
{
	static const char large[BRANT_DATA_REGISTER_MAX];
	struct crdt *map = replica(BRANT_LWWMAP);
	uint32_t key = 0;
	brant_change put = { BRANT_DATA_PUT, .key = { &key, sizeof(key) },
			     .value = { large, sizeof(large) } };

	while (UPDATE(map, 1, put) == 1)
		REQUIRE(++key < BRANT_DATA_BYTES_MAX / sizeof(large));
	CHECK_EQUAL(UPDATE(map, 1, put), -ENOSPC);
	CHECK_EQUAL(crdt_entries(map), key);
	REQUIRE(crdt_size(map) > BRANT_DATA_BYTES_MAX - CRDT_PIECE_MIN);
	key = 0;
	CHECK_EQUAL(UPDATE(map, 1, put), 1);
	replicas_free();
}

static void *read_and_release(void *argument)
{
	size_t count = 0;

	for (brant_bytes element = { 0 }; brant_value_next(argument, &element);)
		count++;
	brant_value_release(argument);
	return (void *)count;
}

TEST(a_kept_value_is_read_on_another_thread_while_the_replica_changes)
{
	struct crdt *set = replica(BRANT_ORSET);
	uint32_t number = 0;
	brant_change add = { BRANT_DATA_ADD, .value = { &number, sizeof(number) } };

	for (unsigned round = 0; round < 10; round++) {
		brant_value borrowed = crdt_value(set), kept = brant_value_keep(&borrowed);
		pthread_t reader;
		void *count;

		REQUIRE(pthread_create(&reader, NULL, read_and_release, &kept) == 0);
		for (unsigned i = 0; i < 200; i++, number++)
			UPDATE(set, 1, add, ADD("passing"), REMOVE("passing"));
		REQUIRE(pthread_join(reader, &count) == 0);
		CHECK_EQUAL((size_t)count, 200 * round);
	}
	replicas_free();
}

TEST(a_large_set_travels_in_pieces_and_changes_by_a_few_bytes)
{
	static uint8_t piece[CRDT_PIECE_MIN];
	const uint32_t count = getenv("BRANT_SANITIZER") ? 10000 : 100000;
	struct crdt *set = replica(BRANT_ORSET), *joiner = replica(BRANT_ORSET), *before;
	struct crdt *delta = replica(BRANT_ORSET);
	uint32_t number;
	brant_change add = { BRANT_DATA_ADD, .value = { &number, sizeof(number) } };
	brant_change remove = { BRANT_DATA_REMOVE, .value = add.value };
	size_t size;

	UPDATE(set, 1, ADD("again"));
	send_to(joiner, set);
	for (number = 0; number < count; number++)
		UPDATE(set, 1 + number % 3, add);
	UPDATE(set, 3, ADD("again"));
	for (struct crdt_cursor cursor = { 0 }; !cursor.is_done;) {
		brant_value value;

		size = crdt_encode(set, &cursor, piece, sizeof(piece));
		CHECK_EQUAL(crdt_merge_piece(joiner, piece, size, NULL), 1);
		value = crdt_value(joiner);
		REQUIRE(brant_value_contains(&value, brant_text("again")));
	}
	REQUIRE(replicas_match(set, joiner));
	CHECK_EQUAL(crdt_entries(joiner), count + 1);

	before = replica_copy(set);
	number = count / 2;
	crdt_update(set, CHANGES(remove, ADD("new")), (struct crdt_author){ 2, 0 }, delta, NULL);
	REQUIRE(encoded(delta).size < 64);
	size = crdt_summarize(before, piece, 4096);
	REQUIRE(replicas_match(replica_adopt(crdt_difference(set, piece, size)), delta));

	UPDATE(set, 1, CHANGE(CLEAR, .amount = 0));
	REQUIRE(crdt_size(set) < 100);
	replicas_free();
}
