/* The store's folder: its making, its lock, its format, and durable changes to its files. */
#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "store.h"

#define FORMAT 1
#define FORMAT_FILE "format"
#define FORMAT_DRAFT "format.new"
#define FORMAT_WORDS "Brant journal in LevelDB, format "
#define FORMAT_TEXT_BYTES 64
#define NAMES_ROOM_BYTES 128 /* For what LevelDB adds to the path. */

int fail(brant_error *error, int rc, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(error->text, sizeof(error->text), format, arguments);
	va_end(arguments);
	return rc;
}

int fail_on_file(const struct store *store, const char *verb, const char *name, brant_error *error)
{
	return fail(error, -errno, "cannot %s %s%s%s: %m", verb, store->path, *name ? "/" : "",
		    name);
}

static int open_folder(int parent, const char *name)
{
	return openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

int folder_sync(int parent, const char *name)
{
	int folder = open_folder(parent, name), rc;

	if (folder < 0)
		return -1;
	rc = fsync(folder);
	close(folder);
	return rc;
}

int folder_make(int parent, const char *name)
{
	return mkdirat(parent, name, FOLDER_MODE) < 0 && errno != EEXIST ? -1 : 0;
}

static int write_whole(int file, brant_bytes bytes)
{
	for (size_t done = 0; done < bytes.size;) {
		ssize_t count = TEMP_FAILURE_RETRY(
			write(file, (const char *)bytes.data + done, bytes.size - done));

		if (count < 0)
			return -1;
		done += count;
	}
	return fdatasync(file);
}

int folder_put(int parent, const char *draft, const char *name, brant_bytes bytes)
{
	int file = openat(parent, draft, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, FILE_MODE);
	int rc, cause;

	if (file < 0)
		return -1;
	rc = write_whole(file, bytes) ?: renameat(parent, draft, parent, name);
	cause = errno;
	close(file);
	if (rc < 0)
		unlinkat(parent, draft, 0);
	errno = cause;
	return rc;
}

int folder_walk(int parent, const char *name, int (*visit)(int folder, const char *name))
{
	int folder = open_folder(parent, name), sum = 0;
	struct dirent **entries;
	int count = folder < 0 ? -1 : scandirat(folder, ".", &entries, NULL, NULL);

	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			sum += visit(folder, entries[i]->d_name);
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	if (folder >= 0)
		close(folder);
	return count < 0 ? -1 : sum;
}

/* Each new folder is made durable in its parent. */
static int make_path(const char *path)
{
	char part[PATH_MAX];

	for (size_t end = 1; end <= strlen(path); end++) {
		if (path[end] && path[end] != '/')
			continue;
		snprintf(part, sizeof(part), "%.*s", (int)end, path);
		if (access(part, F_OK) == 0)
			continue;
		snprintf(part + end, sizeof(part) - end, "/..");
		part[end] = '\0';
		if (folder_make(AT_FDCWD, part) < 0)
			return -1;
		part[end] = '/';
		if (folder_sync(AT_FDCWD, part) < 0)
			return -1;
	}
	return 0;
}

static int is_foreign(int folder, const char *name)
{
	(void)folder;
	return strcmp(name, "lost+found") != 0 && strcmp(name, FORMAT_DRAFT) != 0;
}

static int refuse_foreign(const struct store *store, brant_error *error)
{
	return fail(error, -ENOTEMPTY,
		    "%s holds something other than a journal, or its file '" FORMAT_FILE
		    "' is damaged; choose a new or an empty folder",
		    store->path);
}

static int write_format(const struct store *store, brant_error *error)
{
	char text[FORMAT_TEXT_BYTES];
	int foreign = folder_walk(store->folder, ".", is_foreign);

	if (foreign)
		return foreign < 0 ? fail_on_file(store, "read", "", error)
				   : refuse_foreign(store, error);
	if (folder_put(store->folder, FORMAT_DRAFT, FORMAT_FILE,
		       (brant_bytes){ text, sprintf(text, FORMAT_WORDS "%d\n", FORMAT) }) < 0 ||
	    fsync(store->folder) < 0)
		return fail_on_file(store, "write", FORMAT_FILE, error);
	return 0;
}

static int check_format(const struct store *store, brant_error *error)
{
	int file = openat(store->folder, FORMAT_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char text[FORMAT_TEXT_BYTES] = "";
	unsigned long format = 0;

	if (file < 0)
		return errno == ENOENT ? write_format(store, error)
				       : fail_on_file(store, "read", FORMAT_FILE, error);
	if (read(file, text, sizeof(text) - 1) > 0 &&
	    strncmp(text, FORMAT_WORDS, strlen(FORMAT_WORDS)) == 0)
		format = strtoul(text + strlen(FORMAT_WORDS), NULL, 10);
	close(file);
	if (format > FORMAT)
		return fail(error, -EPROTONOSUPPORT,
			    "the journal in %s has format %lu, and this Brant knows only up to %d; "
			    "use a newer Brant",
			    store->path, format, FORMAT);
	return format ? 0 : refuse_foreign(store, error);
}

int folder_open(struct store *store, const char *path, brant_error *error)
{
	if (!*path)
		return fail(error, -EINVAL, "the journal needs a folder; write leveldb:DIR");
	if (strlen(path) > PATH_MAX - NAMES_ROOM_BYTES)
		return fail(error, -ENAMETOOLONG, "the path of the journal's folder is too long");
	if (make_path(path) < 0 || !realpath(path, store->path))
		return fail(error, -errno, "cannot make the journal's folder %s: %m", path);
	store->folder = open_folder(AT_FDCWD, store->path);
	if (store->folder < 0)
		return fail_on_file(store, "open the journal's folder", "", error);
	/* LevelDB's own lock is let go whenever the database is opened again. */
	if (flock(store->folder, LOCK_EX | LOCK_NB) == 0)
		return check_format(store, error);
	if (errno != EWOULDBLOCK)
		return fail_on_file(store, "lock", "", error);
	return fail(error, -EBUSY,
		    "the journal in %s is in use; stop the node that has it, or give this one a "
		    "folder of its own",
		    store->path);
}
