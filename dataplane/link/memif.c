#include "dataplane/link/memif.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_ethdev.h>

#include "dataplane/error.h"
#include "dataplane/link/memif_options.h"

#define MESSAGE_BYTES 128
#define HANDSHAKE_TIMEOUT_NS BRANT_SECONDS(2)
#define RETRY_AFTER_FAILURE_NS BRANT_MS(250)
/* A little over the peer's upkeep period, so that both ends meet and finish in one call. */
#define PEER_WAIT_MS 60
#define DRIVER_WAIT_MS 5000

struct memif {
	struct memif_options options;
	struct log *log;
	uint16_t port_id;
	char device[512];
	char folder[UNIX_NAME_MAX_BYTES - 8]; /* Holds the private socket while it has a name. */
	char private_path[UNIX_NAME_MAX_BYTES + 1]; /* The way to that socket. */
	int private_file;                           /* Keeps it reachable once it has no name. */
	int listener; /* A server's peer calls here, or a client's driver. */

	/* The connection. In the handshake its ends speak in turns, and the server first. */
	int peer;
	int driver;
	bool peer_has_turn;
	uint64_t due_ns; /* When to give up the handshake or, without one, to try again. */
	bool failure_logged;
};

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

static bool is_readable(int fd, int wait_ms)
{
	return poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, wait_ms) > 0;
}

/* @return A socket that listens on @p name or is connected to it, or a negative errno. */
static int open_socket(const char *name, bool abstract, bool listens)
{
	int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct unix_address address = unix_address_of(name, abstract);
	int rc;

	if (fd < 0)
		return -errno;
	if (listens ? bind(fd, &address.any, address.size) == 0 && listen(fd, 1) == 0
		    : connect(fd, &address.any, address.size) == 0)
		return fd;
	rc = -errno;
	close(fd);
	return rc;
}

/* A server that was killed leaves its socket file, which nobody answers. */
static void remove_stale_socket(const char *path)
{
	struct stat status;
	int fd;

	if (lstat(path, &status) < 0 || !S_ISSOCK(status.st_mode))
		return;
	fd = open_socket(path, false, false);
	if (fd == -ECONNREFUSED)
		unlink(path);
	close_fd(&fd);
}

static int listen_for_peer(struct memif *memif, brant_error *error)
{
	const struct memif_options *options = &memif->options;
	int rc;

	if (!options->is_abstract)
		remove_stale_socket(options->socket);
	rc = memif->listener = open_socket(options->socket, options->is_abstract, true);
	if (rc < 0)
		return error_set(error, rc, "cannot serve the memif socket %s: %s; %s",
				 options->socket, strerror(-rc),
				 rc == -EADDRINUSE
					 ? "give one end role=client, or choose another socket"
					 : "choose another socket");
	return 0;
}

static void remove_private_folder(struct memif *memif)
{
	if (memif->folder[0]) {
		unlink(memif->private_path);
		rmdir(memif->folder);
	}
	memif->folder[0] = '\0';
}

static int make_private_folder(struct memif *memif, brant_error *error)
{
	const char *parent = secure_getenv("RUNTIME_DIRECTORY");
	char folder[sizeof(memif->folder)];
	size_t size;

	if (!parent || !*parent)
		parent = P_tmpdir;
	size = snprintf(folder, sizeof(folder), "%.*s/brant-XXXXXX", (int)strcspn(parent, ":"),
			parent);
	errno = ENAMETOOLONG;
	if (size >= sizeof(folder) || !mkdtemp(folder))
		return error_set(error, -EIO,
				 "a memif port cannot make a folder in %.200s: %s; "
				 "set RUNTIME_DIRECTORY to a short path that can be written",
				 parent, strerror(errno));
	memcpy(memif->folder, folder, sizeof(folder));
	snprintf(memif->private_path, sizeof(memif->private_path), "%s/memif", folder);
	return 0;
}

/* Take the private socket's name away: no other process can reach it, and no kill can leave it. */
static int hide_private_socket(struct memif *memif, brant_error *error)
{
	memif->private_file = open(memif->private_path, O_PATH | O_CLOEXEC);
	if (memif->private_file < 0)
		return error_set(error, -EIO, "cannot open the memif driver's socket %s: %s",
				 memif->private_path, strerror(errno));
	remove_private_folder(memif);
	snprintf(memif->private_path, sizeof(memif->private_path), "/proc/self/fd/%d",
		 memif->private_file);
	return 0;
}

static int listen_for_driver(struct memif *memif, brant_error *error)
{
	int rc = memif->listener = open_socket(memif->private_path, false, true);

	if (rc < 0)
		return error_set(error, rc, "cannot make a socket for the memif driver at %s: %s",
				 memif->private_path, strerror(-rc));
	return hide_private_socket(memif, error);
}

bool memif_is_named_by(const char *device)
{
	return strncmp(device, "net_memif", strlen("net_memif")) == 0;
}

int memif_open(const char *device, size_t frame_max_bytes, struct log *log, struct memif **opened,
	       brant_error *error)
{
	struct memif *memif = malloc(sizeof(*memif));
	int rc;

	if (!memif)
		return error_set(error, -ENOMEM, "no memory for a memif port");
	*memif = (struct memif){
		.log = log,
		.private_file = -1,
		.listener = -1,
		.peer = -1,
		.driver = -1,
	};
	rc = memif_options_parse(device, frame_max_bytes, &memif->options, error);
	if (rc == 0)
		rc = make_private_folder(memif, error);
	if (rc == 0)
		rc = memif->options.is_server ? listen_for_peer(memif, error)
					      : listen_for_driver(memif, error);
	if (rc < 0) {
		memif_close(memif);
		return rc;
	}
	/* The listener's number makes the name unique, so two nodes may both say net_memif0. */
	snprintf(memif->device, sizeof(memif->device),
		 "net_memif_%d,socket-abstract=no,socket=%s,%s", memif->listener,
		 memif->private_path, memif->options.for_driver);
	*opened = memif;
	return 0;
}

void memif_close(struct memif *memif)
{
	if (!memif)
		return;
	if (memif->listener >= 0 && memif->options.is_server && !memif->options.is_abstract)
		unlink(memif->options.socket);
	remove_private_folder(memif);
	close_fd(&memif->listener);
	close_fd(&memif->private_file);
	free(memif);
}

const char *memif_device(const struct memif *memif)
{
	return memif->device;
}

unsigned memif_ring_slots(const struct memif *memif)
{
	return memif->options.ring_slots;
}

int memif_attached(struct memif *memif, uint16_t port_id, brant_error *error)
{
	memif->port_id = port_id;
	return memif->options.is_server ? hide_private_socket(memif, error) : 0;
}

/* Move one message, and the descriptor that it may carry, from @p from to @p to. */
static bool pass_message(int from, int to)
{
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))] = "";
	char bytes[MESSAGE_BYTES];
	struct msghdr message = {
		.msg_iov = &(struct iovec){ bytes, sizeof(bytes) },
		.msg_iovlen = 1,
		.msg_control = control,
		.msg_controllen = CMSG_LEN(sizeof(int)),
	};
	ssize_t size = recvmsg(from, &message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	const struct cmsghdr *rights = size >= 0 ? CMSG_FIRSTHDR(&message) : NULL;
	int carried = -1;
	bool passed;

	if (rights && rights->cmsg_type == SCM_RIGHTS)
		memcpy(&carried, CMSG_DATA(rights), sizeof(carried));
	passed =
		size == MESSAGE_BYTES && sendmsg(to, &message, MSG_DONTWAIT | MSG_NOSIGNAL) == size;
	close_fd(&carried);
	return passed;
}

static bool driver_is_up(const struct memif *memif)
{
	struct rte_eth_link state;

	return rte_eth_link_get_nowait(memif->port_id, &state) == 0 && state.link_status;
}

enum handshake {
	HANDSHAKE_PENDING,
	HANDSHAKE_DONE,
	HANDSHAKE_FAILED,
};

/* A client's driver does not answer the last message; its link comes up instead. */
static enum handshake await_driver(const struct memif *memif)
{
	for (unsigned waited_ms = 0; waited_ms < DRIVER_WAIT_MS; waited_ms++) {
		if (is_readable(memif->driver, 1))
			return HANDSHAKE_PENDING;
		if (!memif->options.is_server && driver_is_up(memif))
			return HANDSHAKE_DONE;
	}
	return HANDSHAKE_FAILED;
}

/* Pass messages for as long as they come. The driver never holds one that it has not answered. */
static enum handshake shake_hands(struct memif *memif, int peer_wait_ms)
{
	for (;;) {
		if (memif->peer_has_turn) {
			if (!is_readable(memif->peer, peer_wait_ms))
				return HANDSHAKE_PENDING;
			if (!pass_message(memif->peer, memif->driver))
				return HANDSHAKE_FAILED;
		} else {
			enum handshake state = await_driver(memif);

			if (state != HANDSHAKE_PENDING)
				return state;
			if (!pass_message(memif->driver, memif->peer))
				return HANDSHAKE_FAILED;
			if (memif->options.is_server && driver_is_up(memif))
				return HANDSHAKE_DONE;
		}
		memif->peer_has_turn = !memif->peer_has_turn;
		peer_wait_ms = PEER_WAIT_MS;
	}
}

static int answer_call(const struct memif *memif)
{
	return accept4(memif->listener, NULL, NULL, SOCK_CLOEXEC);
}

/* @return Whether there is now a peer, and a driver to talk to it. */
static bool find_peer(struct memif *memif)
{
	const struct memif_options *options = &memif->options;

	memif->peer = options->is_server
			      ? answer_call(memif)
			      : open_socket(options->socket, options->is_abstract, false);
	if (memif->peer < 0)
		return false;
	if (rte_eth_dev_start(memif->port_id) == 0)
		memif->driver = options->is_server ? open_socket(memif->private_path, false, false)
						   : answer_call(memif);
	memif->peer_has_turn = !options->is_server;
	if (memif->driver < 0)
		memif_hang_up(memif);
	return memif->driver >= 0;
}

bool memif_connect(struct memif *memif, uint64_t now_ns)
{
	bool is_new = memif->peer < 0;
	enum handshake state;

	if (is_new) {
		if (now_ns < memif->due_ns || !find_peer(memif))
			return false;
		memif->due_ns = now_ns + HANDSHAKE_TIMEOUT_NS;
	}
	state = shake_hands(memif, is_new ? PEER_WAIT_MS : 0);
	if (state == HANDSHAKE_DONE) {
		memif->due_ns = 0;
		memif->failure_logged = false;
	} else if (state == HANDSHAKE_FAILED || now_ns >= memif->due_ns) {
		if (!memif->failure_logged)
			log_write(memif->log, BRANT_WARNING, "port",
				  "the memif handshake on %s failed, and will be tried again; both "
				  "ends need the same id and secret, and a server takes one client",
				  memif->options.socket);
		memif->failure_logged = true;
		memif->due_ns = now_ns + RETRY_AFTER_FAILURE_NS;
		memif_hang_up(memif);
	}
	return state == HANDSHAKE_DONE;
}

bool memif_peer_is_there(const struct memif *memif)
{
	/* After the handshake, all that a peer can say is goodbye. */
	return !is_readable(memif->peer, 0);
}

void memif_hang_up(struct memif *memif)
{
	char unread[MESSAGE_BYTES];

	if (memif->peer < 0)
		return;
	close_fd(&memif->peer);
	/* The driver closes its end last of all, so after that a stop cannot race with it. */
	if (memif->driver >= 0 && shutdown(memif->driver, SHUT_WR) == 0)
		for (unsigned waited_ms = 0; waited_ms < DRIVER_WAIT_MS; waited_ms++)
			if (is_readable(memif->driver, 1) &&
			    recv(memif->driver, unread, sizeof(unread), MSG_DONTWAIT) <= 0)
				break;
	close_fd(&memif->driver);
	rte_eth_dev_stop(memif->port_id);
}
