/*
 * Opening the database. LevelDB cannot tell a torn log from a damaged one: even when paranoid it
 * silently drops what follows a wrong length or a zeroed header, and it refuses the garbage that a
 * power cut may leave at the end. So commits are numbered, and two things decide:
 *
 * - The chain. Each commit adds a key with its number and deletes the one before, so a commit
 *   that is lost in the middle leaves a key too many.
 * - The witness, a file that gets each commit's number once that is durable, so it is never ahead
 *   unless the end is lost. It is synced only at close; a power cut may leave it behind.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store.h"

#define WITNESS_FILE "acknowledged"
#define WITNESS_DRAFT "acknowledged.new"
#define WITNESS_BYTES (3 * NUMBER_BYTES)
#define KEPT_SUFFIX ".kept"

struct witness {
	uint64_t identity; /* 0 if the file is not there. */
	uint64_t commit;
};

static brant_bytes encode_witness(const struct store *store, char bytes[WITNESS_BYTES])
{
	put_number(put_number(put_number(bytes, store->identity), store->commit),
		   ~(store->identity ^ store->commit));
	return (brant_bytes){ bytes, WITNESS_BYTES };
}

void recovery_link(struct store *store)
{
	char position[NUMBER_BYTES];
	struct key key;

	key_of_commit(&key, store->commit);
	leveldb_writebatch_delete(store->batch, key.bytes, key.size);
	key_of_commit(&key, store->commit + 1);
	put_number(position, store->position);
	leveldb_writebatch_put(store->batch, key.bytes, key.size, position, sizeof(position));
}

void recovery_acknowledge(struct store *store)
{
	char bytes[WITNESS_BYTES];

	store->commit++;
	/* If this fails, what the witness says is still true. */
	if (store->witness >= 0)
		(void)!pwrite(store->witness, encode_witness(store, bytes).data, WITNESS_BYTES, 0);
}

static int refuse(const struct store *store, const char *what, brant_error *error)
{
	return fail(error, -EBADMSG,
		    "the journal in %s is damaged (%s); restore it from a backup, or delete its "
		    "file '" WITNESS_FILE "' to go on with what is left",
		    store->path, what);
}

static int read_witness(struct store *store, struct witness *witness, brant_error *error)
{
	char bytes[WITNESS_BYTES] = "";

	*witness = (struct witness){ 0 };
	store->witness = openat(store->folder, WITNESS_FILE, O_RDWR | O_CLOEXEC);
	if (store->witness < 0 && errno == ENOENT)
		return 0;
	if (store->witness < 0 || read(store->witness, bytes, sizeof(bytes)) < 0)
		return fail_on_file(store, "open", WITNESS_FILE, error);
	*witness = (struct witness){ get_number(bytes, 0), get_number(bytes, 1) };
	if (get_number(bytes, 2) != ~(witness->identity ^ witness->commit))
		return refuse(store, "the count of its commits is unreadable", error);
	return 0;
}

static bool ends_with(const char *name, const char *suffix)
{
	return strcmp(strrchr(name, '.') ?: "", suffix) == 0;
}

/* Opening deletes the logs, even damaged ones, so each gets a second name until all is well.
 * @return Whether the file may hold events. */
static int keep_log(int folder, const char *name)
{
	char kept[NAME_MAX + sizeof(KEPT_SUFFIX)];
	struct stat status;

	if (!ends_with(name, ".log"))
		return ends_with(name, ".ldb");
	/* Each attempt on a full disk leaves an empty one. */
	if (fstatat(folder, name, &status, 0) == 0 && !status.st_size)
		return unlinkat(folder, name, 0) < 0;
	memcpy(mempcpy(kept, name, strlen(name)), KEPT_SUFFIX, sizeof(KEPT_SUFFIX));
	(void)!linkat(folder, name, folder, kept, 0);
	return true;
}

static int drop_kept_log(int folder, const char *name)
{
	return ends_with(name, KEPT_SUFFIX) && unlinkat(folder, name, 0) == 0;
}

static int open_database(struct store *store, bool is_paranoid, brant_error *error)
{
	char path[sizeof(store->path) + sizeof("/" DATABASE_FOLDER)], *status = NULL;

	snprintf(path, sizeof(path), "%s/" DATABASE_FOLDER, store->path);
	leveldb_options_set_paranoid_checks(store->options, is_paranoid);
	store->db = leveldb_open(store->options, path, &status);
	return database_explain(store, "open", status, error);
}

/* What this drops is judged afterwards. It is closed at once, since its compactions would check no
 * checksums. */
static int open_past_bad_records(struct store *store, brant_error *error)
{
	int rc = open_database(store, false, error);

	if (rc < 0)
		return rc;
	leveldb_close(store->db);
	return open_database(store, true, error);
}

/* With @p is_mending, the batch deletes each link. @return How many there are. */
static int read_chain(struct store *store, bool is_mending, brant_error *error)
{
	leveldb_iterator_t *cursor = leveldb_create_iterator(store->db, store->checked);
	brant_bytes entry[2];
	struct key first;
	int links = 0, rc;

	store->commit = 0;
	store->position = 0;
	key_of_commit(&first, 0);
	leveldb_iter_seek(cursor, first.bytes, first.size);
	for (; (rc = database_peek(store, cursor, &first, 1, entry, error)) > 0; links++) {
		store->commit = key_number(entry[0], &first);
		store->position = entry[1].size == NUMBER_BYTES ? get_number(entry[1].data, 0) : 0;
		if (is_mending)
			leveldb_writebatch_delete(store->batch, entry[0].data, entry[0].size);
		leveldb_iter_next(cursor);
	}
	leveldb_iter_destroy(cursor);
	return rc ?: links;
}

static int check_commits(struct store *store, const struct witness *witness, brant_error *error)
{
	int links = read_chain(store, false, error), rc;
	char *value, what[128];
	struct key key;
	size_t size;

	key_of(&key, KEY_IDENTITY, (brant_bytes){ 0 });
	rc = MIN(links, 0) ?: database_get(store, store->checked, &key, &value, &size, error);
	if (rc < 0)
		return rc;
	store->identity = value && size == NUMBER_BYTES ? get_number(value, 0) : 0;
	leveldb_free(value);
	if (store->commit < witness->commit) {
		snprintf(what, sizeof(what),
			 "it has lost acknowledged writes, and has only %" PRIu64 " of %" PRIu64
			 " commits",
			 store->commit, witness->commit);
		return refuse(store, what, error);
	}
	if (links > 1 || store->identity != witness->identity)
		return refuse(store, "it has lost acknowledged writes before its last", error);
	return 0;
}

/* For a new store, or one whose losses are accepted. That may use its positions a second time, so
 * a new identity voids the offsets that it has given out. */
static int begin_afresh(struct store *store, brant_error *error)
{
	char bytes[WITNESS_BYTES];
	int rc = snapshots_drop_ahead(store, error) ?: read_chain(store, true, error);
	struct key key;

	if (rc < 0)
		return rc;
	if (getrandom(&store->identity, sizeof(store->identity), 0) < 0)
		return fail(error, -errno, "cannot draw the journal's identity: %m");
	store->identity |= 1;
	key_of(&key, KEY_IDENTITY, (brant_bytes){ 0 });
	put_number(bytes, store->identity);
	leveldb_writebatch_put(store->batch, key.bytes, key.size, bytes, NUMBER_BYTES);
	rc = database_commit(store, error);
	if (rc < 0)
		return rc;
	if (folder_put(store->folder, WITNESS_DRAFT, WITNESS_FILE, encode_witness(store, bytes)) <
	    0)
		return fail_on_file(store, "write", WITNESS_FILE, error);
	return read_witness(store, &(struct witness){ 0 }, error);
}

static int recover(struct store *store, brant_error *error)
{
	struct witness witness;
	int rc = read_witness(store, &witness, error), files;

	if (rc < 0)
		return rc;
	files = folder_make(store->folder, DATABASE_FOLDER)
			?: folder_walk(store->folder, DATABASE_FOLDER, keep_log);
	if (files < 0)
		return fail_on_file(store, "open", DATABASE_FOLDER, error);
	/* Where only the file CURRENT is missing, a new database would delete all the tables. */
	leveldb_options_set_create_if_missing(store->options, !files && !witness.identity);
	rc = open_database(store, true, error);
	if (rc == -EBADMSG)
		rc = open_past_bad_records(store, error);
	if (rc == 0)
		rc = witness.identity ? check_commits(store, &witness, error)
				      : begin_afresh(store, error);
	if (rc < 0)
		return rc;
	folder_walk(store->folder, DATABASE_FOLDER, drop_kept_log);
	if (folder_sync(store->folder, DATABASE_FOLDER) < 0 || fsync(store->folder) < 0)
		return fail_on_file(store, "sync", "", error);
	return 0;
}

int recovery_open(struct store *store, brant_error *error)
{
	int rc = recover(store, error);

	if (rc < 0)
		recovery_close(store);
	return rc;
}

void recovery_close(struct store *store)
{
	if (store->db)
		leveldb_close(store->db);
	if (store->witness >= 0) {
		fdatasync(store->witness);
		close(store->witness);
	}
	store->db = NULL;
	store->witness = -1;
	leveldb_writebatch_clear(store->batch);
}
