/* What the LevelDB backend does beyond the common suite, mostly with damaged files. */
#include <fcntl.h>
#include <glob.h>
#include <limits.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "actors/persistence/record.h"
#include "tests/mgmt/journal/subject.h"
#include "tests/support/sizes.h"

#define TABLED_EVENTS 1000
#define LOG_BLOCK_BYTES 32768
#define LOG_HEADER_BYTES 7 /* A checksum of 4 bytes, a length of 2, and a type. */

/* The last file of the store that matches, or NULL. */
static const char *file_like(const char *pattern)
{
	char *path = scratch(PATH_MAX);
	glob_t found = { 0 };

	snprintf(path, PATH_MAX, "%s/store/%s", subject_folder(), pattern);
	glob(path, 0, NULL, &found);
	snprintf(path, PATH_MAX, "%s", found.gl_pathc ? found.gl_pathv[found.gl_pathc - 1] : "");
	globfree(&found);
	return *path ? path : NULL;
}

static off_t size_of(const char *path)
{
	struct stat status;

	REQUIRE(path && stat(path, &status) == 0);
	return status.st_size;
}

static brant_bytes contents(const char *path)
{
	size_t size = size_of(path);
	char *bytes = scratch(size);
	int file = open(path, O_RDONLY);

	REQUIRE(read(file, bytes, size) == (ssize_t)size && close(file) == 0);
	return (brant_bytes){ bytes, size };
}

static void overwrite(const char *path, off_t offset, brant_bytes bytes)
{
	int file = open(path, O_WRONLY);

	REQUIRE(pwrite(file, bytes.data, bytes.size, offset) == (ssize_t)bytes.size &&
		close(file) == 0);
}

static void check_refusal(const char *words)
{
	/* The first attempt must not make the second believe that all is well. */
	for (int attempt = 0; attempt < 2; attempt++) {
		REQUIRE(subject_open_again(&store) == -EBADMSG);
		CHECK_TEXT(strstr(last_error.text, words) ? words : last_error.text, words);
	}
}

/* A closed store whose log has a claim and three commits. */
struct logged {
	brant_history writer;
	const char *log;
	off_t starts[3];
	brant_bytes witness_before_last;
	brant_offset offset;
};

static struct logged three_commits(void)
{
	struct logged logged;

	subject_open();
	logged.writer = claim(ID("a"));
	logged.log = file_like("db/*.log");
	for (unsigned i = 0; i < 3; i++) {
		logged.starts[i] = size_of(logged.log);
		logged.witness_before_last = contents(file_like("acknowledged"));
		REQUIRE(put(&logged.writer, i + 1, 1, "tag") == 0);
	}
	logged.offset = followed("tag", (brant_offset){ 0 }, 3).last.offset;
	subject_close();
	return logged;
}

enum harm {
	CUT_HEADER,
	CUT_BODY,
	ZEROED,
	TOO_LONG,
	GARBLED,
	HARMS
};

static void harm_record(const char *log, off_t start, enum harm harm)
{
	if (harm == CUT_HEADER || harm == CUT_BODY)
		REQUIRE(truncate(log, start + (harm == CUT_HEADER ? 3 : 30)) == 0);
	else if (harm == ZEROED)
		overwrite(log, start, (brant_bytes){ scratch(LOG_HEADER_BYTES), LOG_HEADER_BYTES });
	else
		overwrite(log, start + (harm == TOO_LONG ? 4 : 30), text("~~"));
}

TEST(a_torn_write_that_was_never_acknowledged_is_dropped)
{
	for (enum harm harm = 0; harm < HARMS; harm++) {
		struct logged logged = three_commits();

		harm_record(logged.log, logged.starts[2], harm);
		overwrite(file_like("acknowledged"), 0, logged.witness_before_last);
		subject_reopen();
		CHECK_TEXT(replayed(logged.writer.id, 1, ALL, ALL), "1 2");
		CHECK_EQUAL(put(&logged.writer, 3, 2, NULL), 0);
		subject_reopen();
		CHECK_TEXT(replayed(logged.writer.id, 1, ALL, ALL), "1 2 3 4");
		CU_ASSERT(!file_like("db/*.kept"));
	}
}

TEST(the_same_harm_to_an_acknowledged_write_is_refused)
{
	for (unsigned i = 0; i < 2 * HARMS; i++) {
		struct logged logged = three_commits();
		brant_bytes harmed;

		harm_record(logged.log, logged.starts[1 + i / HARMS], i % HARMS);
		harmed = contents(logged.log);
		check_refusal("lost acknowledged writes");
		CU_ASSERT(same(contents(file_like("db/*.kept")), harmed));
	}
}

TEST(a_commit_that_is_lost_in_the_middle_of_the_log_is_noticed)
{
	struct logged logged = three_commits();
	brant_bytes log = contents(logged.log);

	/* The last one now begins a block, where LevelDB goes on after a zeroed header. */
	overwrite(logged.log, LOG_BLOCK_BYTES,
		  (brant_bytes){ (const char *)log.data + logged.starts[2],
				 log.size - logged.starts[2] });
	harm_record(logged.log, logged.starts[1], ZEROED);
	check_refusal("lost acknowledged writes before its last");
}

TEST(a_missing_file_is_noticed_and_no_table_is_deleted)
{
	const char *patterns[] = { "db/*.log", "db/CURRENT", "db/MANIFEST-*", "db/*.ldb" };

	for (size_t i = 0; i < ARRAY_COUNT(patterns); i++) {
		struct logged logged = three_commits();

		subject_reopen();
		REQUIRE(put(&logged.writer, 4, 1, NULL) == 0);
		subject_close();
		REQUIRE(unlink(file_like(patterns[i])) == 0);
		check_refusal("is damaged");
		CHECK_EQUAL(file_like("db/*.ldb") != NULL, !strstr(patterns[i], "ldb"));
	}
}

TEST(losses_can_be_accepted_and_that_voids_offsets)
{
	struct logged logged = three_commits();
	struct seen seen = { 0 };

	harm_record(logged.log, logged.starts[2], GARBLED);
	check_refusal("delete its file 'acknowledged'");
	overwrite(file_like("acknowledged"), 8, text("~"));
	check_refusal("the count of its commits is unreadable");
	REQUIRE(unlink(file_like("acknowledged")) == 0);
	subject_reopen();
	CHECK_EQUAL(put(&logged.writer, 3, 2, "tag"), 0);
	subject_reopen();
	CHECK_TEXT(followed("tag", (brant_offset){ 0 }, 4).story, "1 2 3 4");
	CHECK_EQUAL(backend->feed(store, "tag", &logged.offset, ALL, see, &seen, &last_error),
		    -ERANGE);
}

static bool count_in_order(void *count, const brant_stored *stored)
{
	CHECK_EQUAL(stored->sequence, ++*(uint64_t *)count);
	return true;
}

static bool is_whole(int rc, const uint64_t *count)
{
	CU_ASSERT(rc == -EBADMSG || (rc == 0 && *count == TABLED_EVENTS));
	return rc == 0;
}

/* A closed store whose events are all in one table. */
static brant_history tabled_events(void)
{
	brant_history writer;

	subject_open();
	writer = claim(ID("a"));
	REQUIRE(put(&writer, 1, TABLED_EVENTS, "tag") == 0);
	subject_reopen();
	subject_close();
	return writer;
}

static void damage_all_over(const char *pattern, unsigned places)
{
	unsigned noticed = 0;

	for (unsigned place = 0; place < places; place++) {
		brant_bytes id = tabled_events().id;
		const char *file = file_like(pattern);
		uint64_t in_replay = 0, in_feed = 0;
		int rc;

		overwrite(file, (size_of(file) - 2) * place / (places - 1), text("~~"));
		rc = subject_open_again(&store);
		if (rc == 0)
			rc = backend->replay(store, id, 1, ALL, ALL, count_in_order, &in_replay,
					     &last_error);
		noticed += !is_whole(rc, &in_replay);
		if (store)
			noticed += !is_whole(backend->feed(store, "tag", &(brant_offset){ 0 }, ALL,
							   count_in_order, &in_feed, &last_error),
					     &in_feed);
	}
	CU_ASSERT(noticed >= places / 2);
}

TEST(no_damage_to_a_table_or_the_manifest_makes_a_reader_skip)
{
	damage_all_over("db/*.ldb", BY_BUILD(24, 24, 6));
	damage_all_over("db/MANIFEST-*", BY_BUILD(12, 12, 4));
}

TEST(a_compaction_that_meets_damage_stops_the_writes)
{
	brant_history writer = tabled_events();
	time_t deadline = time(NULL) + PATIENCE_S;
	const char *table = file_like("db/*.ldb");
	int rc = 0;

	overwrite(table, size_of(table) / 2, text("~~"));
	/* Each opening adds a table, and the fourth starts a compaction. */
	for (uint64_t i = 1; rc == 0 && time(NULL) < deadline; i++) {
		if (i <= 4)
			subject_reopen();
		rc = put(&writer, TABLED_EVENTS + i, 1, NULL);
	}
	CHECK_EQUAL(rc, -EBADMSG);
	CHECK_TEXT(replayed(writer.id, 1, 2, ALL), "1 2");
	CU_ASSERT(access(table, F_OK) == 0);
}

TEST(more_ids_than_the_cache_holds_keep_their_heads)
{
	const uint32_t count = BY_BUILD(150000, 30000, 30000);
	brant_entry entry = { text("x"), { 0 } };
	brant_history *writers;
	brant_append *appends;
	uint32_t *ids, wrong = 0;

	subject_open();
	ids = scratch(count * sizeof(*ids));
	writers = scratch(count * sizeof(*writers));
	appends = scratch(count * sizeof(*appends));
	for (uint32_t i = 0; i < count; i++) {
		ids[i] = htobe32(i);
		writers[i].id = (brant_bytes){ &ids[i], sizeof(*ids) };
		appends[i] = (brant_append){ writers[i].id, 1 + i % 2, 1, &entry, 1, 0 };
	}
	REQUIRE(CALL(claim, writers, count) == 0 && CALL(append, appends, count) == 0 &&
		CALL(claim, writers, count) == 0);
	for (uint32_t i = 0; i < count; i++)
		wrong += writers[i].epoch != 2 || writers[i].last != 1 - i % 2;
	CHECK_EQUAL(wrong, 0);
}

TEST(a_batch_with_an_illegal_part_leaves_no_trace)
{
	struct logged logged = three_commits();
	brant_history illegal = { { scratch(BRANT_JOURNAL_ID_MAX + 1), BRANT_JOURNAL_ID_MAX + 1 },
				  .epoch = 1 };
	brant_append batch[] = { numbered(&logged.writer, 4, 2, "tag"),
				 numbered(&illegal, 1, 1, NULL) };

	subject_reopen();
	CHECK_EQUAL(backend->append(store, batch, 2, &last_error), -EINVAL);
	CHECK_TEXT(replayed(illegal.id, 1, ALL, ALL), "");
	CHECK_EQUAL(put(&logged.writer, 4, 1, "tag"), 0);
	CHECK_TEXT(followed("tag", logged.offset, 1).story, "4");
}

static bool see_sound(void *seen, const brant_stored *stored)
{
	CHECK_EQUAL(record_check(stored), 0);
	return see(seen, stored);
}

/* test_leveldb.py says what the sample holds, and recovers its accounts. */
TEST(the_stored_sample_has_its_feeds_and_its_trimmed_history)
{
	struct seen gifts = { 0 }, snapshot = { 0 };
	brant_history history;
	int status;
	pid_t tar;

	subject_open();
	subject_close();
	REQUIRE(posix_spawnp(&tar, "tar", NULL, NULL,
			     (char *[]){ "tar", "--extract", "--recursive-unlink", "--file",
					 getenv("BRANT_JOURNAL_SAMPLE"), "--no-same-owner",
					 "--directory", (char *)subject_folder(), NULL },
			     environ) == 0);
	REQUIRE(waitpid(tar, &status, 0) == tar && status == 0);
	subject_reopen();
	history = history_of(text("account/ada"));
	CU_ASSERT(history.epoch == 2 && history.last == 14 && history.trimmed == 8);
	CHECK_EQUAL(CALL(feed, "gift", &(brant_offset){ 0 }, ALL, see_sound, &gifts), 0);
	CHECK_EQUAL(gifts.count, 5);
	CU_ASSERT(same(gifts.last.id, text("account/../口座")) && gifts.last.sequence == 2);
	CHECK_EQUAL(CALL(load_snapshot, history.id, 11, see_sound, &snapshot), 0);
	CHECK_EQUAL(snapshot.last.sequence, 8);
}
