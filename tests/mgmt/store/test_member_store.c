#include <errno.h>
#include <fcntl.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>
#include <xxhash.h>

#include "mgmt/store/member_file.h"
#include "mgmt/store/member_store.h"
#include "remoting/wire/bytes.h"
#include "tests/support/suite.h"

#define SAMPLE_PATH "tests/mgmt/store/members-2.bin" /* From the build folder. */
#define FIRST_SAMPLE_PATH "tests/mgmt/store/members-1.bin"
#define NODE(n) ((UINT64_C(0x0a000000) + (n)) << 16 | 7470)
#define NOBODY 65534
#define SKIPPED_STATUS 77
#define CHECK_SAYS(words) CHECK_TEXT(strstr(error.text, words) ? (words) : error.text, words)

static const struct recollection nothing;
static const struct recollection sample = {
	.rank = { 41, 3 },
	.committed = { 3, true, NODE(2), { NODE(1), NODE(2), NODE(3) }, { 9, 2, 5 } },
	.proposed = { 2, false, NODE(3), { NODE(1), NODE(3) }, { 9, 5 } },
	.pledge = { NODE(2), 0x1122334455667788, { 40, 2 }, NODE(4) },
};

static char folder[64];
static struct member_store *store;
static struct recollection loaded;
static brant_error error;
static uint8_t bytes[2 * MEMBER_FILE_MAX_BYTES];

static const char *path(const char *name)
{
	static char text[128];

	snprintf(text, sizeof(text), "%s/%s", folder, name);
	return text;
}

static void begin(void)
{
	snprintf(folder, sizeof(folder), "/tmp/brant-store-XXXXXX");
	REQUIRE(mkdtemp(folder));
}

static void close_store(void)
{
	member_store_close(store);
	store = NULL;
}

/* It fails if a draft was left behind. */
static void end(void)
{
	close_store();
	unlink(path("members"));
	unlink(path("members.lock"));
	CHECK_EQUAL(rmdir(folder), 0);
}

static int reopen(void)
{
	close_store();
	memset(&loaded, 0xff, sizeof(loaded));
	return member_store_open(folder, "shop", NODE(1), &loaded, &store, &error);
}

static size_t read_file(const char *name, uint8_t *to)
{
	int fd = open(name, O_RDONLY);
	ssize_t size = read(fd, to, sizeof(bytes));

	REQUIRE(size >= 0);
	close(fd);
	return size;
}

static bool write_file(const char *name, const void *from, size_t size)
{
	int fd = open(name, O_WRONLY | O_CREAT | O_TRUNC, 0600);
	bool is_written = write(fd, from, size) == (ssize_t)size;

	close(fd);
	return is_written;
}

static int open_bytes(size_t size)
{
	REQUIRE(write_file(path("members"), bytes, size));
	return reopen();
}

static void mend_checksum(size_t size)
{
	store64(bytes + size - 8, XXH64(bytes, size - 8, 0));
}

static bool electorates_match(const struct electorate *a, const struct electorate *b)
{
	return a->count == b->count && a->has_others == b->has_others && a->oldest == b->oldest &&
	       !memcmp(a->addresses, b->addresses, sizeof(a->addresses)) &&
	       !memcmp(a->joined_epochs, b->joined_epochs, sizeof(a->joined_epochs));
}

static bool has_loaded(const struct recollection *expected)
{
	return !memcmp(&loaded.rank, &expected->rank, sizeof(loaded.rank)) &&
	       !memcmp(&loaded.pledge, &expected->pledge, sizeof(loaded.pledge)) &&
	       electorates_match(&loaded.committed, &expected->committed) &&
	       electorates_match(&loaded.proposed, &expected->proposed);
}

/** A list whose size and content follow from @p epoch. */
static const struct recollection *list_of(uint64_t epoch)
{
	static struct recollection list;

	memset(&list, 0, sizeof(list));
	list.rank.epoch = epoch;
	list.committed.count = MEMBERS_MAX - epoch * 331 % MEMBERS_MAX;
	for (unsigned i = 0; i < list.committed.count; i++)
		list.committed.addresses[i] = NODE(epoch + i);
	list.proposed = list.committed;
	return &list;
}

TEST(a_missing_file_is_an_empty_list)
{
	begin();
	CHECK_EQUAL(reopen(), 0);
	CU_ASSERT(has_loaded(&nothing));
	end();
}

TEST(the_first_version_is_read)
{
	static struct recollection expected;

	expected = sample;
	expected.pledge.former = 0;
	for (unsigned i = 0; i < sample.committed.count; i++)
		expected.committed.joined_epochs[i] = sample.rank.epoch;
	for (unsigned i = 0; i < sample.proposed.count; i++)
		expected.proposed.joined_epochs[i] = sample.rank.epoch;
	begin();
	REQUIRE(open_bytes(read_file(FIRST_SAMPLE_PATH, bytes)) == 0);
	CU_ASSERT(has_loaded(&expected));
	end();
}

TEST(the_present_version_is_read_and_written_to_the_byte)
{
	static uint8_t written[sizeof(bytes)];
	size_t size = read_file(SAMPLE_PATH, bytes);

	begin();
	REQUIRE(open_bytes(size) == 0);
	CU_ASSERT(has_loaded(&sample));
	unlink(path("members"));
	CHECK_EQUAL(member_store_save(store, &sample, &error), 0);
	CHECK_EQUAL(read_file(path("members"), written), size);
	CHECK_EQUAL(memcmp(written, bytes, size), 0);
	end();
}

TEST(the_largest_list_fits)
{
	char name[REMOTING_NAME_MAX + 1];

	begin();
	snprintf(name, sizeof(name), "%0*d", REMOTING_NAME_MAX, 0);
	REQUIRE(member_store_open(folder, name, NODE(1), &loaded, &store, &error) == 0);
	CHECK_EQUAL(member_store_save(store, list_of(0), &error), 0);
	CHECK_EQUAL(read_file(path("members"), bytes), MEMBER_FILE_MAX_BYTES);
	close_store();
	CHECK_EQUAL(member_store_open(folder, name, NODE(1), &loaded, &store, &error), 0);
	CU_ASSERT(has_loaded(list_of(0)));
	end();
}

TEST(any_damage_is_refused)
{
	size_t size = read_file(SAMPLE_PATH, bytes);

	begin();
	for (size_t at = 0; at < size; at++) {
		CHECK_EQUAL(open_bytes(at), -EBADMSG);
		bytes[at] ^= 1 << at % 8;
		CHECK_EQUAL(open_bytes(size), -EBADMSG);
		bytes[at] ^= 1 << at % 8;
	}
	CHECK_EQUAL(open_bytes(size + 1), -EBADMSG);
	CHECK_EQUAL(open_bytes(sizeof(bytes)), -EBADMSG);
	CHECK_SAYS("/members is damaged; remove the file");
	CHECK_EQUAL(read_file(path("members"), bytes), sizeof(bytes));
	end();
}

TEST(a_right_checksum_does_not_excuse_wrong_lengths)
{
	/* The name's length, and the high bytes of the two counts. */
	static const size_t lengths[] = { 12, 72, 101 };
	size_t size = read_file(SAMPLE_PATH, bytes);

	begin();
	for (unsigned i = 0; i < ARRAY_COUNT(lengths); i++) {
		read_file(SAMPLE_PATH, bytes);
		bytes[lengths[i]] = 0xff;
		mend_checksum(size);
		CHECK_EQUAL(open_bytes(size), -EBADMSG);
	}
	for (size_t cut = 20; cut < size + 8; cut++) {
		read_file(SAMPLE_PATH, bytes);
		mend_checksum(cut);
		CHECK_EQUAL(open_bytes(cut), cut == size ? 0 : -EBADMSG);
	}
	end();
}

TEST(a_newer_format_is_refused)
{
	size_t size = read_file(SAMPLE_PATH, bytes);

	begin();
	store32(bytes + 8, MEMBER_FILE_VERSION + 1);
	mend_checksum(size);
	CHECK_EQUAL(open_bytes(size), -EPROTONOSUPPORT);
	mend_checksum(sizeof(bytes));
	CHECK_EQUAL(open_bytes(sizeof(bytes)), -EPROTONOSUPPORT);
	CHECK_SAYS("a newer Brant; run that version");
	end();
}

TEST(the_file_of_another_cluster_is_refused)
{
	begin();
	CHECK_EQUAL(open_bytes(read_file(SAMPLE_PATH, bytes)), 0);
	close_store();
	CHECK_EQUAL(member_store_open(folder, "bank", NODE(1), &loaded, &store, &error), -EEXIST);
	CHECK_SAYS("belongs to the cluster 'shop', not 'bank'");
	end();
}

static void open_at(unsigned node)
{
	close_store();
	REQUIRE(member_store_open(folder, "shop", NODE(node), &loaded, &store, &error) == 0);
}

TEST(a_node_that_moves_keeps_its_former_address_until_it_has_a_new_list)
{
	begin();
	REQUIRE(reopen() == 0 && member_store_save(store, &sample, &error) == 0);
	for (unsigned node = 8; node <= 9; node++) {
		open_at(node);
		CU_ASSERT(has_loaded(&sample));
		CHECK_EQUAL(loaded.former, NODE(1));
		CHECK_EQUAL(member_store_save(store, &loaded, &error), 0);
	}
	open_at(1);
	CHECK_EQUAL(loaded.former, 0);
	open_at(9);
	CHECK_EQUAL(member_store_save(store, &sample, &error), 0);
	open_at(9);
	CHECK_EQUAL(loaded.former, 0);
	end();
}

TEST(what_is_no_file_is_not_taken_for_a_missing_one)
{
	begin();
	CHECK_EQUAL(member_store_open(path("no"), "shop", NODE(1), &loaded, &store, &error),
		    -ENOENT);
	CHECK_SAYS("create or mount the folder");
	REQUIRE(symlink("nowhere", path("members")) == 0);
	CHECK_EQUAL(reopen(), -ELOOP);
	CHECK_SAYS("must be plain files");
	REQUIRE(unlink(path("members")) == 0 && mkfifo(path("members"), 0600) == 0);
	CHECK_EQUAL(reopen(), -EBADMSG);
	end();
}

TEST(an_unwritable_folder_is_found_at_the_start)
{
	bool is_root = geteuid() == 0;

	if (is_root && seteuid(NOBODY) < 0) {
		puts("\nroot can write anywhere, and there is no other user");
		exit(SKIPPED_STATUS);
	}
	begin();
	CHECK_EQUAL(reopen(), 0);
	chmod(folder, 0500);
	CHECK_EQUAL(member_store_save(store, &sample, &error), -EACCES);
	CHECK_EQUAL(reopen(), -EACCES);
	CHECK_SAYS("let the node's user read and write");
	chmod(folder, 0700);
	end();
	REQUIRE(!is_root || seteuid(0) == 0);
}

struct id_maps {
	char users[32];
	char groups[32];
};

static bool mount_small_disk(const struct id_maps *maps)
{
	return write_file("/proc/self/setgroups", "deny", 4) &&
	       write_file("/proc/self/uid_map", maps->users, strlen(maps->users)) &&
	       write_file("/proc/self/gid_map", maps->groups, strlen(maps->groups)) &&
	       mount("tmpfs", folder, "tmpfs", 0, "nr_blocks=2") == 0;
}

/** @return 0, or the step that went wrong. */
static int fill_the_disk(void)
{
	if (reopen() < 0 || member_store_save(store, &sample, &error) < 0 ||
	    !write_file(path("filler"), "x", 1))
		return 1;
	if (member_store_save(store, list_of(0), &error) != -ENOSPC ||
	    !strstr(error.text, "free some space"))
		return 2;
	if (reopen() != -ENOSPC)
		return 3;
	unlink(path("filler"));
	return reopen() == 0 && has_loaded(&sample) ? 0 : 4;
}

static int fill_a_small_disk(void *maps)
{
	return mount_small_disk(maps) ? fill_the_disk() : SKIPPED_STATUS;
}

TEST(a_full_disk_keeps_the_old_list)
{
	static _Alignas(16) char stack[1 << 20];
	struct id_maps maps;
	int status = W_EXITCODE(SKIPPED_STATUS, 0);
	pid_t child;

	begin();
	snprintf(maps.users, sizeof(maps.users), "0 %u 1", geteuid());
	snprintf(maps.groups, sizeof(maps.groups), "0 %u 1", getegid());
	/* After fork(), TSan starts a thread, and unshare() refuses a process that has two. */
	child = clone(fill_a_small_disk, stack + sizeof(stack),
		      CLONE_NEWUSER | CLONE_NEWNS | SIGCHLD, &maps);
	REQUIRE(child < 0 || (waitpid(child, &status, 0) == child && WIFEXITED(status)));
	end();
	if (WEXITSTATUS(status) == SKIPPED_STATUS) {
		puts("\ncannot mount a tmpfs in a user namespace");
		exit(SKIPPED_STATUS);
	}
	CHECK_EQUAL(WEXITSTATUS(status), 0);
}

/** Store ever newer lists, and tell @p fd of each. */
static _Noreturn void keep_storing(int fd)
{
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	if (reopen() < 0)
		_exit(1);
	for (uint64_t epoch = loaded.rank.epoch + 1;; epoch++)
		if (member_store_save(store, list_of(epoch), &error) < 0 ||
		    write(fd, &epoch, sizeof(epoch)) < 0)
			_exit(1);
}

TEST(a_writer_holds_the_folder_and_a_kill_loses_nothing_that_it_stored)
{
	begin();
	for (unsigned round = 0; round < 30; round++) {
		uint64_t stored;
		int ends[2];
		pid_t child;

		close_store();
		REQUIRE(pipe(ends) == 0 && (child = fork()) >= 0);
		if (child == 0)
			keep_storing(ends[1]);
		close(ends[1]);
		REQUIRE(read(ends[0], &stored, sizeof(stored)) > 0);
		CHECK_EQUAL(reopen(), -EBUSY);
		CHECK_SAYS("another node is using the data directory");
		usleep(round * 97);
		kill(child, SIGKILL);
		waitpid(child, NULL, 0);
		while (read(ends[0], &stored, sizeof(stored)) > 0)
			;
		close(ends[0]);
		REQUIRE(reopen() == 0);
		CU_ASSERT(loaded.rank.epoch == stored || loaded.rank.epoch == stored + 1);
		CU_ASSERT(has_loaded(list_of(loaded.rank.epoch)));
	}
	end();
}
