#include "mgmt/store/member_store.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "mgmt/store/member_file.h"

#define LIST_NAME "members"
#define DRAFT_NAME "members.new"
#define LOCK_NAME "members.lock"
#define FILE_MODE 0640
/* With no list a node may found a second cluster. */
#define HOW_TO_FORGET "remove the file and start the node while its cluster can be reached"

struct member_store {
	int folder_fd;
	int lock_fd;
	struct member_file_owner owner;
	uint8_t bytes[MEMBER_FILE_MAX_BYTES + 1];
	char folder[];
};

static const char *remedy(int code)
{
	switch (code) {
	case ENOSPC:
	case EDQUOT:
		return "free some space there";
	case EACCES:
	case EPERM:
		return "let the node's user read and write the folder and its files";
	case EROFS:
		return "mount it for writing, or set data_dir to another folder";
	case ENOENT:
	case ENOTDIR:
		return "create or mount the folder, or correct data_dir";
	case ELOOP:
	case EISDIR:
		return "'" LIST_NAME "' and '" DRAFT_NAME "' there must be plain files";
	default:
		return "check the disk and the process's limits";
	}
}

static int fail(const struct member_store *store, int rc, const char *action, brant_error *error)
{
	return error_set(error, rc, "cannot %s the data directory %s: %s; %s", action,
			 store->folder, strerror(-rc), remedy(-rc));
}

/* The lock is on a file, since NFS grants one only to a writer. */
static int lock_folder(struct member_store *store, brant_error *error)
{
	store->folder_fd = open(store->folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (store->folder_fd < 0)
		return fail(store, -errno, "open", error);
	store->lock_fd =
		openat(store->folder_fd, LOCK_NAME, O_RDWR | O_CREAT | O_CLOEXEC, FILE_MODE);
	if (store->lock_fd < 0)
		return fail(store, -errno, "write to", error);
	if (flock(store->lock_fd, LOCK_EX | LOCK_NB) == 0)
		return 0;
	if (errno != EWOULDBLOCK)
		return fail(store, -errno, "lock", error);
	return error_set(error, -EBUSY,
			 "another node is using the data directory %s; stop it, or give each "
			 "node its own data_dir",
			 store->folder);
}

/** @return The size read, or a negative errno. */
static ssize_t read_list(struct member_store *store)
{
	/* A link to nowhere must not pass for a missing file, nor a pipe hold up the start. */
	int fd =
		openat(store->folder_fd, LIST_NAME, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	ssize_t size = 0, done;

	if (fd < 0)
		return -errno;
	while ((done = TEMP_FAILURE_RETRY(
			read(fd, store->bytes + size, sizeof(store->bytes) - size))) > 0)
		size += done;
	if (done < 0)
		size = -errno;
	close(fd);
	return size;
}

static int check_owner(const struct member_store *store, const struct member_file_owner *owner,
		       struct recollection *recollection, brant_error *error)
{
	if (strcmp(owner->cluster, store->owner.cluster) != 0)
		return error_set(error, -EEXIST,
				 "%s/" LIST_NAME " belongs to the cluster '%s', not '%s'; correct "
				 "cluster or data_dir, or remove the file to leave that cluster",
				 store->folder, owner->cluster, store->owner.cluster);
	if (owner->address != store->owner.address && recollection->rank.epoch)
		recollection->former = owner->address;
	return 0;
}

static int load(struct member_store *store, struct recollection *recollection, brant_error *error)
{
	struct member_file_owner owner;
	ssize_t size = read_list(store);
	int rc;

	if (size == -ENOENT) {
		memset(recollection, 0, sizeof(*recollection));
		return 0;
	}
	if (size < 0)
		return fail(store, size, "read the member list in", error);
	rc = member_file_read(store->bytes, size, &owner, recollection);
	if (rc == -EPROTONOSUPPORT)
		return error_set(error, rc,
				 "%s/" LIST_NAME " is in the format of a newer Brant; run that "
				 "version, or " HOW_TO_FORGET,
				 store->folder);
	if (rc < 0)
		return error_set(error, rc, "%s/" LIST_NAME " is damaged; " HOW_TO_FORGET,
				 store->folder);
	return check_owner(store, &owner, recollection, error);
}

static int write_durably(int fd, const uint8_t *bytes, size_t size)
{
	while (size) {
		ssize_t done = TEMP_FAILURE_RETRY(write(fd, bytes, size));

		if (done < 0)
			return -errno;
		bytes += done;
		size -= done;
	}
	return fsync(fd) < 0 ? -errno : 0;
}

static int write_draft(struct member_store *store, const struct recollection *recollection)
{
	size_t size = member_file_write(&store->owner, recollection, store->bytes);
	int fd, rc;

	unlinkat(store->folder_fd, DRAFT_NAME, 0); /* A crash may have left one. */
	fd = openat(store->folder_fd, DRAFT_NAME, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC,
		    FILE_MODE);
	if (fd < 0)
		return -errno;
	rc = write_durably(fd, store->bytes, size);
	if (close(fd) < 0 && rc == 0)
		rc = -errno;
	return rc;
}

/*
 * A folder that takes no list is better found at the start than in the middle of a vote. Syncing it
 * also makes what was loaded durable, should the last process have died just after its rename.
 */
static int rehearse(struct member_store *store, const struct recollection *recollection,
		    brant_error *error)
{
	int rc = write_draft(store, recollection);

	unlinkat(store->folder_fd, DRAFT_NAME, 0);
	if (rc == 0 && fsync(store->folder_fd) < 0)
		rc = -errno;
	return rc < 0 ? fail(store, rc, "write to", error) : 0;
}

int member_store_open(const char *folder, const char *cluster, uint64_t address,
		      struct recollection *recollection, struct member_store **store,
		      brant_error *error)
{
	size_t folder_bytes = strlen(folder) + 1;
	struct member_store *opened;
	int rc;

	if (strlen(cluster) > REMOTING_NAME_MAX)
		return error_set(error, -EINVAL, "the cluster's name is over %d bytes; shorten it",
				 REMOTING_NAME_MAX);
	opened = calloc(1, sizeof(*opened) + folder_bytes);
	if (!opened)
		return error_set(error, -ENOMEM, "no memory for the member list");
	opened->lock_fd = -1;
	opened->owner.address = address;
	snprintf(opened->owner.cluster, sizeof(opened->owner.cluster), "%s", cluster);
	memcpy(opened->folder, folder, folder_bytes);
	rc = lock_folder(opened, error);
	if (rc == 0)
		rc = load(opened, recollection, error);
	if (rc == 0)
		rc = rehearse(opened, recollection, error);
	if (rc < 0) {
		member_store_close(opened);
		return rc;
	}
	*store = opened;
	return 0;
}

void member_store_close(struct member_store *store)
{
	if (!store)
		return;
	if (store->lock_fd >= 0)
		close(store->lock_fd);
	if (store->folder_fd >= 0)
		close(store->folder_fd);
	free(store);
}

int member_store_save(struct member_store *store, const struct recollection *recollection,
		      brant_error *error)
{
	int folder_fd = store->folder_fd;
	int rc = write_draft(store, recollection);

	if (rc == 0 &&
	    (renameat(folder_fd, DRAFT_NAME, folder_fd, LIST_NAME) < 0 || fsync(folder_fd) < 0))
		rc = -errno;
	if (rc == 0)
		return 0;
	unlinkat(folder_fd, DRAFT_NAME, 0);
	return fail(store, rc, "store the member list in", error);
}
