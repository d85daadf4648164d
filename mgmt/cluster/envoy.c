/*
 * Carries membership's calls to its witness, the journal's store, one at a time. It has a thread of
 * its own, so it waits behind no other work. With a simulated clock, ticks do the same.
 */
#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>
#include <unistd.h>

#include "dataplane/error.h"
#include "dataplane/thread.h"
#include "mgmt/cluster/state.h"

#define LOOK_PERIOD_NS BRANT_MS(5)

struct envoy {
	const struct store *store;
	const char *name;
	pthread_t thread;
	bool has_thread;
	sem_t bell;
	_Atomic bool is_stopping;

	/* While it is out, what follows is the thread's. */
	_Atomic enum {
		ENVOY_IDLE,
		ENVOY_OUT,
		ENVOY_BACK,
	} state;
	struct charter charter; /* What is wanted, and then what was found. */
	uint64_t expected;
	bool is_legible;
	int rc;
	brant_error error;

	/* The management thread's. */
	uint64_t incarnation; /* That asked. */
	uint64_t due_ns;      /* With a simulated clock: the end of this leg. */
	brant_error failure;  /* Empty if the last call succeeded. */
};

static bool take_charter(void *argument, const brant_stored *stored)
{
	struct envoy *envoy = argument;

	envoy->charter.stamp = stored->sequence;
	envoy->is_legible = charter_read(stored->bytes.data, stored->bytes.size, &envoy->charter);
	return false;
}

static void call(struct envoy *envoy)
{
	uint8_t bytes[CHARTER_MAX_BYTES];
	brant_stored wanted = { .id = { envoy->name, strlen(envoy->name) },
				.sequence = envoy->charter.stamp,
				.bytes = { bytes, charter_write(&envoy->charter, bytes) } };

	envoy->charter = (struct charter){ 0 };
	envoy->is_legible = true;
	envoy->rc = envoy->store->backend->swap_lease(envoy->store->self, &wanted, envoy->expected,
						      take_charter, envoy, &envoy->error);
	if (envoy->rc == 0 && !envoy->is_legible)
		envoy->rc = error_set(&envoy->error, -EBADMSG,
				      "it is damaged, or a newer Brant's; run that version, or "
				      "stop every node and delete it");
	atomic_store(&envoy->state, ENVOY_BACK);
}

static void *envoy_run(void *argument)
{
	struct envoy *envoy = argument;

	for (;;) {
		TEMP_FAILURE_RETRY(sem_wait(&envoy->bell));
		if (atomic_load(&envoy->is_stopping))
			return NULL;
		call(envoy);
	}
}

int cluster_open_witness(brant_node *node, brant_error *error)
{
	const struct store *store = journal_store(node->system);
	struct envoy *envoy;
	int rc;

	if (node->config->membership.strategy != STRATEGY_LEASE)
		return 0;
	if (!store || !store->backend->is_shared || !store->backend->swap_lease) {
		error_format(
			error,
			"membership.strategy = lease needs a journal that the nodes share and "
			"that keeps leases; set journal to the same postgresql:// URL on each");
		return config_blame(node->config, "membership.strategy", -EINVAL, error);
	}
	envoy = node->cluster->envoy = calloc(1, sizeof(*envoy));
	if (!envoy)
		return error_set(error, -ENOMEM, "out of memory for the cluster's lease");
	envoy->store = store;
	envoy->name = node->config->cluster ?: REMOTING_DEFAULT_CLUSTER_NAME;
	sem_init(&envoy->bell, 0, 0);
	if (node->platform->clock)
		return 0;
	rc = thread_start(&envoy->thread, "brant-lease", NULL, envoy_run, envoy);
	envoy->has_thread = rc == 0;
	if (rc < 0)
		return error_set(error, rc, "cannot start a thread for the cluster's lease: %s",
				 strerror(-rc));
	return 0;
}

void envoy_close(struct envoy *envoy)
{
	if (!envoy)
		return;
	atomic_store(&envoy->is_stopping, true);
	sem_post(&envoy->bell);
	if (envoy->has_thread)
		pthread_join(envoy->thread, NULL);
	sem_destroy(&envoy->bell);
	free(envoy);
}

const char *envoy_failure(const struct envoy *envoy)
{
	return envoy && envoy->failure.text[0] ? envoy->failure.text : NULL;
}

static void begin_leg(struct cluster *cluster)
{
	brant_node *node = cluster->node;

	cluster->envoy->due_ns =
		time_after(cluster->now_ns, node->platform->journal.delay_ns(node));
}

static void note_outcome(struct cluster *cluster)
{
	struct envoy *envoy = cluster->envoy;
	bool was_failing = envoy_failure(envoy);

	envoy->failure.text[0] = '\0';
	if (envoy->rc < 0)
		error_format(&envoy->failure, "the cluster's lease cannot be used: %.400s",
			     envoy->error.text);
	if (was_failing != (envoy->rc < 0))
		log_write(cluster->node->log, was_failing ? BRANT_INFO : BRANT_WARNING, LOG_SOURCE,
			  "%s", envoy_failure(envoy) ?: "the cluster's lease can be used again");
}

void envoy_collect(struct cluster *cluster)
{
	struct envoy *envoy = cluster->envoy;

	if (!envoy || cluster->now_ns < envoy->due_ns)
		return;
	if (!envoy->has_thread && atomic_load(&envoy->state) == ENVOY_OUT) {
		call(envoy);
		begin_leg(cluster);
		return;
	}
	if (atomic_load(&envoy->state) != ENVOY_BACK)
		return;
	atomic_store(&envoy->state, ENVOY_IDLE);
	note_outcome(cluster);
	if (envoy->incarnation == system_incarnation(cluster->node->system) &&
	    !membership_hear_witness(cluster->membership, envoy->rc < 0 ? NULL : &envoy->charter,
				     cluster->now_ns))
		log_write(cluster->node->log, BRANT_ERROR, LOG_SOURCE,
			  "the lease in the journal is not this cluster's; give every member the "
			  "same journal, and any other cluster there another name");
}

uint64_t envoy_send(struct cluster *cluster)
{
	struct envoy *envoy = cluster->envoy;

	if (!envoy)
		return TIME_NEVER;
	if (atomic_load(&envoy->state) == ENVOY_IDLE) {
		if (!membership_ask_witness(cluster->membership, &envoy->charter, &envoy->expected))
			return TIME_NEVER;
		envoy->incarnation = system_incarnation(cluster->node->system);
		atomic_store(&envoy->state, ENVOY_OUT);
		if (envoy->has_thread)
			sem_post(&envoy->bell);
		else
			begin_leg(cluster);
	}
	return envoy->has_thread ? cluster->now_ns + LOOK_PERIOD_NS : envoy->due_ns;
}
