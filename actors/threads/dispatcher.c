#include "actors/threads/dispatcher.h"

#include <errno.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/io.h>

#include "dataplane/error.h"
#include "dataplane/thread.h"

struct dispatcher {
	const char *name;
	unsigned threads_max; /* 0 for a group of lcores. */
	unsigned lcore_count;
	uint8_t lcores[SYSTEM_LCORES_MAX];
	_Atomic unsigned next_spread;
};

enum {
	DISPATCHER_DEFAULT,
	DISPATCHER_PINNED,
	DISPATCHER_BLOCKING,
	DISPATCHER_IO,
	DISPATCHER_FIRST_NAMED
};

struct dispatchers {
	cpu_set_t thread_cpus;
	unsigned count;
	struct dispatcher all[DISPATCHER_FIRST_NAMED + SYSTEM_DISPATCHERS_MAX];
};

static struct dispatcher *find(struct dispatchers *dispatchers, const char *name)
{
	for (unsigned i = 0; i < dispatchers->count; i++)
		if (strcmp(dispatchers->all[i].name, name) == 0)
			return &dispatchers->all[i];
	return NULL;
}

static void add_lcore(struct dispatcher *dispatcher, struct host *lcore)
{
	lcore->dispatcher = dispatcher;
	dispatcher->lcores[dispatcher->lcore_count++] = lcore->index;
}

static int add_lcores(brant_system *system, struct dispatcher *dispatcher, uint64_t lcores,
		      brant_error *error)
{
	for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++) {
		if (!(lcores >> i & 1))
			continue;
		if (i >= system->config.lcores)
			return error_set(error, -EINVAL,
					 "dispatcher %s names lcore %u, but the node has %u, "
					 "counted from 0",
					 dispatcher->name, i, system->config.lcores);
		if (system->hosts[i]->dispatcher)
			return error_set(error, -EINVAL,
					 "dispatchers %s and %s both name lcore %u; give it to one",
					 system->hosts[i]->dispatcher->name, dispatcher->name, i);
		add_lcore(dispatcher, system->hosts[i]);
	}
	return 0;
}

static int add_named(brant_system *system, const struct dispatcher_config *config,
		     brant_error *error)
{
	struct dispatchers *dispatchers = system->dispatchers;
	struct dispatcher *dispatcher = find(dispatchers, config->name);
	bool is_resizable = dispatcher == &dispatchers->all[DISPATCHER_BLOCKING] ||
			    dispatcher == &dispatchers->all[DISPATCHER_IO];

	if (!config->lcores == !config->threads || config->threads > SYSTEM_POOL_THREADS_MAX)
		return error_set(error, -EINVAL,
				 "dispatcher %s needs either lcores, or from 1 to %d threads",
				 config->name, SYSTEM_POOL_THREADS_MAX);
	if ((dispatcher && !(is_resizable && config->threads)) ||
	    strcmp(config->name, BRANT_CALLING_THREAD) == 0)
		return error_set(error, -EINVAL,
				 "there is a dispatcher called %s already; choose another name",
				 config->name);
	if (!dispatcher)
		dispatcher = &dispatchers->all[dispatchers->count++];
	dispatcher->name = config->name;
	dispatcher->threads_max = config->threads;
	return add_lcores(system, dispatcher, config->lcores, error);
}

/* A thread would inherit the one CPU of the lcore that starts it. It gets those that are left. */
static void choose_thread_cpus(const brant_system *system, cpu_set_t *cpus)
{
	cpu_set_t spare;

	sched_getaffinity(0, sizeof(*cpus), cpus);
	spare = *cpus;
	for (unsigned i = 0; system->config.cpus && i < system->config.lcores; i++)
		CPU_CLR(system->cpus[i], &spare);
	if (CPU_COUNT(&spare))
		*cpus = spare;
}

int dispatchers_open(brant_system *system, brant_error *error)
{
	const struct system_config *config = &system->config;
	struct dispatchers *dispatchers = system->dispatchers = malloc(sizeof(*dispatchers));
	int rc = 0;

	if (!dispatchers)
		return error_set(error, -ENOMEM, "there is no memory for the node's dispatchers");
	*dispatchers = (struct dispatchers){
		.count = DISPATCHER_FIRST_NAMED,
		.all = { { .name = BRANT_DEFAULT_DISPATCHER },
			 { .name = BRANT_PINNED, .threads_max = HOSTS_MAX },
			 { .name = BRANT_BLOCKING, .threads_max = SYSTEM_DEFAULT_BLOCKING_THREADS },
			 { .name = BRANT_IO, .threads_max = 1 } },
	};
	choose_thread_cpus(system, &dispatchers->thread_cpus);
	if (config->dispatcher_count > SYSTEM_DISPATCHERS_MAX)
		return error_set(error, -EINVAL, "a node can have at most %d named dispatchers",
				 SYSTEM_DISPATCHERS_MAX);
	for (unsigned i = 0; rc == 0 && i < config->dispatcher_count; i++)
		rc = add_named(system, &config->dispatchers[i], error);
	for (unsigned i = 0; rc == 0 && i < config->lcores; i++)
		if (!system->hosts[i]->dispatcher)
			add_lcore(&dispatchers->all[DISPATCHER_DEFAULT], system->hosts[i]);
	if (rc == 0 && !dispatchers->all[DISPATCHER_DEFAULT].lcore_count)
		return error_set(error, -EINVAL,
				 "the named dispatchers take every lcore; "
				 "leave one for the default dispatcher");
	return rc;
}

void dispatchers_close(brant_system *system)
{
	free(system->dispatchers);
}

void dispatchers_take_spare_cpus(const brant_system *system)
{
	const cpu_set_t *cpus = &system->dispatchers->thread_cpus;

	sched_setaffinity(0, sizeof(*cpus), cpus);
}

static void *thread_run(void *argument)
{
	struct host *host = argument;

	dispatchers_take_spare_cpus(host->system);
	host_claim(host);
	worker_run(&host->worker, false);
	return NULL;
}

/* A host whose thread could not start stays, and is tried again by the next spawn. */
static int ensure_thread(struct host *host)
{
	char name[32];
	int rc;

	if (host->system->config.clock || host->has_thread)
		return 0;
	if (host->system->is_halting)
		return -ESHUTDOWN;
	snprintf(name, sizeof(name), "brant-%.9s", host->dispatcher->name);
	rc = thread_start(&host->thread, name, NULL, thread_run, host);
	host->has_thread = rc == 0;
	return rc;
}

/* An empty thread, a new one, or failing both the one with the fewest actors. Under the lock. */
static int choose_thread(brant_system *system, struct dispatcher *dispatcher, struct host **chosen)
{
	unsigned fewest = UINT_MAX;
	unsigned threads = 0;
	int rc = 0;

	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];
		unsigned tenants = atomic_load_explicit(&host->tenants, memory_order_relaxed);

		threads += host->dispatcher == dispatcher;
		if (host->dispatcher == dispatcher && tenants < fewest) {
			fewest = tenants;
			*chosen = host;
		}
	}
	if (fewest > 0 && threads < dispatcher->threads_max) {
		rc = host_add(system, HOST_THREAD, chosen);
		if (rc == 0)
			(*chosen)->dispatcher = dispatcher;
	}
	return rc < 0 ? rc : ensure_thread(*chosen);
}

int dispatcher_join(struct host *host)
{
	if (host->kind == HOST_THREAD)
		atomic_fetch_add_explicit(&host->tenants, 1, memory_order_relaxed);
	return 0;
}

static struct host *choose_lcore(struct host *host, uint32_t parent, struct dispatcher *dispatcher,
				 const brant_spawn_options *options)
{
	unsigned turn;

	if (options->placement == BRANT_PLACE_WORKER)
		turn = options->worker;
	else if (parent < SLOT_FIRST_FREE)
		turn = atomic_fetch_add_explicit(&dispatcher->next_spread, 1, memory_order_relaxed);
	else if (options->placement == BRANT_PLACE_SPREAD || host->dispatcher != dispatcher)
		turn = host->index + host->next_spread++;
	else
		return host;
	return host->system->hosts[dispatcher->lcores[turn % dispatcher->lcore_count]];
}

int dispatcher_choose(struct host *host, uint32_t parent, const brant_spawn_options *options,
		      struct host **chosen)
{
	brant_system *system = host->system;
	struct dispatcher *dispatcher = host->kind == HOST_LCORE
						? host->dispatcher
						: &system->dispatchers->all[DISPATCHER_DEFAULT];
	int rc;

	*chosen = host;
	if (options->placement == BRANT_PLACE_HERE ||
	    (options->dispatcher && strcmp(options->dispatcher, BRANT_CALLING_THREAD) == 0))
		return dispatcher_join(host);
	if (options->dispatcher)
		dispatcher = find(system->dispatchers, options->dispatcher);
	if (!dispatcher)
		return -ENODEV;
	if (!dispatcher->threads_max) {
		*chosen = choose_lcore(host, parent, dispatcher, options);
		return 0;
	}
	pthread_mutex_lock(&system->lock);
	rc = choose_thread(system, dispatcher, chosen) ?: dispatcher_join(*chosen);
	pthread_mutex_unlock(&system->lock);
	return rc;
}

uint64_t dispatcher_default_lcores(const brant_system *system)
{
	const struct dispatcher *dispatcher = &system->dispatchers->all[DISPATCHER_DEFAULT];
	uint64_t lcores = 0;

	for (unsigned i = 0; i < dispatcher->lcore_count; i++)
		lcores |= UINT64_C(1) << dispatcher->lcores[i];
	return lcores;
}
