#include "mgmt/discovery/resolver.h"

#include <ares.h>
#include <arpa/nameser.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#define TRIES 2

struct watch {
	uv_poll_t poll;
	int fd;
	LIST_ENTRY(watch) link;
};

/* A query for A records. */
struct target {
	struct resolver *resolver;
	const char *name; /* NULL for the seed's own. */
	uint16_t port;
};

struct resolver {
	uv_timer_t timer;
	ares_channel channel;
	LIST_HEAD(, watch) watches;
	resolver_done *done;
	void *argument;

	unsigned pending;
	struct ares_srv_reply *services;
	unsigned target_count;
	unsigned targets_asked;
	struct target targets[SEEDS_MAX];
	struct answer answer;
};

static void note_status(struct resolver *resolver, int status, const char *target)
{
	struct answer *answer = &resolver->answer;

	if (status == ARES_SUCCESS || answer->status != ARES_SUCCESS)
		return;
	answer->status = status;
	snprintf(answer->culprit, sizeof(answer->culprit), "%s", target ? target : "");
}

static void on_addresses(void *argument, int status, int timeouts, uint8_t *reply, int size)
{
	const struct target *target = argument;
	struct resolver *resolver = target->resolver;

	(void)timeouts;
	resolver->pending--;
	if (status == ARES_SUCCESS)
		status = answer_add_reply(&resolver->answer, reply, size, target->port);
	note_status(resolver, status, target->name);
}

static int compare_targets(const void *left, const void *right)
{
	const struct target *a = left, *b = right;
	int order = strcmp(a->name, b->name);

	return order ? order : a->port - b->port;
}

/* Past the limit the first by name are kept, so that a server's shuffling changes nothing. */
static void add_target(struct resolver *resolver, const struct ares_srv_reply *service)
{
	struct target target = { resolver, service->host, service->port };
	struct target *last = &resolver->targets[SEEDS_MAX - 1];

	if (resolver->target_count < SEEDS_MAX) {
		resolver->targets[resolver->target_count++] = target;
		return;
	}
	resolver->answer.addresses.has_overflowed = true;
	for (unsigned i = 0; i < SEEDS_MAX; i++)
		if (compare_targets(&resolver->targets[i], last) > 0)
			last = &resolver->targets[i];
	if (compare_targets(&target, last) < 0)
		*last = target;
}

static void on_services(void *argument, int status, int timeouts, uint8_t *reply, int size)
{
	struct resolver *resolver = argument;

	(void)timeouts;
	resolver->pending--;
	if (status == ARES_SUCCESS)
		status = ares_parse_srv_reply(reply, size, &resolver->services);
	if (status == ARES_SUCCESS) {
		answer_note_ttl(&resolver->answer, reply, size);
		/* The root as a target says that there is no such service. */
		for (const struct ares_srv_reply *at = resolver->services; at; at = at->next)
			if (*at->host && at->port)
				add_target(resolver, at);
		if (!resolver->target_count)
			status = ARES_ENODATA;
	}
	note_status(resolver, status, NULL);
}

static void ask_for_seed(struct resolver *resolver, const struct seed *seed)
{
	ares_channel channel = resolver->channel;
	struct hostent *host;

	if (seed->kind == SEED_SERVICE) {
		resolver->pending++;
		ares_search(channel, seed->name, ns_c_in, ns_t_srv, on_services, resolver);
	} else if (ares_gethostbyname_file(channel, seed->name, AF_INET, &host) == ARES_SUCCESS) {
		note_status(resolver, answer_add_host(&resolver->answer, host, seed->address.port),
			    NULL);
		ares_free_hostent(host);
	} else {
		resolver->pending++;
		resolver->targets[0] = (struct target){ resolver, NULL, seed->address.port };
		ares_search(channel, seed->name, ns_c_in, ns_t_a, on_addresses, resolver->targets);
	}
}

/* A target's name is absolute, so no search domain applies. */
static void ask_for_targets(struct resolver *resolver)
{
	while (resolver->targets_asked < resolver->target_count) {
		struct target *target = &resolver->targets[resolver->targets_asked++];

		resolver->pending++;
		ares_query(resolver->channel, target->name, ns_c_in, ns_t_a, on_addresses, target);
	}
}

static void on_timer(uv_timer_t *timer);

static void set_timer(struct resolver *resolver)
{
	struct timeval wait;
	uint64_t wait_ms = 0;

	if (resolver->pending && ares_timeout(resolver->channel, NULL, &wait))
		wait_ms = wait.tv_sec * 1000 + wait.tv_usec / 1000 + 1;
	uv_timer_start(&resolver->timer, on_timer, wait_ms, 0);
}

/* A channel cannot be destroyed from its own callbacks, so the end is noticed here. */
static void advance(struct resolver *resolver, int readable_fd, int writable_fd)
{
	if (resolver->pending)
		ares_process_fd(resolver->channel, readable_fd, writable_fd);
	ask_for_targets(resolver);
	if (resolver->pending) {
		set_timer(resolver);
		return;
	}
	resolver_cancel(resolver); /* Its memory lasts until the loop's next pass. */
	resolver->done(resolver->argument, &resolver->answer);
}

static void on_timer(uv_timer_t *timer)
{
	advance(timer->data, ARES_SOCKET_BAD, ARES_SOCKET_BAD);
}

static void on_ready(uv_poll_t *poll, int status, int events)
{
	int fd = CONTAINER_OF(poll, struct watch, poll)->fd;

	/* c-ares learns of a socket's error by reading. */
	advance(poll->data, status < 0 || events & UV_READABLE ? fd : ARES_SOCKET_BAD,
		events & UV_WRITABLE ? fd : ARES_SOCKET_BAD);
}

static void free_watch(uv_handle_t *handle)
{
	free(CONTAINER_OF(handle, struct watch, poll));
}

static struct watch *watch_for(struct resolver *resolver, int fd)
{
	struct watch *watch;

	for (watch = LIST_FIRST(&resolver->watches); watch; watch = LIST_NEXT(watch, link))
		if (watch->fd == fd)
			return watch;
	watch = malloc(sizeof(*watch));
	if (!watch || uv_poll_init_socket(resolver->timer.loop, &watch->poll, fd) < 0) {
		free(watch);
		return NULL;
	}
	watch->poll.data = resolver;
	watch->fd = fd;
	LIST_INSERT_HEAD(&resolver->watches, watch, link);
	return watch;
}

static void on_socket_state(void *argument, ares_socket_t fd, int reads, int writes)
{
	struct watch *watch = watch_for(argument, fd);

	if (!watch) {
		note_status(argument, ARES_ENOMEM, NULL); /* Its queries time out. */
	} else if (reads || writes) {
		uv_poll_start(&watch->poll, (reads ? UV_READABLE : 0) | (writes ? UV_WRITABLE : 0),
			      on_ready);
	} else {
		LIST_REMOVE(watch, link);
		uv_close((uv_handle_t *)&watch->poll, free_watch);
	}
}

/* The manual asks for ares_library_init() before any thread starts, which a library cannot ensure.
 * On Linux a channel works without it. */
static int open_channel(struct resolver *resolver, const struct seeds_config *config)
{
	struct ares_options options = {
		.timeout = MAX(config->timeout_ns / BRANT_MS(1), 1),
		.tries = TRIES,
		.domains = (char **)config->search_domains,
		.sock_state_cb = on_socket_state,
		.sock_state_cb_data = resolver,
	};
	int given = ARES_OPT_TIMEOUTMS | ARES_OPT_TRIES | ARES_OPT_SOCK_STATE_CB;
	int status;

	if (options.domains) {
		given |= ARES_OPT_DOMAINS;
		while (options.domains[options.ndomains])
			options.ndomains++;
	}
	status = ares_init_options(&resolver->channel, &options, given);
	if (status != ARES_SUCCESS || !config->name_servers)
		return status;
	/* c-ares would take an empty list to mean the system's servers. */
	if (!*config->name_servers)
		return ARES_EBADSTR;
	return ares_set_servers_ports_csv(resolver->channel, config->name_servers);
}

struct resolver *resolver_start(const struct seeds_config *config, const struct seed *seed,
				resolver_done *done, void *argument)
{
	struct resolver *resolver = malloc(sizeof(*resolver));

	if (!resolver)
		return NULL;
	*resolver = (struct resolver){ .done = done,
				       .argument = argument,
				       .answer.ttl_seconds = UINT32_MAX };
	uv_timer_init(config->loop, &resolver->timer);
	resolver->timer.data = resolver;
	note_status(resolver, open_channel(resolver, config), NULL);
	if (resolver->answer.status == ARES_SUCCESS)
		ask_for_seed(resolver, seed);
	set_timer(resolver);
	return resolver;
}

static void free_resolver(uv_handle_t *timer)
{
	free(timer->data);
}

void resolver_cancel(struct resolver *resolver)
{
	if (resolver->channel)
		ares_destroy(resolver->channel);
	if (resolver->services)
		ares_free_data(resolver->services);
	uv_close((uv_handle_t *)&resolver->timer, free_resolver);
}
