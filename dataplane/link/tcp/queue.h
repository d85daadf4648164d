/* What the parts of the TCP link share. A queue and its connections belong to one thread. */
#ifndef DATAPLANE_LINK_TCP_QUEUE_H
#define DATAPLANE_LINK_TCP_QUEUE_H

#include <pthread.h>
#include <sys/epoll.h>

#include <bsd/sys/queue.h>
#include <bsd/sys/tree.h>

#include "dataplane/link/socket.h"
#include "dataplane/link/tcp/framing.h"

#define LOG_SOURCE "tcp"
#define WRONG_VERSION_ADVICE "wrong_version; run versions of Brant that speak the same protocol"
#define INBOX_BYTES KIB(256)
#define OUTBOX_BYTES KIB(64)
#define EVENTS_MAX 64

enum connection_state {
	CONNECTION_DIALLING, /* Ours, until the answer has proved the key. */
	CONNECTION_RESTING,  /* Ours, with no socket: it only remembers when to dial again. */
	CONNECTION_STRANGER, /* Accepted, with no sign of the key. */
	CONNECTION_VOUCHED,  /* Accepted, with a call that was made with the key at some time. */
	CONNECTION_OPEN,
	CONNECTION_ENDED, /* Freed once no fetched event can name it. */
	CONNECTION_STATE_COUNT,
};

struct connection {
	/* Where the peer listens, or the socket's own far end until an accepted one is open. */
	struct net_address address;
	bool is_dialled;
	bool is_listed; /* In the tree, which holds those that are dialled or open. */
	bool is_unflushed;
	bool is_blocked; /* It waits for the kernel to connect, or to take more. */
	bool has_complained;
	enum connection_state state;
	int fd;
	unsigned failures;           /* Since it was last open. */
	unsigned unproved_datagrams; /* That were passed up. */
	uint64_t since_ns;           /* When it entered its state. */
	uint64_t opened_ns;
	uint64_t redial_ns;
	RB_ENTRY(connection) by_address;
	TAILQ_ENTRY(connection) in_state;
	TAILQ_ENTRY(connection) in_unflushed;
	struct framing framing;

	uint8_t *outbox; /* OUTBOX_BYTES, from its first datagram on. */
	size_t filled_bytes;
	size_t written_bytes;
	unsigned waiting_datagrams;

	size_t kept_bytes; /* The start of a frame whose rest has not come. */
	uint8_t kept[];
};

TAILQ_HEAD(connection_list, connection);

/** Keys on their way to the queues. */
struct key_post {
	pthread_mutex_t lock;
	_Atomic unsigned version; /* Only says when to take the lock. */
	struct tcp_keys keys;
};

struct tcp_queue {
	struct link_queue base; /* Its `wake_fd` is an epoll of all the descriptors. */
	const struct tcp_config *config;
	struct key_post *key_post;
	unsigned key_version;
	struct tcp_keys keys;
	struct net_address address;
	bool is_control;
	unsigned strangers_max;
	int listener;
	int sweep_timer;
	bool is_sweeping;
	uint64_t quiet_until_ns; /* For the log. */

	RB_HEAD(connection_tree, connection) tree;
	struct connection_list lists[CONNECTION_STATE_COUNT]; /* Oldest first. */
	unsigned counts[CONNECTION_STATE_COUNT];
	struct connection_list unflushed;
	struct connection *last_used; /* Open, and the best for its address; or NULL. */

	uint64_t poll_due_ns;
	unsigned event_count;
	unsigned next_event;
	struct epoll_event events[EVENTS_MAX];
	struct connection *reading;  /* Whose bytes are in the inbox. */
	bool stranger_was_heard;     /* The last datagrams came from an unproved end, */
	struct net_address stranger; /* which must be answered but never dialled. */
	struct framing_input input;
	uint8_t inbox[]; /* INBOX_BYTES. */
};

/* connection.c */

/** @return The connection in the tree, or NULL. */
struct connection *tcp_find(struct tcp_queue *queue, struct net_address address, bool is_dialled);
/** Start to connect, unless it is too soon after a failure. @return The connection, or NULL. */
struct connection *tcp_dial(struct tcp_queue *queue, struct net_address to);
/** @return A new stranger, or NULL. */
struct connection *tcp_accept(struct tcp_queue *queue);
void tcp_enter(struct tcp_queue *queue, struct connection *connection, enum connection_state state);
/** Its peer has proved the key. */
void tcp_establish(struct tcp_queue *queue, struct connection *connection);
/** Close its socket because of @p cause, an errno. What was not sent is counted and lost. */
void tcp_fail(struct tcp_queue *queue, struct connection *connection, int cause);
void tcp_set_blocked(struct tcp_queue *queue, struct connection *connection, bool is_blocked);
/** The sweep timer fired: give up on those that are late. */
void tcp_sweep(struct tcp_queue *queue);
void tcp_free_connections(struct tcp_queue *queue, enum connection_state state);

/* receive.c */

unsigned tcp_receive(struct link_queue *base, struct datagram *datagrams, unsigned max,
		     uint64_t now_ns, bool idle);

/* send.c */

uint8_t *tcp_reserve(struct link_queue *base, struct net_address to, size_t size);
void tcp_flush(struct link_queue *base);
/** Send the call or the outbox, as far as the kernel takes it. */
void tcp_write(struct tcp_queue *queue, struct connection *connection);
/** @return false if the connection has failed. */
bool tcp_greet(struct tcp_queue *queue, struct connection *connection,
	       const struct greeting *greeting);

/* link.c */

/** Take up new keys, unless that would mean a wait. */
void tcp_fetch_keys(struct tcp_queue *queue);
/** Set what every connection needs. Accepted ones inherit it. @return 0, or -1 with errno. */
int tcp_tune_socket(const struct tcp_queue *queue, int fd);

/** Warn of what a stranger can cause at will, at most once in a while. */
void tcp_complain(struct tcp_queue *queue, const char *event, struct net_address address,
		  const char *cause);

/** Add or change what the queue waits for. @return 0, or -1 with errno. */
static inline int tcp_watch(struct tcp_queue *queue, int operation, int fd, uint32_t events,
			    void *owner)
{
	return epoll_ctl(queue->base.wake_fd, operation, fd,
			 &(struct epoll_event){ events, { .ptr = owner } });
}

#endif
