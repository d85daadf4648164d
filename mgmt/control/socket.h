/* The control socket's place in the file system, for both ends. */
#ifndef MGMT_CONTROL_SOCKET_H
#define MGMT_CONTROL_SOCKET_H

#include <limits.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <brant/base.h>

/* Only root can make this folder, so whoever listens in it is trusted. */
#define CONTROL_SERVICE_FOLDER "/run/brant"
#define CONTROL_SERVICE_PATH CONTROL_SERVICE_FOLDER "/brant.sock"

/** The calling user's default, which brantd and brantctl agree on. @return @p path. */
const char *control_default_path(char path[PATH_MAX]);

/** Where a client looks: the default, or the running service's if the user has no socket there. */
const char *control_find_path(char path[PATH_MAX]);

/**
 * Connect without blocking.
 * @return A non-blocking socket; -ENOENT or -ECONNREFUSED if nobody listens; -EAGAIN if the
 *         daemon has too many waiting; -ENAMETOOLONG; or another negative errno.
 */
int control_connect(const char *path);

/** The user at the other end of @p fd, or (uid_t)-1. */
uid_t control_peer_user(int fd);

struct listener {
	int fd;
	char *path;
	struct stat file; /* Tells our socket from a successor's. */
};

/** Listen at @p path, taking over a socket that nobody listens on but never a live one. */
int listener_open(struct listener *listener, const char *path, brant_error *error);
/** Close the socket and remove its file. */
void listener_close(struct listener *listener);

#endif
