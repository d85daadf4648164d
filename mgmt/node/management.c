#include "mgmt/node/management.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include <uv.h>

#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/link/socket.h"
#include "dataplane/link/tcp.h"
#include "dataplane/thread.h"
#include "mgmt/client/client.h"
#include "mgmt/control/control.h"
#include "mgmt/discovery/seeds.h"
#include "mgmt/node/unanswered.h"
#include "remoting/directory.h"

#define UPKEEP_PERIOD_NS BRANT_MS(50)
#define TCP_DATAGRAMS_PER_TURN 32

struct management {
	brant_node *node;
	uv_loop_t loop;
	uv_async_t wake;
	uv_timer_t alarm;
	uv_poll_t work; /* The attached worker's wake_fd. */
	uv_udp_t socket;
	struct link_queue *tcp; /* With the tcp link, it stands in for the socket. */
	uv_poll_t tcp_ready;
	struct control *control;
	struct seeds *seeds; /* If any has to be looked up. */

	pthread_t thread;
	bool thread_runs;
	sem_t attached;
	int attach_rc;
	_Atomic bool stopping;

	/* Written by the management thread. */
	brant_ctx *ctx;
	uint64_t protocols_due_ns;
	uint64_t upkeep_due_ns;
	bool accepts_clients;
	struct unanswered unanswered;
	char datagram[UINT16_MAX]; /* Whole, so that remoting can count an oversized one. */
};

static void send_over_tcp(struct link_queue *queue, struct net_address to, const void *data,
			  size_t size)
{
	uint8_t *datagram = queue->reserve(queue, to, size);

	if (!datagram)
		return;
	memcpy(datagram, data, size);
	queue->flush(queue);
}

void management_send(void *argument, struct net_address to, const void *data, size_t size)
{
	struct management *management = argument;
	struct sockaddr_in address = to_socket_address(to);
	uv_buf_t buffer = { .base = (char *)data, .len = size };

	if (management->tcp)
		send_over_tcp(management->tcp, to, data, size);
	else
		uv_udp_try_send(&management->socket, &buffer, 1, (struct sockaddr *)&address);
}

void management_wake(void *argument)
{
	struct management *management = argument;

	uv_async_send(&management->wake);
}

static void on_wake(uv_async_t *wake)
{
	struct management *management = wake->loop->data;

	management->protocols_due_ns = 0;
}

static void on_alarm(uv_timer_t *alarm)
{
	uv_stop(alarm->loop);
}

/* Ending the wait is enough: the next turn does the work. */
static void on_work(uv_poll_t *work, int status, int events)
{
	(void)work;
	(void)status;
	(void)events;
}

static void lend_buffer(uv_handle_t *socket, size_t suggested_size, uv_buf_t *buffer)
{
	struct management *management = socket->loop->data;

	(void)suggested_size;
	*buffer = uv_buf_init(management->datagram, sizeof(management->datagram));
}

static void receive(struct management *management, struct net_address from, const void *data,
		    size_t size)
{
	node_receive(management->node, from, data, size, clock_now_ns(NULL));
	management->protocols_due_ns = 0;
}

/* @return Whether there was anything, in which case there may be more. */
static bool receive_over_tcp(struct management *management)
{
	struct datagram datagrams[TCP_DATAGRAMS_PER_TURN];
	unsigned count = management->tcp->receive(management->tcp, datagrams,
						  TCP_DATAGRAMS_PER_TURN, 0, true);

	for (unsigned i = 0; i < count; i++)
		receive(management, datagrams[i].from, datagrams[i].data, datagrams[i].size);
	return count;
}

static void on_datagram(uv_udp_t *socket, ssize_t size, const uv_buf_t *buffer,
			const struct sockaddr *sender, unsigned flags)
{
	struct management *management = socket->loop->data;
	const struct sockaddr_in *from = (const struct sockaddr_in *)sender;

	(void)flags;
	if (size >= 0 && from)
		receive(management, from_socket_address(from), buffer->base, size);
}

/* Do what is due. @return When something next is. */
static uint64_t tick(struct management *management, uint64_t now_ns)
{
	brant_node *node = management->node;
	bool has_served = atomic_load(&node->phase) != NODE_STARTING;

	if (now_ns >= management->upkeep_due_ns || has_served != management->accepts_clients) {
		management->upkeep_due_ns = now_ns + UPKEEP_PERIOD_NS;
		management->accepts_clients = has_served;
		if (node->link)
			node->link->maintain(node->link, now_ns);
		if (node->remoting && !management->tcp)
			unanswered_review(&management->unanswered, node, now_ns);
		if (management->control && has_served)
			control_serve(management->control, management->ctx, now_ns);
	}
	if (now_ns >= management->protocols_due_ns)
		management->protocols_due_ns = node_tick(node, management->ctx, now_ns);
	health_review(node, now_ns);
	monitor_review(node, now_ns);
	return MIN(management->upkeep_due_ns, management->protocols_due_ns);
}

static void turn(struct management *management)
{
	bool has_received = management->tcp && receive_over_tcp(management);
	uint64_t now_ns = clock_now_ns(NULL);
	uint64_t due_ns = tick(management, now_ns);
	bool was_busy = management->control && control_advance(management->control);
	/* Last, so that it sees whatever the others have sent. */
	uint64_t wait_ns = worker_doze(ctx_worker(management->ctx));

	if (has_received || was_busy || !wait_ns || due_ns <= now_ns) {
		uv_run(&management->loop, UV_RUN_NOWAIT);
		return;
	}
	wait_ns = MIN(wait_ns, due_ns - now_ns);
	uv_update_time(&management->loop);
	uv_timer_start(&management->alarm, on_alarm, (wait_ns + BRANT_MS(1) - 1) / BRANT_MS(1), 0);
	uv_run(&management->loop, UV_RUN_ONCE);
}

static int attach(struct management *management)
{
	int rc = brant_attach(management->node->system, &management->ctx);

	if (rc < 0)
		return rc;
	rc = uv_poll_init(&management->loop, &management->work,
			  ctx_worker(management->ctx)->wake_fd);
	if (rc < 0) {
		brant_detach(management->ctx);
		return rc;
	}
	uv_poll_start(&management->work, UV_READABLE, on_work);
	return 0;
}

static void *run(void *argument)
{
	struct management *management = argument;
	int rc = attach(management);

	management->attach_rc = rc;
	sem_post(&management->attached);
	if (rc < 0)
		return NULL;
	while (!atomic_load(&management->stopping))
		turn(management);
	worker_pass(ctx_worker(management->ctx)); /* For the actors' last replies. */
	node_leave(management->node);
	if (management->control)
		control_close(management->control);
	uv_close((uv_handle_t *)&management->work, NULL);
	brant_detach(management->ctx);
	return NULL;
}

static int watch_tcp(struct management *management)
{
	const brant_node *node = management->node;

	if (!node->link || node->config->link != KERNEL_LINK_TCP)
		return 0;
	management->tcp = tcp_control_queue(node->link);
	return uv_poll_init(&management->loop, &management->tcp_ready, management->tcp->wake_fd)
		       ?: uv_poll_start(&management->tcp_ready, UV_READABLE, on_work);
}

int management_start(struct management *management, brant_error *error)
{
	int rc = watch_tcp(management)
			 ?: thread_start(&management->thread, "brant-mgmt", NULL, run, management);

	if (rc == 0) {
		TEMP_FAILURE_RETRY(sem_wait(&management->attached));
		rc = management->attach_rc;
		if (rc < 0)
			pthread_join(management->thread, NULL);
	}
	management->thread_runs = rc == 0;
	if (rc < 0)
		return error_set(error, rc, "cannot start the management thread: %s",
				 strerror(-rc));
	return 0;
}

void management_stop(struct management *management)
{
	if (management->thread_runs) {
		atomic_store(&management->stopping, true);
		management_wake(management);
		pthread_join(management->thread, NULL);
	} else if (management->control) {
		control_close(management->control);
	}
}

static const char *bind_advice(int rc)
{
	switch (rc) {
	case UV_EADDRINUSE:
		return "stop what uses that port, or choose another with --listen";
	case UV_EMFILE:
		return "raise ulimit -n";
	case UV_EADDRNOTAVAIL:
		return "give --listen an address that this machine has";
	default:
		return "choose another address with --listen";
	}
}

static int adopt_port(struct management *management)
{
	char text[NET_ADDRESS_TEXT_BYTES];
	struct sockaddr_in address;
	int size = sizeof(address);
	int rc = uv_udp_getsockname(&management->socket, (struct sockaddr *)&address, &size);

	management->node->has_any_port = true;
	return rc
		       ?: brant_config_set(management->node->config, "listen",
					   net_address_format(from_socket_address(&address), text),
					   NULL);
}

static int open_socket(struct management *management, const char *listen, brant_error *error)
{
	struct sockaddr_in address = to_socket_address(config_address(listen));
	int rc = uv_udp_init(&management->loop, &management->socket);

	if (rc == 0)
		rc = uv_udp_bind(&management->socket, (struct sockaddr *)&address, 0);
	if (rc == 0)
		rc = uv_udp_recv_start(&management->socket, lend_buffer, on_datagram);
	if (rc < 0)
		error_format(error, "cannot listen on %s: %s; %s", listen, uv_strerror(rc),
			     bind_advice(rc));
	else if (!address.sin_port && (rc = adopt_port(management)) < 0)
		error_format(error, "cannot learn the node's own port: %s", uv_strerror(rc));
	return rc;
}

static void on_seeds(void *argument, const uint64_t *addresses, unsigned count, bool is_complete)
{
	struct management *management = argument;
	brant_node *node = management->node;

	if (node->client)
		client_set_seeds(node, addresses, count);
	cluster_set_seeds(node->cluster, addresses, count, is_complete);
	for (unsigned i = 0; i < count && !cluster_own_status(node->cluster); i++)
		remoting_dial(node->remoting, address_of_key(addresses[i]), clock_now_ns(NULL));
	management->protocols_due_ns = 0;
}

static int open_seeds(struct management *management, brant_error *error)
{
	const brant_node *node = management->node;
	const brant_config *config = node->config;
	struct seeds_config seeds = { .loop = &management->loop,
				      .log = node->log,
				      .texts = (const char *const *)config->seeds.items,
				      .count = config->seeds.count,
				      .changed = on_seeds,
				      .argument = management,
				      .name_servers = config->membership.name_servers };

	return config_blame(config, "seeds", seeds_open(&seeds, &management->seeds, error), error);
}

int management_create(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct management *management = calloc(1, sizeof(*management));
	int rc = management ? uv_loop_init(&management->loop) : UV_ENOMEM;

	if (rc < 0) {
		free(management);
	} else {
		node->management = management;
		management->node = node;
		management->loop.data = management;
		sem_init(&management->attached, 0, 0);
		uv_timer_init(&management->loop, &management->alarm);
		rc = uv_async_init(&management->loop, &management->wake, on_wake);
	}
	if (rc < 0)
		return error_set(error, rc, "cannot make the management loop: %s", uv_strerror(rc));
	if (config->listen && config->link != KERNEL_LINK_TCP)
		rc = config_blame(config, "listen", open_socket(management, config->listen, error),
				  error);
	if (rc == 0 && config_has_named_seeds(config))
		rc = open_seeds(management, error);
	if (rc < 0 || !config->control)
		return rc;
	rc = control_open(node, &management->loop, config->control, &management->control, error);
	return config_blame(config, "control", rc, error);
}

static void close_handle(uv_handle_t *handle, void *argument)
{
	(void)argument;
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

void management_destroy(struct management *management)
{
	seeds_close(management->seeds);
	uv_walk(&management->loop, close_handle, NULL);
	while (uv_run(&management->loop, UV_RUN_DEFAULT))
		continue;
	uv_loop_close(&management->loop);
	control_destroy(management->control);
	sem_destroy(&management->attached);
	free(management);
}
