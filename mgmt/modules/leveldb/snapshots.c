/* Snapshots, each a file snapshots/DI/GEST/SEQUENCE, where the digest is the id's SHA-256. */
#include <dirent.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <openssl/sha.h>

#include "store.h"

#define SNAPSHOTS "snapshots"
#define DRAFTS SNAPSHOTS "/new"
#define SEQUENCE_DIGITS 20
#define SEQUENCE_FORMAT "%020" PRIu64

/** One history's snapshots. Paths start from the store's folder. */
struct shelf {
	char parent[sizeof(SNAPSHOTS "/xx")];
	char folder[sizeof(SNAPSHOTS "//") + 2 * (size_t)SHA256_DIGEST_LENGTH];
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

static int shelf_read(const struct store *store, brant_bytes id, struct shelf *shelf,
		      brant_error *error)
{
	uint8_t digest[SHA256_DIGEST_LENGTH];
	size_t length;
	int count;

	*shelf = (struct shelf){ 0 };
	if (!SHA256(id.data, id.size, digest))
		return fail(error, -ENOMEM, "there is no memory to name a snapshot");
	sprintf(shelf->parent, SNAPSHOTS "/%02x", digest[0]);
	length = sprintf(shelf->folder, "%s/", shelf->parent);
	for (size_t i = 1; i < sizeof(digest); i++)
		length += sprintf(shelf->folder + length, "%02x", digest[i]);
	count = scandirat(store->folder, shelf->folder, &shelf->entries, is_snapshot, alphasort);
	if (count < 0)
		return errno == ENOENT ? 0 : fail_on_file(store, "read", shelf->folder, error);
	shelf->count = count;
	return 0;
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
