#include "actors/system.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "actors/cluster/sharded.h"
#include "actors/cluster/topical.h"
#include "actors/diagnosis/watchdog.h"
#include "actors/life/guardian.h"
#include "actors/module.h"
#include "actors/persistence/journal.h"
#include "actors/streams/discard.h"
#include "actors/threads/dispatcher.h"
#include "actors/threads/janitor.h"
#include "actors/trace/trace.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "dataplane/table.h"
#include "dataplane/thread.h"

#define HALT_TIMEOUT_NS BRANT_SECONDS(2)
#define STOP_CHECK_NS BRANT_US(200)

static void apply_defaults(struct system_config *config)
{
	config->name = config->name ?: "brant";
	config->lcores = config->lcores ?: 1;
	config->budget_bytes = config->budget_bytes ?: SYSTEM_DEFAULT_BUDGET_BYTES;
	config->high_mark_bytes = config->high_mark_bytes ?: SYSTEM_DEFAULT_HIGH_MARK_BYTES;
	config->message_max_bytes = config->message_max_bytes ?: SYSTEM_DEFAULT_MESSAGE_MAX_BYTES;
	config->actors_max = config->actors_max ?: SYSTEM_DEFAULT_ACTORS_MAX;
	config->asks_max = config->asks_max ?: SYSTEM_DEFAULT_ASKS_MAX;
	config->stall_ns = config->stall_ns ?: SYSTEM_DEFAULT_STALL_NS;
	config->delivery.guarantee = config->delivery.guarantee ?: BRANT_AT_LEAST_ONCE;
	config->delivery.window = config->delivery.window ?: DELIVERY_DEFAULT_WINDOW;
	config->delivery.outbox_max = config->delivery.outbox_max ?: DELIVERY_DEFAULT_OUTBOX_MAX;
	config->data.keys_max = config->data.keys_max ?: DATA_DEFAULT_KEYS_MAX;
	config->data.requests_max = config->data.requests_max ?: DATA_DEFAULT_REQUESTS_MAX;
	config->data.gossip_ns = config->data.gossip_ns ?: DATA_DEFAULT_GOSSIP_NS;
	config->data.repair_ns = config->data.repair_ns ?: DATA_DEFAULT_REPAIR_NS;
	config->data.prune_ns = config->data.prune_ns ?: DATA_DEFAULT_PRUNE_NS;
	config->delivery.retry_ns = config->delivery.retry_ns ?: DELIVERY_DEFAULT_RETRY_NS;
	config->sharding.buffer_max = config->sharding.buffer_max ?: SHARDING_DEFAULT_BUFFER_MAX;
	config->sharding.wait_ns = config->sharding.wait_ns ?: SHARDING_DEFAULT_WAIT_NS;
	config->topics.topics_max = config->topics.topics_max ?: TOPICS_DEFAULT_MAX;
	config->topics.subscriptions_max =
		config->topics.subscriptions_max ?: TOPICS_DEFAULT_SUBSCRIPTIONS_MAX;
	config->topics.backlog_bytes = config->topics.backlog_bytes ?: TOPICS_DEFAULT_BACKLOG_BYTES;
	config->topics.patience_ns = config->topics.patience_ns ?: TOPICS_DEFAULT_PATIENCE_NS;
	config->topics.gossip_ns = config->topics.gossip_ns ?: TOPICS_DEFAULT_GOSSIP_NS;
	config->incarnation &= INCARNATION_MASK;
	while (!config->incarnation) {
		arc4random_buf(&config->incarnation, sizeof(config->incarnation));
		config->incarnation &= INCARNATION_MASK;
	}
}

static int check_config(const struct system_config *config, brant_error *error)
{
	size_t budget_min_bytes = config->lcores * SYSTEM_BUDGET_MIN_BYTES_PER_LCORE;

	if (strlen(config->name) > SYSTEM_NAME_MAX)
		return error_set(error, -EINVAL, "the node's name is over %d bytes; shorten it",
				 SYSTEM_NAME_MAX);
	if (config->lcores > SYSTEM_LCORES_MAX)
		return error_set(error, -EINVAL, "%u lcores are too many; the most is %d",
				 config->lcores, SYSTEM_LCORES_MAX);
	if (config->budget_bytes < budget_min_bytes)
		return error_set(error, -EINVAL,
				 "a memory budget of %zu bytes is too little for %u lcore(s); "
				 "give it at least %zu MiB",
				 config->budget_bytes, config->lcores, budget_min_bytes >> 20);
	if (config->message_max_bytes < BRANT_INLINE_MAX || config->message_max_bytes > MIB(1024))
		return error_set(error, -EINVAL,
				 "the message size limit must be from %d bytes to 1 GiB",
				 BRANT_INLINE_MAX);
	if (config->actors_max > CELL_SLOTS_MAX || config->asks_max > CELL_SLOTS_MAX)
		return error_set(error, -EINVAL, "a worker can hold at most %u actors and asks",
				 CELL_SLOTS_MAX);
	return 0;
}

static int system_open(brant_system *system, brant_error *error)
{
	system->names = table_create();
	system->types = type_registry_create();
	system->audiences = table_create();
	system->members = table_create();
	system->watchdog = watchdog_create();
	if (!system->names || !system->types || !system->audiences || !system->members ||
	    !system->watchdog)
		return error_set(error, -ENOMEM, "there is no memory for the node's tables");
	for (unsigned i = 0; i < system->config.lcores; i++) {
		struct host *host;
		int rc = host_add(system, HOST_LCORE, &host);

		if (rc < 0)
			return error_set(error, rc,
					 "lcore %u: cannot make room for %u actors: %s; "
					 "raise the process's limits or allow fewer actors",
					 i, system->config.actors_max, strerror(-rc));
		if (system->config.clock)
			host_claim(host);
	}
	return dispatchers_open(system, error);
}

int system_create(const struct system_config *given, brant_system **created, brant_error *error)
{
	struct system_config config = *given;
	brant_system *system;
	int rc;

	apply_defaults(&config);
	rc = check_config(&config, error);
	if (rc < 0)
		return rc;
	system = aligned_alloc(alignof(brant_system), sizeof(*system));
	if (!system)
		return error_set(error, -ENOMEM, "there is no memory for the node");
	*system = (brant_system){
		.config = config,
		.tenure = { .lease_ns = TIME_NEVER, .incarnation = config.incarnation },
		.shuffle_state = config.clock ? config.seed : config.incarnation,
		.high_mark_pages = MAX(2, config.high_mark_bytes / POOL_PAGE_BYTES),
	};
	snprintf(system->name, sizeof(system->name), "%s", config.name);
	system->config.name = system->name;
	if (config.cpus)
		system->config.cpus =
			memcpy(system->cpus, config.cpus, config.lcores * sizeof(*config.cpus));
	pthread_mutex_init(&system->lock, NULL);
	pthread_mutex_init(&system->tracing.lock, NULL);
	budget_open(&system->budget, config.budget_bytes);
	system->budget.waker = config.driver ? &config.driver->waker : NULL;
	rc = system_open(system, error);
	if (rc < 0)
		system_destroy(system);
	else
		*created = system;
	return rc;
}

static void *lcore_run(void *argument)
{
	struct host *host = argument;
	const struct system_config *config = &host->system->config;

	if (config->lcore_enter)
		config->lcore_enter();
	host_claim(host);
	worker_run(&host->worker, true);
	if (config->lcore_leave)
		config->lcore_leave();
	return NULL;
}

int system_start(brant_system *system, brant_error *error)
{
	int rc = system->config.clock ? 0 : janitor_start(system);

	for (unsigned i = 0; !system->config.clock && rc == 0 && i < system->config.lcores; i++) {
		struct host *host = system->hosts[i];
		char name[32];

		snprintf(name, sizeof(name), "brant-lcore%u", i);
		rc = thread_start(&host->thread, name,
				  system->config.cpus ? &system->cpus[i] : NULL, lcore_run, host);
		host->has_thread = rc == 0;
	}
	if (rc == 0)
		return 0;
	system_halt(system);
	return error_set(error, rc, "cannot start the node's threads: %s", strerror(-rc));
}

/* Wake the workers on which that guardian still has children. @return Whether there are any. */
static bool urge_guardian(const brant_system *system, uint32_t slot)
{
	bool has_actors = false;

	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];

		if (host->kind == HOST_GUEST || guardian_is_done(host, slot))
			continue;
		worker_wake(&host->worker);
		has_actors = true;
	}
	return has_actors;
}

static int stop_guardian(brant_system *system, uint32_t slot, uint64_t timeout_ns)
{
	const struct simulated_clock *clock = system->config.clock;
	uint64_t deadline_ns = time_after(clock_now_ns(clock), timeout_ns);

	/* Comes after the caller's last sends. Pairs with the acquire load in host_poll(). */
	atomic_store(&system->stopping_guardian,
		     MAX(slot, atomic_load(&system->stopping_guardian)));
	while (urge_guardian(system, slot)) {
		if (clock ? !system_wait(system, deadline_ns) : clock_now_ns(NULL) >= deadline_ns)
			return -ETIMEDOUT;
		if (!clock)
			system_sleep(system, STOP_CHECK_NS);
	}
	return 0;
}

int system_stop_actors(brant_system *system, uint64_t timeout_ns)
{
	int rc = stop_guardian(system, SLOT_USER_GUARDIAN, timeout_ns);
	brant_ctx *ctx;

	if (system->leave_hooks.has_begun)
		leave_run_phase(system, LEAVE_LAST_WRITES, timeout_ns);
	rc = stop_guardian(system, SLOT_SYSTEM_GUARDIAN, timeout_ns) ?: rc;
	if (rc == 0 && modules_are_running(system) && brant_attach(system, &ctx) == 0) {
		modules_stop(ctx);
		brant_detach(ctx);
	}
	return rc;
}

/* For a system whose actors did not all stop, and whose workers will never run again. */
static void stop_modules_late(brant_system *system)
{
	if (!modules_are_running(system))
		return;
	atomic_store(&system->stopping_guardian, SLOT_SYSTEM_GUARDIAN);
	host_claim(system->hosts[0]);
	modules_stop(system_lcore(system, 0));
}

int system_halt(brant_system *system)
{
	struct timespec deadline;
	int rc = 0;

	janitor_stop(system);
	pthread_mutex_lock(&system->lock);
	system->is_halting = true;
	pthread_mutex_unlock(&system->lock);
	for (unsigned i = 0; i < system_host_count(system); i++)
		if (system->hosts[i]->has_thread)
			worker_stop(&system->hosts[i]->worker);
	deadline = timespec_of(clock_date_ns() + HALT_TIMEOUT_NS);
	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];

		if (host->has_thread && pthread_timedjoin_np(host->thread, NULL, &deadline) != 0) {
			rc = -ETIMEDOUT;
			continue;
		}
		pthread_mutex_lock(&system->lock);
		host->has_thread = false;
		pthread_mutex_unlock(&system->lock);
		if (host->kind == HOST_LCORE)
			host_claim(host);
	}
	if (rc == 0) {
		streams_discard(system);
		stop_modules_late(system);
	}
	return rc;
}

void system_destroy(brant_system *system)
{
	unsigned host_count;

	stop_modules_late(system);
	journal_destroy(system);
	host_count = system_host_count(system);
	for (unsigned i = 0; i < host_count; i++)
		host_empty(system->hosts[i]);
	trace_close(system);
	for (unsigned i = 0; i < host_count; i++)
		host_free(system->hosts[i]);
	if (system->sharded)
		system->sharded->destroy(system);
	if (system->topical)
		system->topical->destroy(system);
	if (system->replicated)
		system->replicated->destroy(system);
	if (system->types)
		type_registry_destroy(system->types);
	if (system->names)
		table_destroy(system->names);
	table_destroy(system->audiences);
	table_destroy(system->members);
	dispatchers_close(system);
	modules_free(system);
	watchdog_destroy(system->watchdog);
	/* The guardians' cells are refunded like any other, though they were never charged. */
	if (system->config.driver)
		system->config.driver->unreturned_bytes =
			atomic_load(&system->budget.used_bytes) +
			(size_t)host_count * (SLOT_FIRST_FREE - SLOT_ROOT_GUARDIAN) *
				CELL_CHARGE_BYTES;
	budget_close(&system->budget);
	pthread_mutex_destroy(&system->lock);
	free(system);
}

void system_read_status(brant_system *system, struct system_status *status)
{
	*status = (struct system_status){ .budget_bytes = system->budget.limit_bytes,
					  .used_bytes = atomic_load(&system->budget.used_bytes) };
	for (unsigned i = 0; i < system_host_count(system); i++) {
		const struct host *host = system->hosts[i];

		status->actors += counter_read(&host->actors);
		status->asks_pending += counter_read(&host->asks);
		if (host->kind != HOST_LCORE)
			continue;
		status->lcores[i].actors = counter_read(&host->actors);
		status->lcores[i].handled = counter_read(&host->tally.handled);
		status->lcores[i].busy_ns = counter_read(&host->worker.busy_ns);
	}
}

brant_texts brant_system_roles(const brant_system *system)
{
	return (brant_texts){ system->config.roles, system->config.role_count };
}

const char *brant_system_name(const brant_system *system)
{
	return system->name;
}

unsigned brant_system_lcores(const brant_system *system)
{
	return system->config.lcores;
}

uint64_t system_incarnation(const brant_system *system)
{
	return atomic_load(&system->tenure.incarnation);
}

size_t system_message_max_bytes(const brant_system *system)
{
	return system->config.message_max_bytes;
}

struct log *system_log(const brant_system *system)
{
	return system->config.log;
}

struct type_registry *system_types(const brant_system *system)
{
	return system->types;
}

brant_ctx *system_lcore(const brant_system *system, unsigned index)
{
	return &system->hosts[index]->ctx;
}
