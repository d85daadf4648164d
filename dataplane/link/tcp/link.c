/* Opening and closing the TCP link's ports. */
#include <netinet/tcp.h>
#include <stdlib.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "dataplane/link/tcp/queue.h"

#define STRANGERS_MIN 4U
#define KEEPALIVE_IDLE_S 15
#define COMPLAINT_INTERVAL_NS BRANT_SECONDS(10)
/* TCP loses nothing for want of room, so this only bounds what a channel keeps for resending. */
#define RECEIVE_CAPACITY 256

struct tcp_link {
	struct link base;
	struct tcp_config config;
	struct key_post key_post;
	struct link_queue *queues[LINK_QUEUES_MAX + 1];
};

void tcp_complain(struct tcp_queue *queue, const char *event, struct net_address address,
		  const char *cause)
{
	uint64_t now_ns = clock_now_ns(NULL);
	char text[NET_ADDRESS_TEXT_BYTES];

	if (now_ns < queue->quiet_until_ns)
		return;
	queue->quiet_until_ns = now_ns + COMPLAINT_INTERVAL_NS;
	log_write(queue->config->log, BRANT_WARNING, LOG_SOURCE, "%s %s: %s", event,
		  net_address_format(address, text), cause);
}

void tcp_link_set_keys(struct link *link, const struct tcp_keys *keys)
{
	struct key_post *post = &CONTAINER_OF(link, struct tcp_link, base)->key_post;

	pthread_mutex_lock(&post->lock);
	post->keys = *keys;
	post->version++;
	pthread_mutex_unlock(&post->lock);
}

void tcp_fetch_keys(struct tcp_queue *queue)
{
	struct key_post *post = queue->key_post;

	if (LIKELY(queue->key_version == post->version) || pthread_mutex_trylock(&post->lock) != 0)
		return;
	queue->keys = post->keys;
	queue->key_version = post->version;
	pthread_mutex_unlock(&post->lock);
}

int tcp_tune_socket(const struct tcp_queue *queue, int fd)
{
	const struct {
		int level, name, value;
	} options[] = {
		{ SOL_SOCKET, SO_REUSEADDR, 1 },
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		/* Little waits in the kernel, so an acknowledgement is never far back in line. */
		{ IPPROTO_TCP, TCP_NOTSENT_LOWAT, OUTBOX_BYTES },
		/* The kernel notices a dead path: at once if it is in use, and by probes if not. */
		{ IPPROTO_TCP, TCP_USER_TIMEOUT, queue->config->patience_ns / BRANT_MS(1) },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, KEEPALIVE_IDLE_S },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 1 },
	};

	for (size_t i = 0; i < ARRAY_COUNT(options); i++)
		if (setsockopt(fd, options[i].level, options[i].name, &options[i].value,
			       sizeof(int)) < 0)
			return -1;
	return 0;
}

static int open_descriptors(struct tcp_queue *queue)
{
	struct sockaddr_in address = to_socket_address(queue->address);
	int defer_s = 1; /* A connection is accepted with its first bytes, or after this long. */

	queue->base.wake_fd = epoll_create1(EPOLL_CLOEXEC);
	queue->sweep_timer = timerfd_create(CLOCK_MONOTONIC, TFD_NONBLOCK | TFD_CLOEXEC);
	queue->listener = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (queue->base.wake_fd < 0 || queue->sweep_timer < 0 || queue->listener < 0 ||
	    tcp_tune_socket(queue, queue->listener) < 0 ||
	    setsockopt(queue->listener, IPPROTO_TCP, TCP_DEFER_ACCEPT, &defer_s, sizeof(int)) < 0 ||
	    bind(queue->listener, (struct sockaddr *)&address, sizeof(address)) < 0 ||
	    listen(queue->listener, SOMAXCONN) < 0 ||
	    tcp_watch(queue, EPOLL_CTL_ADD, queue->listener, EPOLLIN, &queue->listener) < 0 ||
	    tcp_watch(queue, EPOLL_CTL_ADD, queue->sweep_timer, EPOLLIN, &queue->sweep_timer) < 0)
		return -errno;
	return 0;
}

/* Whatever it made is in the link, even on failure. */
static int open_queue(struct tcp_link *tcp, unsigned index, struct net_address address)
{
	const struct tcp_config *config = &tcp->config;
	struct tcp_queue *queue = malloc(sizeof(*queue) + INBOX_BYTES);
	bool is_control = index == config->lcores;

	if (!queue)
		return -ENOMEM;
	*queue = (struct tcp_queue){
		.base = { .receive = tcp_receive, .reserve = tcp_reserve, .flush = tcp_flush },
		.config = config,
		.key_post = &tcp->key_post,
		.keys = tcp->key_post.keys,
		.address = address,
		.is_control = is_control,
		.strangers_max =
			MAX(TCP_STRANGERS_MAX / (is_control ? 1 : config->lcores), STRANGERS_MIN),
	};
	for (unsigned state = 0; state < CONNECTION_STATE_COUNT; state++)
		TAILQ_INIT(&queue->lists[state]);
	TAILQ_INIT(&queue->unflushed);
	tcp->queues[index] = &queue->base;
	return open_descriptors(queue);
}

static void close_queue(struct tcp_queue *queue)
{
	const int fds[] = { queue->listener, queue->sweep_timer, queue->base.wake_fd };

	for (unsigned state = 0; state < CONNECTION_STATE_COUNT; state++)
		tcp_free_connections(queue, state);
	for (size_t i = 0; i < ARRAY_COUNT(fds); i++)
		if (fds[i] >= 0)
			close(fds[i]);
	explicit_bzero(&queue->keys, sizeof(queue->keys));
	free(queue);
}

static void tcp_close(struct link *link)
{
	struct tcp_link *tcp = CONTAINER_OF(link, struct tcp_link, base);

	for (unsigned i = 0; i < link->queue_count && link->queues[i]; i++)
		close_queue(CONTAINER_OF(link->queues[i], struct tcp_queue, base));
	pthread_mutex_destroy(&tcp->key_post.lock);
	explicit_bzero(&tcp->key_post.keys, sizeof(tcp->key_post.keys));
	free(tcp);
}

int tcp_link_open(const struct tcp_config *config, const struct tcp_keys *keys, struct link **link,
		  brant_error *error)
{
	struct link base = {
		.kind = "tcp",
		.receive_capacity = RECEIVE_CAPACITY,
		.is_up = socket_link_is_up,
		.maintain = socket_link_maintain,
		.close = tcp_close,
	};
	struct net_address address = { config->listen.ip, config->listen.port + 1 };
	int rc = link_describe(&base, address, config->lcores, LINK_MTU_MAX_BYTES, error);
	struct tcp_link *tcp;

	if (rc < 0)
		return rc;
	tcp = calloc(1, sizeof(*tcp));
	if (!tcp)
		return error_set(error, -ENOMEM, "no memory for the TCP link");
	tcp->base = base;
	tcp->base.queues = tcp->queues;
	tcp->base.queue_count++;
	tcp->config = *config;
	tcp->key_post.keys = *keys;
	pthread_mutex_init(&tcp->key_post.lock, NULL);
	for (unsigned i = 0; i <= config->lcores; i++) {
		address.port = config->listen.port + (i < config->lcores ? i + 1 : 0);
		rc = open_queue(tcp, i, address);
		if (rc < 0) {
			tcp_close(&tcp->base);
			return explain_port_failure(rc, "TCP", address, error);
		}
	}
	*link = &tcp->base;
	return 0;
}
