/* What every backend promises of snapshots. */
#include "tests/mgmt/journal/subject.h"

static void save(brant_bytes id, uint64_t sequence, const char *state)
{
	CHECK_EQUAL(CALL(save_snapshot, &(brant_stored){ id, sequence, .bytes = text(state) }), 0);
}

static const char *loaded(brant_bytes id, uint64_t at_most)
{
	struct seen *seen = scratch(sizeof(*seen));

	CHECK_EQUAL(CALL(load_snapshot, id, at_most, see, seen), 0);
	return seen->story;
}

static uint64_t pruned(brant_bytes id, uint32_t keep)
{
	uint64_t oldest = ALL;

	CHECK_EQUAL(CALL(prune_snapshots, id, keep, &oldest), 0);
	return oldest;
}

static brant_bytes three_snapshots(void)
{
	brant_bytes id;

	subject_open();
	id = claim(ID("three")).id;
	save(id, 10, "ten");
	save(id, 256, "many");
	save(id, 9, "nine");
	return id;
}

TEST(the_newest_snapshot_within_the_bound_is_loaded)
{
	brant_bytes id = three_snapshots();

	CHECK_TEXT(loaded(id, ALL), "many");
	CHECK_TEXT(loaded(id, 256), "many");
	CHECK_TEXT(loaded(id, 255), "ten");
	CHECK_TEXT(loaded(id, 9), "nine");
	CHECK_TEXT(loaded(id, 8), "");
	CHECK_TEXT(loaded(id, 0), "");
	CHECK_TEXT(loaded(ID("thre"), ALL), "");
	CHECK_TEXT(replayed(id, 1, ALL, ALL), "");
	CHECK_EQUAL(claim(id).last, 0);
}

TEST(a_snapshot_replaces_one_with_its_sequence_number)
{
	brant_bytes id = three_snapshots();

	save(id, 10, "x");
	CHECK_TEXT(loaded(id, 10), "x");
	CHECK_EQUAL(pruned(id, 3), 9);
	CHECK_EQUAL(pruned(id, 4), 0);
}

TEST(pruning_keeps_the_newest_snapshots)
{
	brant_bytes id = three_snapshots(), other = claim(ID("three2")).id;

	save(other, 1, "other");
	CHECK_EQUAL(pruned(id, UINT32_MAX), 0);
	CHECK_EQUAL(CALL(trim, id, ALL), 0);
	CHECK_TEXT(loaded(id, 9), "nine");
	CHECK_EQUAL(pruned(id, 2), 10);
	CHECK_TEXT(loaded(id, 9), "");
	CHECK_TEXT(loaded(id, 10), "ten");
	CHECK_EQUAL(pruned(id, 0), 0);
	CHECK_TEXT(loaded(id, ALL), "");
	CHECK_TEXT(loaded(other, ALL), "other");
	CHECK_EQUAL(pruned(ID("unknown"), 1), 0);
}
