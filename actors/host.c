#include "actors/host.h"

#include <errno.h>
#include <stdlib.h>

#include "actors/asks/ask.h"
#include "actors/cluster/topical.h"
#include "actors/life/guardian.h"
#include "actors/life/lifecycle.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dispatch.h"
#include "actors/messaging/signal.h"
#include "actors/threads/io.h"
#include "actors/trace/trace.h"

#define GUEST_ACTORS_MAX (1U << 20)
#define THREAD_ACTORS_MAX (1U << 17)

_Thread_local const struct host *host_on_this_thread;

static void set_inline_thread(struct host *host, const void *thread)
{
	__atomic_store_n(&host->ctx.thread, thread, __ATOMIC_RELAXED);
}

static unsigned host_poll(struct stage *stage)
{
	struct host *host = CONTAINER_OF(stage, struct host, stage);
	unsigned work = 0;

	if (host->kind == HOST_GUEST) {
		set_inline_thread(host, __builtin_thread_pointer());
		host_on_this_thread = host;
	}
	host_check_tenure(host);
	trace_check(host);
	if (UNLIKELY(atomic_load_explicit(&host->member_feed.calls, memory_order_relaxed)))
		work = member_feed_serve(host);
	if (UNLIKELY(lookups_are_due(&host->lookups, host->worker.now_ns)))
		lookups_run(host);
	work |= dispatch_lanes(host);
	if (!TAILQ_EMPTY(&host->ready_mailboxes) && !host->is_fenced)
		work |= mailboxes_serve(host);
	if (UNLIKELY(atomic_load_explicit(&host->system->stopping_guardian, memory_order_acquire) >
		     host->stopping_guardian) &&
	    host->kind != HOST_GUEST)
		work |= guardians_follow_shutdown(host, work);
	if (UNLIKELY(host->io))
		work |= io_poll(host);
	if (host->first_chore != SLOT_NONE)
		work |= chores_run(host);
	if (UNLIKELY(host->is_fenced))
		work |= tenure_wind_down(host);
	return work;
}

static unsigned host_flush(struct stage *stage)
{
	struct host *host = CONTAINER_OF(stage, struct host, stage);
	unsigned work = !TAILQ_EMPTY(&host->new_waiters);

	if (work)
		pressure_park_waiters(host);
	if (!LIST_EMPTY(&host->watched_routes))
		work |= pressure_check_routes(host);
	work |= routes_flush(host);
	if (UNLIKELY(host->objects.is_used))
		objects_end_pass(host);
	/* Between passes nothing would publish an inline send. */
	if (host->kind == HOST_GUEST) {
		set_inline_thread(host, NULL);
		host_on_this_thread = NULL;
	}
	return work;
}

void host_publish_outside(struct host *host)
{
	/* A handler there may block after a send. */
	if (host->kind == HOST_THREAD)
		routes_flush(host);
	if (!host_is_outside(host))
		return;
	if (route_publish(host->home) || host->first_chore != SLOT_NONE)
		worker_wake(&host->worker);
	routes_flush(host);
}

void host_await_inspection(struct host *host)
{
	pthread_mutex_lock(&host->inspection);
	pthread_mutex_unlock(&host->inspection);
}

static void host_init(struct host *host)
{
	pthread_mutex_init(&host->inspection, NULL);
	lookups_open(&host->lookups);
	host->ctx.self.place = place_make(system_incarnation(host->system), host->index);
	host->ctx.msg = &host->no_msg;
	for (unsigned i = 0; i < BRANT_OUTLETS; i++)
		host->ctx.outlets[i] = &host->no_outlet;
	TAILQ_INIT(&host->new_waiters);
	TAILQ_INIT(&host->ready_mailboxes);
	TAILQ_INIT(&host->member_feed.due);
	host->lane_pace.batch = host->turn_pace.batch = PACE_COLD_BATCH;
	host->stage = (struct stage){ .poll = host_poll, .flush = host_flush, .wake_fd = -1 };
	worker_add_stage(&host->worker, &host->stage);
	host->home = host->routes[host->index] = route_create(host, host->ctx.self.place, host);
	host->random_state = random_next(&host->system->shuffle_state);
	guardians_start(host);
}

static int host_open(struct host *host)
{
	const struct system_config *config = &host->system->config;
	bool is_lcore = host->kind == HOST_LCORE;
	uint32_t most = host->kind == HOST_GUEST ? GUEST_ACTORS_MAX : THREAD_ACTORS_MAX;
	uint32_t actors = is_lcore ? config->actors_max : MIN(config->actors_max, most);
	int rc = cells_open(&host->cells, actors + config->asks_max);

	if (rc < 0)
		return rc;
	rc = worker_open(&host->worker, &host->system->budget, config->clock,
			 is_lcore ? config->idle : IDLE_SLEEP);
	if (rc < 0)
		cells_close(&host->cells);
	return rc;
}

int host_add(brant_system *system, enum host_kind kind, struct host **added)
{
	unsigned index = system_host_count(system);
	struct host *host;
	int rc;

	if (index == HOSTS_MAX)
		return -EMFILE;
	host = aligned_alloc(alignof(struct host), sizeof(*host));
	if (!host)
		return -ENOMEM;
	*host = (struct host){ .system = system, .index = index, .kind = kind };
	rc = host_open(host);
	if (rc < 0) {
		free(host);
		return rc;
	}
	host_init(host);
	system->hosts[index] = *added = host;
	/* Publishes the host. Pairs with the acquire load in system_host_count(). */
	atomic_store_explicit(&system->host_count, index + 1, memory_order_release);
	return 0;
}

void host_claim(struct host *host)
{
	atomic_store_explicit(&host->owner, __builtin_thread_pointer(), memory_order_relaxed);
	if (host->kind != HOST_GUEST)
		host_on_this_thread = host;
	if (host->kind == HOST_LCORE)
		set_inline_thread(host, __builtin_thread_pointer());
}

void host_abandon(struct host *host)
{
	atomic_store_explicit(&host->owner, NULL, memory_order_relaxed);
	set_inline_thread(host, NULL);
}

static void discard_entries(struct host *host, struct route *route)
{
	struct lane *lane = &route->lane;

	lane_publish(lane, (char *)route->outlet->cursor);
	while (lane_peek(lane, host_pool(host)) != lane->head.cursor) {
		struct parcel parcel;

		lane->head.cursor += envelope_read((void *)lane->head.cursor, 0, &parcel);
		buffer_release(host_pool(host), parcel.buffer);
		if (parcel.is_signal)
			signal_discard(host, &parcel);
	}
}

void host_empty(struct host *host)
{
	for (uint32_t slot = SLOT_NONE; slot < host->cells.first_unused; slot++)
		cell_discard(host, slot);
	if (host->system->topical)
		host->system->topical->empty(host);
	pressure_close(host);
	objects_close(host);
	map_close(&host->ties, host_pool(host));
	map_close(&host->topics, host_pool(host));
	map_close(&host->aliases, host_pool(host));
	map_close(&host->far_nodes, host_pool(host));
	letter_free(host_pool(host), host->outcome);
	for (unsigned i = 0; i < HOSTS_MAX; i++)
		if (host->routes[i])
			discard_entries(host, host->routes[i]);
}

void host_free(struct host *host)
{
	for (unsigned i = 0; i < HOSTS_MAX; i++)
		if (host->routes[i])
			route_free(host->routes[i], host_pool(host));
	io_close(host);
	cells_close(&host->cells);
	worker_close(&host->worker);
	pthread_mutex_destroy(&host->inspection);
	lookups_close(&host->lookups);
	if (host_on_this_thread == host)
		host_on_this_thread = NULL;
	free(host);
}
