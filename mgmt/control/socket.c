#include "mgmt/control/socket.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/socket.h>
#include <unistd.h>

#include "dataplane/error.h"

#define SOCKET_MODE 0600
#define LOCK_TRIES 100
#define LOCK_PAUSE_US 5000

const char *control_default_path(char path[PATH_MAX])
{
	const char *folder = getenv("XDG_RUNTIME_DIR");
	struct stat status;

	/* su and sudo can leave another user's folder in the environment. */
	if (folder && stat(folder, &status) == 0 && status.st_uid == geteuid())
		snprintf(path, PATH_MAX, "%s/brant.sock", folder);
	else
		snprintf(path, PATH_MAX, "/tmp/brant-%u.sock", geteuid());
	return path;
}

const char *control_find_path(char path[PATH_MAX])
{
	struct stat status;

	if (stat(control_default_path(path), &status) == 0 && status.st_uid == geteuid())
		return path;
	/* Other users cannot see into the folder, and are better told so than that nothing runs. */
	return access(CONTROL_SERVICE_FOLDER, F_OK) == 0 ? CONTROL_SERVICE_PATH : path;
}

static int open_socket(const char *path, struct sockaddr_un *address)
{
	int fd;

	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	if (strlen(path) >= sizeof(address->sun_path))
		return -ENAMETOOLONG;
	memcpy(address->sun_path, path, strlen(path));
	fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	return fd < 0 ? -errno : fd;
}

static int close_with_errno(int fd)
{
	int rc = -errno;

	close(fd);
	return rc;
}

int control_connect(const char *path)
{
	struct sockaddr_un address;
	int fd = open_socket(path, &address);

	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) < 0)
		return close_with_errno(fd);
	return fd;
}

uid_t control_peer_user(int fd)
{
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 ? peer.uid : (uid_t)-1;
}

/*
 * Keeps two daemons that start together from both taking one path. Anyone may hold the lock of a
 * shared folder, so the wait is short. @return What to close to unlock, or -1.
 */
static int lock_folder_of(const char *path)
{
	char copy[PATH_MAX];
	int fd;

	snprintf(copy, sizeof(copy), "%s", path);
	fd = open(dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	for (int i = 0; fd >= 0 && i < LOCK_TRIES && flock(fd, LOCK_EX | LOCK_NB) < 0; i++)
		usleep(LOCK_PAUSE_US);
	return fd;
}

static int remove_if_stale(const char *path)
{
	struct stat status;
	int fd;

	if (lstat(path, &status) < 0)
		return 0;
	if (!S_ISSOCK(status.st_mode))
		return -ENOTSOCK;
	fd = control_connect(path);
	if (fd == -ECONNREFUSED)
		return unlink(path) < 0 ? -errno : 0;
	if (fd >= 0)
		close(fd);
	return fd >= 0 || fd == -EAGAIN ? -EADDRINUSE : fd;
}

static int listen_at(const char *path, struct stat *file)
{
	struct sockaddr_un address;
	int rc = remove_if_stale(path);
	int fd = rc < 0 ? rc : open_socket(path, &address);

	if (fd < 0)
		return fd;
	/* The file takes the socket's mode, so it is never open to others, whatever the umask. */
	if (fchmod(fd, SOCKET_MODE) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || lstat(path, file) < 0 ||
	    listen(fd, SOMAXCONN) < 0)
		return close_with_errno(fd);
	return fd;
}

static const char *explain(int rc)
{
	switch (rc) {
	case -EADDRINUSE:
		return "it is in use by a running daemon; stop that one or";
	case -ENOTSOCK:
		return "a file that is not a socket is there; remove it or";
	case -ENAMETOOLONG:
		return "a socket's path has at most 107 bytes;";
	case -ENOENT:
		return "its folder does not exist; make that or";
	default:
		return NULL;
	}
}

int listener_open(struct listener *listener, const char *path, brant_error *error)
{
	int lock = lock_folder_of(path);
	int fd = listen_at(path, &listener->file);

	if (lock >= 0)
		close(lock);
	if (fd == -EMFILE)
		return error_set(
			error, fd,
			"cannot open the control socket: too many open files; raise ulimit -n");
	if (fd < 0)
		return error_set(
			error, fd,
			"cannot open the control socket %.500s: %s%s choose another path with "
			"--control",
			path, explain(fd) ? explain(fd) : strerror(-fd), explain(fd) ? "" : ";");
	listener->fd = fd;
	listener->path = realpath(path, NULL); /* The program may change its folder. */
	return 0;
}

void listener_close(struct listener *listener)
{
	struct stat status;

	if (listener->path && lstat(listener->path, &status) == 0 &&
	    status.st_ino == listener->file.st_ino && status.st_dev == listener->file.st_dev)
		unlink(listener->path);
	close(listener->fd);
	free(listener->path);
}
