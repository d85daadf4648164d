/* Snapshots, each a file snapshots/DI/GEST/SEQUENCE, where the digest is the id's SHA-256. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <search.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/sha.h>

#include "store.h"

#define SNAPSHOTS "snapshots"
#define DRAFTS SNAPSHOTS "/new"
#define SHELF_NAME_CHARACTERS (2 * SHA256_DIGEST_LENGTH - 2)
#define FOLDER_BYTES (sizeof(SNAPSHOTS "/xx/") + SHELF_NAME_CHARACTERS)
#define SEQUENCE_DIGITS 20
#define SEQUENCE_FORMAT "%020" PRIu64

/** One history's snapshots. Paths start from the store's folder. */
struct shelf {
	char parent[sizeof(SNAPSHOTS "/xx")];
	char folder[FOLDER_BYTES];
	char file[sizeof(SNAPSHOTS "///") + 2 * (size_t)SHA256_DIGEST_LENGTH + SEQUENCE_DIGITS];
	struct dirent **entries; /* Oldest first. */
	size_t count;
};

static int remove_draft(int folder, const char *name)
{
	return unlinkat(folder, name, 0) == 0;
}

int snapshots_open(struct store *store, brant_error *error)
{
	if (folder_make(store->folder, SNAPSHOTS) < 0 || folder_make(store->folder, DRAFTS) < 0 ||
	    folder_walk(store->folder, DRAFTS, remove_draft) < 0)
		return fail_on_file(store, "make", DRAFTS, error);
	return 0;
}

static int is_snapshot(const struct dirent *entry)
{
	return strspn(entry->d_name, "0123456789") == SEQUENCE_DIGITS &&
	       !entry->d_name[SEQUENCE_DIGITS];
}

static int shelf_name(brant_bytes id, struct shelf *shelf, brant_error *error)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	size_t length;

	*shelf = (struct shelf){ 0 };
	if (!SHA256(id.data, id.size, digest))
		return fail(error, -ENOMEM, "there is no memory to name a snapshot");
	sprintf(shelf->parent, SNAPSHOTS "/%02x", digest[0]);
	length = sprintf(shelf->folder, "%s/", shelf->parent);
	for (size_t i = 1; i < sizeof(digest); i++)
		length += sprintf(shelf->folder + length, "%02x", digest[i]);
	return 0;
}

static int shelf_list(const struct store *store, struct shelf *shelf, brant_error *error)
{
	int count =
		scandirat(store->folder, shelf->folder, &shelf->entries, is_snapshot, alphasort);

	if (count < 0)
		return errno == ENOENT ? 0 : fail_on_file(store, "read", shelf->folder, error);
	shelf->count = count;
	return 0;
}

static int shelf_read(const struct store *store, brant_bytes id, struct shelf *shelf,
		      brant_error *error)
{
	return shelf_name(id, shelf, error) ?: shelf_list(store, shelf, error);
}

static int shelf_free(struct shelf *shelf, int rc)
{
	for (size_t i = 0; i < shelf->count; i++)
		free(shelf->entries[i]);
	free(shelf->entries);
	return rc;
}

static uint64_t sequence_at(const struct shelf *shelf, size_t index)
{
	return strtoull(shelf->entries[index]->d_name, NULL, 10);
}

static const char *file_of(struct shelf *shelf, uint64_t sequence)
{
	snprintf(shelf->file, sizeof(shelf->file), "%s/" SEQUENCE_FORMAT, shelf->folder, sequence);
	return shelf->file;
}

static int make_shelf(int root, const struct shelf *shelf)
{
	return folder_make(root, shelf->parent) ?: folder_make(root, shelf->folder) ?:
	       folder_sync(root, shelf->parent) ?: folder_sync(root, SNAPSHOTS);
}

int snapshots_save(void *self, const brant_stored *snapshot, brant_error *error)
{
	char draft[sizeof(DRAFTS "/") + SEQUENCE_DIGITS];
	struct store *store = self;
	struct shelf shelf;
	int rc = shelf_read(store, snapshot->id, &shelf, error);

	if (rc < 0)
		return rc;
	sprintf(draft, DRAFTS "/%" PRIu64, store->drafts++);
	file_of(&shelf, snapshot->sequence);
	if ((!shelf.count && make_shelf(store->folder, &shelf) < 0) ||
	    folder_put(store->folder, draft, shelf.file, snapshot->bytes) < 0 ||
	    folder_sync(store->folder, shelf.folder) < 0)
		rc = fail_on_file(store, "write", shelf.file, error);
	return shelf_free(&shelf, rc);
}

/* A file that cannot be read to its end is shown cut short, and so is passed over as damaged. */
static int show_file(int file, brant_stored stored, brant_stored_visitor *visit, void *argument)
{
	struct stat status;
	char *bytes = fstat(file, &status) < 0 ? NULL : malloc(status.st_size + 1);
	size_t size = 0;
	ssize_t count;

	if (!bytes)
		return -1;
	while ((count = TEMP_FAILURE_RETRY(read(file, bytes + size, status.st_size - size))) > 0)
		size += count;
	stored.bytes = (brant_bytes){ bytes, size };
	visit(argument, &stored);
	free(bytes);
	return 0;
}

/* @return -ENOENT if it has been pruned since it was listed. */
static int load_newest(const struct store *store, struct shelf *shelf, brant_stored at_most,
		       brant_stored_visitor *visit, void *argument, brant_error *error)
{
	size_t count = shelf->count;
	int file, rc = 0;

	while (count && sequence_at(shelf, count - 1) > at_most.sequence)
		count--;
	if (!count)
		return 0;
	at_most.sequence = sequence_at(shelf, count - 1);
	file = openat(store->folder, file_of(shelf, at_most.sequence), O_RDONLY | O_CLOEXEC);
	if (file < 0 || show_file(file, at_most, visit, argument) < 0)
		rc = fail_on_file(store, "read", shelf->file, error);
	if (file >= 0)
		close(file);
	return rc;
}

int snapshots_load(void *self, brant_bytes id, uint64_t at_most, brant_stored_visitor *visit,
		   void *argument, brant_error *error)
{
	enum {
		ATTEMPTS = 100
	};
	brant_stored bound = { .id = id, .sequence = at_most };
	struct shelf shelf;
	int rc = -ENOENT;

	for (unsigned i = 0; i < ATTEMPTS && rc == -ENOENT; i++)
		rc = shelf_read(self, id, &shelf, error)
			     ?: shelf_free(&shelf, load_newest(self, &shelf, bound, visit, argument,
							       error));
	return rc;
}

int snapshots_prune(void *self, brant_bytes id, uint32_t keep, uint64_t *oldest, brant_error *error)
{
	const struct store *store = self;
	struct shelf shelf;
	int rc = shelf_read(store, id, &shelf, error);

	*oldest = keep && shelf.count >= keep ? sequence_at(&shelf, shelf.count - keep) : 0;
	for (size_t i = 0; i + keep < shelf.count && rc == 0; i++)
		if (unlinkat(store->folder, file_of(&shelf, sequence_at(&shelf, i)), 0) < 0 &&
		    errno != ENOENT)
			rc = fail_on_file(store, "delete", shelf.file, error);
	return shelf_free(&shelf, rc);
}

/** How far a history goes, by the name of its snapshots' folder. */
struct reach {
	char folder[FOLDER_BYTES];
	uint64_t last;
};

static int compare_folders(const void *a, const void *b)
{
	return strcmp(a, b);
}

static int add_reach(const struct store *store, const brant_bytes entry[2], void **reaches,
		     brant_error *error)
{
	brant_history head = { .id = { (const char *)entry[0].data + 1, entry[0].size - 1 } };
	struct reach *reach;
	struct shelf shelf;
	int rc = head_decode(store, entry[1], &head, error) ?: shelf_name(head.id, &shelf, error);

	if (rc < 0 || (faccessat(store->folder, shelf.folder, F_OK, 0) < 0 && errno == ENOENT))
		return rc;
	reach = malloc(sizeof(*reach));
	if (reach) {
		memcpy(reach->folder, shelf.folder, sizeof(reach->folder));
		reach->last = head.last;
	}
	if (reach && tsearch(reach, reaches, compare_folders))
		return 0;
	free(reach);
	return fail(error, -ENOMEM, "there is no memory to check the snapshots");
}

static int read_reaches(const struct store *store, void **reaches, brant_error *error)
{
	leveldb_iterator_t *cursor = leveldb_create_iterator(store->db, store->checked);
	brant_bytes entry[2];
	struct key first;
	int rc;

	key_of(&first, KEY_HEAD, (brant_bytes){ 0 });
	leveldb_iter_seek(cursor, first.bytes, first.size);
	while ((rc = database_peek(store, cursor, &first, 1, entry, error)) > 0 &&
	       (rc = add_reach(store, entry, reaches, error)) == 0)
		leveldb_iter_next(cursor);
	leveldb_iter_destroy(cursor);
	return rc;
}

static int cut_shelf(const struct store *store, struct shelf *shelf, void *reaches,
		     brant_error *error)
{
	const struct reach *const *reach = tfind(shelf->folder, &reaches, compare_folders);
	int rc = shelf_list(store, shelf, error);

	for (size_t i = 0; i < shelf->count && rc == 0; i++)
		if (sequence_at(shelf, i) > (reach ? (*reach)->last : 0) &&
		    (unlinkat(store->folder, file_of(shelf, sequence_at(shelf, i)), 0) < 0 ||
		     folder_sync(store->folder, shelf->folder) < 0))
			rc = fail_on_file(store, "delete", shelf->file, error);
	return shelf_free(shelf, rc);
}

static int is_shelf(const struct dirent *entry)
{
	return strlen(entry->d_name) == SHELF_NAME_CHARACTERS;
}

static int cut_shelves(const struct store *store, const char *parent, void *reaches,
		       brant_error *error)
{
	struct dirent **entries;
	int count = scandirat(store->folder, parent, &entries, is_shelf, NULL), rc = 0;

	if (count < 0)
		return errno == ENOENT ? 0 : fail_on_file(store, "read", parent, error);
	for (int i = 0; i < count; free(entries[i++])) {
		struct shelf shelf = { 0 };

		snprintf(shelf.folder, sizeof(shelf.folder), "%s/%.*s", parent,
			 SHELF_NAME_CHARACTERS, entries[i]->d_name);
		rc = rc ?: cut_shelf(store, &shelf, reaches, error);
	}
	free(entries);
	return rc;
}

int snapshots_drop_ahead(const struct store *store, brant_error *error)
{
	char parent[sizeof(SNAPSHOTS "/xx")];
	void *reaches = NULL;
	int rc = read_reaches(store, &reaches, error);

	for (unsigned byte = 0; byte <= UINT8_MAX && rc == 0; byte++) {
		sprintf(parent, SNAPSHOTS "/%02x", byte);
		rc = cut_shelves(store, parent, reaches, error);
	}
	tdestroy(reaches, free);
	return rc;
}
