#include "dataplane/folder.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "dataplane/error.h"

int folder_sync_parent(const char *path)
{
	char parent[PATH_MAX];
	int fd, rc;

	snprintf(parent, sizeof(parent), "%s", path);
	fd = open(dirname(parent), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	rc = fsync(fd) < 0 ? -errno : 0;
	close(fd);
	return rc;
}

static int make_one(const char *path)
{
	if (mkdir(path, S_IRWXU) < 0)
		return errno == EEXIST ? 0 : -errno;
	return folder_sync_parent(path);
}

int folder_make(const char *path, brant_error *error)
{
	char part[PATH_MAX];
	int rc = strlen(path) < sizeof(part) ? 0 : -ENAMETOOLONG;

	for (const char *end = path; rc == 0 && *end;) {
		end = strchrnul(end + 1, '/');
		snprintf(part, sizeof(part), "%.*s", (int)(end - path), path);
		rc = make_one(part);
	}
	if (rc < 0)
		error_format(error, "cannot make the folder %.300s: %s", path, strerror(-rc));
	return rc;
}
