#include "dataplane/link/telemetry_folder.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "dataplane/error.h"

/* The number tells apart the processes that have one prefix. */
#define LONGEST_SOCKET_NAME "/dpdk_telemetry.v2:99"
#define FOLDER_MAX_BYTES (sizeof(((struct sockaddr_un *)0)->sun_path) - sizeof(LONGEST_SOCKET_NAME))

static char folder[FOLDER_MAX_BYTES + 1];
/* Until the socket is there, this keeps a process with the same prefix from removing the folder. */
static char placeholder[PATH_MAX];

/* As the EAL chooses it. */
static const char *runtime_root(void)
{
	return getenv("RUNTIME_DIRECTORY")
		       ?: getuid() == 0 ? "/var/run"
					: getenv("XDG_RUNTIME_DIR") ?: "/tmp";
}

static int make_own(const char *path, mode_t forbidden, brant_error *error)
{
	struct stat status;

	if ((mkdir(path, S_IRWXU) < 0 && errno != EEXIST) || lstat(path, &status) < 0)
		return error_set(error, -EIO, "cannot make %s: %s", path, strerror(errno));
	if (!S_ISDIR(status.st_mode) || status.st_uid != geteuid() || status.st_mode & forbidden)
		return error_set(error, -EPERM, "%s is not a folder of this user's alone", path);
	return 0;
}

/* It runs after DPDK's own handler, which unlinks the socket. */
static void remove_folder(void)
{
	if (rmdir(folder) == 0)
		rmdir(dirname(folder));
}

int telemetry_folder_make(const char *prefix, brant_error *error)
{
	char parent[sizeof(folder)];
	int rc;

	if (snprintf(folder, sizeof(folder), "%s/dpdk/%s", runtime_root(), prefix) >=
	    (int)sizeof(folder))
		return error_set(error, -ENAMETOOLONG, "%.200s/dpdk/%s is too long for a socket",
				 runtime_root(), prefix);
	memcpy(parent, folder, sizeof(parent));
	rc = make_own(dirname(parent), S_IWGRP | S_IWOTH, error)
		     ?: make_own(folder, S_IRWXG | S_IRWXO, error);
	if (rc < 0)
		return rc;
	atexit(remove_folder);
	snprintf(placeholder, sizeof(placeholder), "%s/starting-XXXXXX", folder);
	if (!mkdtemp(placeholder))
		return error_set(error, -EIO, "cannot write in %s: %s", folder, strerror(errno));
	return 0;
}

void telemetry_folder_settle(void)
{
	rmdir(placeholder);
}
