/*
 * Datagrams cross the kernel in trains: runs of one size to one address, of which the last may be
 * shorter. The kernel moves a train as one packet (GSO) and hands it over as one (GRO).
 */
#include "dataplane/link/udp.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/udp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/link/socket.h"

#define TRAIN_MAX_BYTES (UINT16_MAX - LINK_IP_UDP_HEADER_BYTES)
#define TRAIN_MAX_DATAGRAMS 64
#define INBOX_TRAINS 8
#define OUTBOX_TRAINS 32
/* Short trains share a system call up to this size. A long one goes while it is in the cache. */
#define OUTBOX_BATCH_BYTES KIB(32)
#define FREE_PORT_TRIES 64

struct train {
	struct iovec bytes;
	struct sockaddr_in peer;
	alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(int))];
	unsigned datagram_bytes;
};

struct inbox {
	unsigned count;
	unsigned next; /* The train being handed out, */
	size_t offset; /* and how far that has come. */
	uint64_t poll_due_ns;
	struct mmsghdr messages[INBOX_TRAINS];
	struct train trains[INBOX_TRAINS];
	alignas(CACHE_LINE_BYTES) uint8_t bytes[INBOX_TRAINS][KIB(64)];
};

struct outbox {
	unsigned count;
	unsigned seats;        /* How many more datagrams the last train takes, */
	struct net_address to; /* and where it goes. */
	size_t used_bytes;
	struct mmsghdr messages[OUTBOX_TRAINS];
	struct train trains[OUTBOX_TRAINS];
	alignas(CACHE_LINE_BYTES) uint8_t bytes[OUTBOX_BATCH_BYTES + TRAIN_MAX_BYTES];
};

struct udp_queue {
	struct link_queue base; /* Its `wake_fd` is the socket. */
	size_t datagram_max_bytes;
	struct inbox in;
	struct outbox out;
};

struct udp_link {
	struct link base;
	struct link_queue *queues[LINK_QUEUES_MAX];
};

static struct msghdr train_message(struct train *train)
{
	return (struct msghdr){
		.msg_name = &train->peer,
		.msg_namelen = sizeof(train->peer),
		.msg_iov = &train->bytes,
		.msg_iovlen = 1,
		.msg_control = train->control,
		.msg_controllen = sizeof(train->control),
	};
}

/* After a quiet poll one train is all that is likely, and looking for a second would delay it. */
static int receive_trains(int fd, struct inbox *in)
{
	ssize_t size;

	if (in->count)
		return recvmmsg(fd, in->messages, INBOX_TRAINS, 0, NULL);
	size = recvmsg(fd, &in->messages[0].msg_hdr, 0);
	in->messages[0].msg_len = size;
	return size >= 0;
}

static void inbox_fill(struct udp_queue *queue, uint64_t now_ns)
{
	struct inbox *in = &queue->in;
	int count;

	for (unsigned i = 0; i < in->count; i++)
		in->messages[i].msg_hdr.msg_controllen = sizeof(in->trains[i].control);
	count = receive_trains(queue->base.wake_fd, in);
	in->count = MAX(count, 0);
	in->next = 0;
	in->poll_due_ns = count > 0 ? 0 : now_ns + QUIET_POLL_NS;
	for (unsigned i = 0; i < in->count; i++) {
		const struct cmsghdr *control = CMSG_FIRSTHDR(&in->messages[i].msg_hdr);
		unsigned *size = &in->trains[i].datagram_bytes;

		*size = in->messages[i].msg_len;
		if (control && control->cmsg_level == SOL_UDP && control->cmsg_type == UDP_GRO)
			memcpy(size, CMSG_DATA(control), sizeof(*size));
	}
}

static unsigned udp_receive(struct link_queue *base, struct datagram *datagrams, unsigned max,
			    uint64_t now_ns, bool idle)
{
	struct udp_queue *queue = CONTAINER_OF(base, struct udp_queue, base);
	struct inbox *in = &queue->in;
	unsigned count = 0;

	if (in->next == in->count) {
		if (!idle && now_ns < in->poll_due_ns)
			return 0;
		inbox_fill(queue, now_ns);
	}
	while (count < max && in->next < in->count) {
		const struct train *train = &in->trains[in->next];
		size_t left = in->messages[in->next].msg_len - in->offset;
		size_t size = MIN(left, train->datagram_bytes);

		if (LIKELY(size <= queue->datagram_max_bytes))
			datagrams[count++] = (struct datagram){
				.data = in->bytes[in->next] + in->offset,
				.size = size,
				.from = from_socket_address(&train->peer),
			};
		else
			link_count(base, LINK_OVERSIZED, 1);
		in->offset += size;
		if (size == left) {
			in->next++;
			in->offset = 0;
		}
	}
	link_count(base, LINK_RECEIVED, count);
	if (count && tap_is_on(&base->tap))
		tap_received(&base->tap, datagrams, count);
	return count;
}

static unsigned train_length(const struct train *train)
{
	return howmany(train->bytes.iov_len, train->datagram_bytes);
}

static struct msghdr outgoing_message(struct train *train)
{
	struct msghdr message = train_message(train);
	struct cmsghdr *control = (struct cmsghdr *)train->control;
	uint16_t size = train->datagram_bytes;

	control->cmsg_level = SOL_UDP;
	control->cmsg_type = UDP_SEGMENT;
	control->cmsg_len = CMSG_LEN(sizeof(size));
	memcpy(CMSG_DATA(control), &size, sizeof(size));
	if (train->bytes.iov_len == size)
		message.msg_controllen = 0;
	return message;
}

/* The kernel refuses a train on a route with a smaller MTU, or with no checksum offload. */
static void send_singly(struct udp_queue *queue, const struct train *train)
{
	for (size_t at = 0; at < train->bytes.iov_len; at += train->datagram_bytes) {
		ssize_t sent = sendto(queue->base.wake_fd, (char *)train->bytes.iov_base + at,
				      MIN(train->datagram_bytes, train->bytes.iov_len - at), 0,
				      (const struct sockaddr *)&train->peer, sizeof(train->peer));

		link_count(&queue->base, sent < 0 ? LINK_SEND_FAILED : LINK_SENT, 1);
	}
}

static __attribute__((noinline)) void tap_outbox(struct tap *tap, const struct outbox *out)
{
	tap_begin(tap);
	for (const struct train *train = out->trains; train < out->trains + out->count; train++) {
		struct net_address to = from_socket_address(&train->peer);

		for (size_t at = 0; at < train->bytes.iov_len; at += train->datagram_bytes)
			tap_add_sent(tap, &to, (char *)train->bytes.iov_base + at,
				     MIN(train->datagram_bytes, train->bytes.iov_len - at));
	}
	tap_end(tap);
}

static void udp_flush(struct link_queue *base)
{
	struct udp_queue *queue = CONTAINER_OF(base, struct udp_queue, base);
	struct outbox *out = &queue->out;
	unsigned done = 0;

	if (tap_is_on(&base->tap))
		tap_outbox(&base->tap, out);
	/* A lone datagram takes the shortest system call. */
	if (out->count == 1 && train_length(&out->trains[0]) == 1)
		send_singly(queue, &out->trains[done++]);
	for (unsigned i = done; i < out->count; i++)
		out->messages[i].msg_hdr = outgoing_message(&out->trains[i]);
	while (done < out->count) {
		int sent = sendmmsg(base->wake_fd, out->messages + done, out->count - done, 0);

		if (sent > 0)
			while (sent--)
				link_count(base, LINK_SENT, train_length(&out->trains[done++]));
		else if (errno == EIO || errno == EINVAL || errno == EMSGSIZE)
			send_singly(queue, &out->trains[done++]);
		else
			link_count(base, LINK_SEND_FAILED, train_length(&out->trains[done++]));
	}
	out->count = 0;
	out->seats = 0;
	out->used_bytes = 0;
}

static void start_train(struct udp_queue *queue, struct net_address to, size_t size)
{
	struct outbox *out = &queue->out;
	struct train *train;

	if (out->count == OUTBOX_TRAINS || out->used_bytes > OUTBOX_BATCH_BYTES)
		udp_flush(&queue->base);
	train = &out->trains[out->count++];
	train->bytes = (struct iovec){ .iov_base = out->bytes + out->used_bytes };
	train->peer = to_socket_address(to);
	train->datagram_bytes = size;
	out->to = to;
	out->seats = MIN(TRAIN_MAX_DATAGRAMS, TRAIN_MAX_BYTES / size);
}

static uint8_t *udp_reserve(struct link_queue *base, struct net_address to, size_t size)
{
	struct udp_queue *queue = CONTAINER_OF(base, struct udp_queue, base);
	struct outbox *out = &queue->out;
	struct train *train;

	if (!link_accepts_size(base, size, queue->datagram_max_bytes))
		return NULL;
	if (!out->seats || to.ip != out->to.ip || to.port != out->to.port ||
	    size > out->trains[out->count - 1].datagram_bytes)
		start_train(queue, to, size);
	train = &out->trains[out->count - 1];
	train->bytes.iov_len += size;
	out->seats = size == train->datagram_bytes ? out->seats - 1 : 0;
	out->used_bytes += size;
	return out->bytes + out->used_bytes - size;
}

/* Bind a socket, and write the port that it got to @p address. @return It, or a negative errno. */
static int open_socket(struct net_address *address)
{
	int fd = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_in bound = to_socket_address(*address);
	int buffer_bytes = UDP_SOCKET_BUFFER_BYTES, on = 1;
	socklen_t size = sizeof(bound);

	if (fd < 0)
		return -errno;
	if (setsockopt(fd, SOL_SOCKET, SO_RCVBUF, &buffer_bytes, sizeof(buffer_bytes)) < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &buffer_bytes, sizeof(buffer_bytes)) < 0 ||
	    setsockopt(fd, SOL_UDP, UDP_GRO, &on, sizeof(on)) < 0 ||
	    bind(fd, (struct sockaddr *)&bound, size) < 0 ||
	    getsockname(fd, (struct sockaddr *)&bound, &size) < 0) {
		int rc = -errno;

		close(fd);
		return rc;
	}
	address->port = ntohs(bound.sin_port);
	return fd;
}

static int open_queue(struct link *link, unsigned index, struct net_address *address)
{
	struct udp_queue *queue;
	int fd = open_socket(address);

	if (fd < 0)
		return fd;
	queue = aligned_alloc(alignof(struct udp_queue), sizeof(*queue));
	if (!queue) {
		close(fd);
		return -ENOMEM;
	}
	/* The buffers stay untouched, and so cost no memory until traffic needs them. */
	memset(queue, 0, offsetof(struct udp_queue, in.bytes));
	memset(&queue->out, 0, offsetof(struct outbox, bytes));
	queue->base.receive = udp_receive;
	queue->base.reserve = udp_reserve;
	queue->base.flush = udp_flush;
	queue->base.wake_fd = fd;
	queue->datagram_max_bytes = link->datagram_max_bytes;
	for (unsigned i = 0; i < INBOX_TRAINS; i++) {
		struct inbox *in = &queue->in;

		in->trains[i].bytes = (struct iovec){ in->bytes[i], sizeof(in->bytes[i]) };
		in->messages[i].msg_hdr = train_message(&in->trains[i]);
	}
	link->queues[index] = &queue->base;
	return 0;
}

static void close_queues(struct link *link)
{
	for (unsigned i = 0; i < link->queue_count && link->queues[i]; i++) {
		close(link->queues[i]->wake_fd);
		free(CONTAINER_OF(link->queues[i], struct udp_queue, base));
		link->queues[i] = NULL;
	}
}

/* Open every queue or none, from @p address up. On failure it is the one that failed. */
static int open_queues(struct link *link, struct net_address *address)
{
	int rc = open_queue(link, 0, address);

	link->address = *address;
	for (unsigned i = 1; rc == 0 && i < link->queue_count; i++)
		rc = ++address->port ? open_queue(link, i, address) : -EADDRINUSE;
	if (rc < 0)
		close_queues(link);
	return rc;
}

/*
 * The kernel charges a lone datagram for a buffer of a power of two and its bookkeeping, and may
 * be late in giving back a quarter of the socket's allowance.
 */
static unsigned receive_capacity(const struct link *link)
{
	const size_t overhead_bytes = 512;
	socklen_t size = sizeof(int);
	size_t charge_bytes = 1;
	int allowance_bytes = 0;

	getsockopt(link->queues[0]->wake_fd, SOL_SOCKET, SO_RCVBUF, &allowance_bytes, &size);
	while (charge_bytes < link->datagram_max_bytes + overhead_bytes)
		charge_bytes *= 2;
	return MAX(1, (size_t)allowance_bytes / 4 * 3 / (charge_bytes + overhead_bytes / 2));
}

static void udp_close(struct link *link)
{
	close_queues(link);
	free(CONTAINER_OF(link, struct udp_link, base));
}

int udp_link_open(const struct udp_config *config, struct link **link, brant_error *error)
{
	struct link base = {
		.kind = "udp",
		.is_up = socket_link_is_up,
		.maintain = socket_link_maintain,
		.close = udp_close,
	};
	int rc = link_describe(&base, config->address, config->queue_count, config->mtu_bytes,
			       error);
	unsigned tries = config->address.port ? 1 : FREE_PORT_TRIES;
	struct net_address address;
	struct udp_link *udp;

	if (rc < 0)
		return rc;
	udp = calloc(1, sizeof(*udp));
	if (!udp)
		return error_set(error, -ENOMEM, "no memory for the UDP link");
	udp->base = base;
	udp->base.queues = udp->queues;
	do {
		address = config->address;
		rc = open_queues(&udp->base, &address);
	} while (rc == -EADDRINUSE && --tries);
	if (rc < 0) {
		free(udp);
		return explain_port_failure(rc, "UDP", address, error);
	}
	udp->base.receive_capacity = receive_capacity(&udp->base);
	*link = &udp->base;
	return 0;
}
