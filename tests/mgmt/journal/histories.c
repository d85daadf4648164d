/* What every backend promises of claims, appends, replays, trims and lists. */
#include <stdio.h>

#include "tests/mgmt/journal/subject.h"

static brant_history five_events(void)
{
	brant_history writer;

	subject_open();
	writer = claim(ID("five"));
	REQUIRE(put(&writer, 1, 2, NULL) == 0 && put(&writer, 3, 3, NULL) == 0);
	return writer;
}

static void check_history(brant_history history, uint64_t epoch, uint64_t last, uint64_t trimmed)
{
	CHECK_EQUAL(history.epoch, epoch);
	CHECK_EQUAL(history.last, last);
	CHECK_EQUAL(history.trimmed, trimmed);
}

TEST(a_replay_keeps_to_its_bounds)
{
	brant_bytes id = five_events().id;
	struct seen seen = { .stop_after = 2 };

	CHECK_TEXT(replayed(id, 0, ALL, ALL), "1 2 3 4 5");
	CHECK_TEXT(replayed(id, 3, ALL, ALL), "3 4 5");
	CHECK_TEXT(replayed(id, 1, 3, ALL), "1 2 3");
	CHECK_TEXT(replayed(id, 1, ALL, 3), "1 2 3");
	CHECK_TEXT(replayed(id, 2, 5, 2), "2 3");
	CHECK_TEXT(replayed(id, 2, 2, ALL), "2");
	CHECK_TEXT(replayed(id, 4, 4, ALL), "4");
	CHECK_TEXT(replayed(id, 1, ALL, 0), "");
	CHECK_TEXT(replayed(id, 3, 2, ALL), "");
	CHECK_TEXT(replayed(id, 6, ALL, ALL), "");
	CHECK_TEXT(replayed(id, ALL, ALL, ALL), "");
	CHECK_TEXT(replayed(ID("unknown"), 1, ALL, ALL), "");
	CHECK_EQUAL(CALL(replay, id, 3, ALL, ALL, see, &seen), 0);
	CHECK_TEXT(seen.story, "3 4");
	CU_ASSERT(same(seen.last.id, id) && seen.last.sequence == 4);
}

TEST(a_claim_raises_the_epoch_and_tells_the_rest)
{
	brant_bytes id = five_events().id;
	brant_history several[] = { { .id = ID("z") }, { .id = id }, { .id = ID("a") } };

	CHECK_EQUAL(CALL(claim, several, 3), 0);
	check_history(several[0], 1, 0, 0);
	check_history(several[1], 2, 5, 0);
	check_history(several[2], 1, 0, 0);
	CU_ASSERT(same(several[0].id, ID("z")) && same(several[1].id, id));
	check_history(claim(id), 3, 5, 0);
}

TEST(only_the_last_claim_writes_and_only_at_the_end)
{
	brant_history old = five_events(), new = claim(old.id);

	CHECK_EQUAL(put(&old, 6, 1, NULL), -ESTALE);
	CHECK_EQUAL(put(&old, 9, 1, NULL), -ESTALE);
	CHECK_EQUAL(put(&(brant_history){ .id = old.id, .epoch = 3 }, 6, 1, NULL), -ESTALE);
	CHECK_EQUAL(put(&(brant_history){ .id = ID("unclaimed") }, 1, 1, NULL), -ESTALE);
	CHECK_EQUAL(put(&(brant_history){ .id = ID("unclaimed"), .epoch = 1 }, 1, 1, NULL),
		    -ESTALE);
	CHECK_EQUAL(put(&new, 5, 3, NULL), -EILSEQ);
	CHECK_EQUAL(put(&new, 7, 1, NULL), -EILSEQ);
	CHECK_EQUAL(put(&new, 0, 1, NULL), -EILSEQ);
	CHECK_TEXT(replayed(old.id, 1, ALL, ALL), "1 2 3 4 5");
	CHECK_EQUAL(put(&new, 6, 1, NULL), 0);
	check_history(claim(old.id), 3, 6, 0);
	check_history(claim(ID("unclaimed")), 1, 0, 0);
}

TEST(each_append_of_a_batch_has_its_own_result)
{
	brant_history old = five_events(), new = claim(old.id);
	brant_history ahead = claim(ID("ahead")), sound = claim(ID("sound"));
	brant_history former = claim(ID("twice")), latter = claim(former.id);
	const char *refused = own("refused");
	brant_append batch[] = {
		numbered(&old, 6, 3, refused), numbered(&ahead, 2, 2, refused),
		numbered(&new, 6, 1, NULL),    numbered(&latter, 1, 1, NULL),
		numbered(&sound, 1, 2, NULL),  numbered(&former, 2, 2, refused),
	};
	const int results[] = { -ESTALE, -EILSEQ, 0, 0, 0, -ESTALE };

	CHECK_EQUAL(CALL(append, batch, ARRAY_COUNT(batch)), 0);
	for (size_t i = 0; i < ARRAY_COUNT(batch); i++)
		CHECK_EQUAL(batch[i].result, results[i]);
	CHECK_TEXT(replayed(old.id, 5, ALL, ALL), "5 6");
	CHECK_TEXT(replayed(ahead.id, 1, ALL, ALL), "");
	CHECK_TEXT(replayed(sound.id, 1, ALL, ALL), "1 2");
	CHECK_TEXT(replayed(latter.id, 1, ALL, ALL), "1");
	CHECK_EQUAL(put(&ahead, 1, 1, refused), 0);
	CHECK_TEXT(followed(refused, (brant_offset){ 0 }, 1).story, "1");
}

TEST(a_trim_leaves_the_last_sequence_number)
{
	brant_history writer = five_events();

	CHECK_EQUAL(CALL(trim, writer.id, 0), 0);
	CHECK_EQUAL(CALL(trim, writer.id, 3), 0);
	CHECK_EQUAL(CALL(trim, writer.id, 1), 0);
	CHECK_TEXT(replayed(writer.id, 1, ALL, ALL), "4 5");
	CHECK_TEXT(replayed(writer.id, 1, ALL, 1), "4");
	CHECK_TEXT(replayed(writer.id, 1, 3, ALL), "");
	check_history(history_of(writer.id), 1, 5, 3);
	CHECK_EQUAL(CALL(trim, writer.id, ALL), 0);
	CHECK_TEXT(replayed(writer.id, 1, ALL, ALL), "");
	CHECK_EQUAL(put(&writer, 1, 1, NULL), -EILSEQ);
	CHECK_EQUAL(put(&writer, 6, 1, NULL), 0);
	CHECK_TEXT(replayed(writer.id, 1, ALL, ALL), "6");
	check_history(claim(writer.id), 2, 6, 5);
	CHECK_EQUAL(CALL(trim, ID("unknown"), 9), 0);
	check_history(claim(ID("unknown")), 1, 0, 0);
}

TEST(only_a_history_without_records_is_skipped_ahead)
{
	const uint64_t far = (UINT64_C(1) << 40) - 1;
	brant_history used = five_events(), old = claim(ID("new")), new = claim(old.id);

	used.last = used.trimmed = old.last = old.trimmed = new.last = new.trimmed = far;
	CHECK_EQUAL(backend->skip(store, &old, &last_error), -ESTALE);
	CHECK_EQUAL(backend->skip(store, &(brant_history){ ID("none"), 0, 1, 1 }, &last_error),
		    -ESTALE);
	CHECK_EQUAL(CALL(trim, used.id, ALL), 0);
	CHECK_EQUAL(backend->skip(store, &used, &last_error), -EILSEQ);
	CHECK_EQUAL(CALL(skip, &new), 0);
	CHECK_EQUAL(backend->skip(store, &new, &last_error), -EILSEQ);
	CHECK_EQUAL(put(&new, far + 1, 2, NULL), 0);
	CHECK_TEXT(replayed(new.id, 1, ALL, ALL), "1099511627776 1099511627777");
	CHECK_EQUAL(CALL(trim, new.id, far + 1), 0);
	check_history(claim(new.id), 3, far + 2, far + 1);
}

static bool see_id(void *seen, const brant_history *history)
{
	size_t skipped = strlen(own(""));

	if (history->id.size < skipped || memcmp(history->id.data, own(""), skipped) != 0)
		return false;
	return see(seen, &(brant_stored){ .bytes = { (const char *)history->id.data + skipped,
						     history->id.size - skipped } });
}

static const char *listed(const char *from, uint64_t max, unsigned stop_after)
{
	struct seen *seen = scratch(sizeof(*seen));

	seen->stop_after = stop_after;
	CHECK_EQUAL(CALL(list, ID(from), max, see_id, seen), 0);
	return seen->story;
}

static bool count_history(void *count, const brant_history *history)
{
	*(unsigned *)count += history->id.size > 0;
	return true;
}

TEST(histories_are_listed_in_the_order_of_their_bytes)
{
	const char *names[] = { "b", "\xff", "ab", "B", "a", "\xc3\xa9", "aaa" };
	unsigned count = 0;

	subject_open();
	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		claim(ID(names[i]));
	CHECK_TEXT(listed("", ALL, 0), "B a aaa ab b \xc3\xa9 \xff");
	CHECK_TEXT(listed("a", 2, 0), "a aaa");
	CHECK_TEXT(listed("aa", ALL, 3), "aaa ab b");
	CHECK_TEXT(listed("a", 0, 0), "");
	CHECK_EQUAL(CALL(list, (brant_bytes){ 0 }, 5, count_history, &count), 0);
	CHECK_EQUAL(count, 5);
}

TEST(large_batches_and_long_histories_are_whole)
{
	enum {
		WRITERS = 4096,
		CLAIMS = 256,
		EVENTS = 10000
	};
	brant_history *writers;
	brant_append *appends;
	struct seen seen = { 0 };
	char name[16];

	subject_open();
	writers = scratch(WRITERS * sizeof(*writers));
	appends = scratch(WRITERS * sizeof(*appends));
	for (unsigned i = 0; i < WRITERS; i++) {
		sprintf(name, "%u", i);
		writers[i].id = ID(name);
	}
	for (unsigned i = 0; i < WRITERS; i += CLAIMS)
		REQUIRE(CALL(claim, writers + i, CLAIMS) == 0);
	for (unsigned i = 0; i < WRITERS; i++)
		appends[i] = numbered(&writers[i], 1, i ? 1 : EVENTS, own("all"));
	REQUIRE(CALL(append, appends, WRITERS) == 0);
	for (unsigned i = 0; i < WRITERS; i++)
		REQUIRE(appends[i].result == 0);
	CHECK_EQUAL(CALL(replay, writers[0].id, 1, ALL, ALL, see, &seen), 0);
	CU_ASSERT(seen.count == EVENTS && same(seen.last.bytes, text("10000")));
	CHECK_TEXT(replayed(writers[0].id, 255, 257, ALL), "255 256 257");
	CHECK_EQUAL(CALL(trim, writers[0].id, EVENTS - 1), 0);
	CHECK_TEXT(replayed(writers[0].id, 1, ALL, ALL), "10000");
	CHECK_EQUAL(followed(own("all"), (brant_offset){ 0 }, WRITERS).count, WRITERS);
}

TEST(a_durable_store_keeps_everything_when_it_is_closed)
{
	brant_history writer = five_events();
	struct seen snapshot = { 0 };
	brant_offset offset;

	CHECK_EQUAL(put(&writer, 6, 1, own("tag")), 0);
	offset = followed(own("tag"), (brant_offset){ 0 }, 1).last.offset;
	CHECK_EQUAL(CALL(trim, writer.id, 2), 0);
	CHECK_EQUAL(CALL(save_snapshot, &(brant_stored){ writer.id, 2, .bytes = text("two") }), 0);
	writer = claim(writer.id);
	if (subject_is_durable())
		subject_reopen();
	CHECK_EQUAL(put(&(brant_history){ writer.id, .epoch = 1 }, 7, 1, NULL), -ESTALE);
	CHECK_EQUAL(put(&writer, 7, 1, own("tag")), 0);
	CHECK_TEXT(replayed(writer.id, 1, ALL, ALL), "3 4 5 6 7");
	CHECK_TEXT(followed(own("tag"), offset, 1).story, "7");
	CHECK_EQUAL(CALL(load_snapshot, writer.id, ALL, see, &snapshot), 0);
	CHECK_TEXT(snapshot.story, "two");
	check_history(claim(writer.id), 3, 7, 2);
}

TEST(a_second_opener_is_refused_or_else_fences_the_first)
{
	brant_history first = five_events(), second = { .id = first.id };
	void *other = NULL;
	int rc = subject_open_again(&other);

	CHECK_EQUAL(rc, subject_is_durable() && !backend->is_shared ? -EBUSY : 0);
	if (rc == 0) {
		CHECK_EQUAL(backend->claim(other, &second, 1, &last_error), 0);
		CHECK_EQUAL(second.last, backend->is_shared ? 5 : 0);
		backend->close(other);
	}
	CHECK_EQUAL(put(&first, 6, 1, NULL), backend->is_shared ? -ESTALE : 0);
}
