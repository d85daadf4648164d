#include "mgmt/node/stop.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/leave.h"
#include "actors/threads/catch_up.h"
#include "dataplane/clock.h"
#include "mgmt/bench/bench.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/client/client.h"
#include "mgmt/client/reception.h"
#include "mgmt/control/inspect_commands.h"
#include "mgmt/control/task.h"
#include "mgmt/node/record.h"

#define LOG_SOURCE "node"
#define DRAIN_MAX_NS BRANT_SECONDS(1)
#define DRAIN_PAUSE_NS BRANT_MS(1)

int node_join_thread(const brant_node *node, pthread_t thread)
{
	struct timespec deadline = timespec_of(clock_date_ns());

	deadline.tv_sec += (time_t)(node->config->shutdown.timeout_ns / BRANT_SECONDS(1)) + 1;
	return pthread_timedjoin_np(thread, NULL, &deadline) == 0 ? 0 : -ETIMEDOUT;
}

/* Gives the peers a moment to acknowledge what the actors sent last. */
static void drain(brant_node *node, uint64_t most_ns)
{
	const struct simulated_clock *clock = node->platform->clock;
	uint64_t deadline_ns =
		clock_now_ns(clock) + MIN(most_ns, node->config->shutdown.timeout_ns);
	brant_ledger ledger;

	do {
		system_sleep(node->system, DRAIN_PAUSE_NS);
		brant_ledger_read(node->system, &ledger);
	} while (ledger.in_flight && clock_now_ns(clock) < deadline_ns);
}

static void stop_actors(brant_node *node)
{
	int rc = system_stop_actors(node->system, node->config->shutdown.timeout_ns);

	journal_stop(node->system);
	if (rc < 0)
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "some actors had not stopped within shutdown.timeout");
	else if (node->remoting)
		drain(node, DRAIN_MAX_NS);
}

/* Nobody can ask a node that has stopped for its ledger. */
static void report_losses(brant_node *node, const brant_ledger *before)
{
	brant_ledger after;

	brant_ledger_read(node->system, &after);
	for (unsigned i = 0; i < BRANT_REASON_LIMIT; i++)
		if (after.dead_letters[i] != before->dead_letters[i])
			log_write(node->log, BRANT_INFO, LOG_SOURCE,
				  "dead letters during the stop: %" PRIu64 " %s",
				  after.dead_letters[i] - before->dead_letters[i],
				  brant_reason_name(i));
	if (after.in_flight)
		log_write(node->log, BRANT_INFO, LOG_SOURCE, "messages left in flight: %" PRIu64,
			  after.in_flight);
}

static void leave(brant_node *node)
{
	uint64_t timeout_ns = node->config->shutdown.timeout_ns;
	brant_ledger before;

	brant_ledger_read(node->system, &before);
	leave_run_phase(node->system, BRANT_LEAVE_STOP_ACCEPTING, timeout_ns);
	leave_run_phase(node->system, BRANT_LEAVE_FINISH_REQUESTS, timeout_ns);
	/* A client's messages may still wait for a contact. */
	if (node->client)
		drain(node, timeout_ns);
	reception_close(node);
	/* Messages by id must have found their shards before those close. */
	if (atomic_load(&node->system->sharded) && !lcores_catch_up(node->system, timeout_ns))
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "the lcores had not caught up with their mail within shutdown.timeout");
	cluster_leave(node->cluster);
	leave_run_phase(node->system, BRANT_LEAVE_HAND_OVER, timeout_ns);
	stop_actors(node);
	cluster_exit(node->cluster);
	report_losses(node, &before);
}

static int halt(brant_node *node)
{
	int rc;

	/* The modules cannot stop under one of their own hooks, so the workers run on too. */
	if (rebirth_cancel(node) < 0 || task_await(node) < 0) {
		log_write(node->log, BRANT_ERROR, LOG_SOURCE,
			  "a module's start or stop has outlasted shutdown.timeout, so the node "
			  "ends without leaving");
		node->platform->stop(node);
		return -ETIMEDOUT;
	}
	if (atomic_load(&node->phase) == NODE_STOPPING)
		leave(node);
	else if (node->system_runs && atomic_load(&node->phase) != NODE_CRASHED)
		stop_actors(node);
	node->platform->stop(node);
	rc = node->system_runs ? system_halt(node->system) : 0;
	if (rc < 0)
		log_write(node->log, BRANT_ERROR, LOG_SOURCE,
			  "a handler is stuck, so its lcore runs on");
	return rc;
}

int node_dismantle(brant_node *node)
{
	int rc = halt(node);

	monitor_close_telemetry(node);
	record_end(node, rc < 0);
	cpus_release(&node->cpus);
	if (rc < 0) {
		log_flush(node->log);
		return rc;
	}
	bench_close(node);
	canvassing_close(node);
	inspections_close(node);
	task_close(node);
	client_close(node);
	cluster_close(node->cluster);
	remoting_destroy(node->remoting);
	node->platform->close(node);
	if (node->link)
		node->link->close(node->link);
	if (node->system)
		system_destroy(node->system);
	modules_unload(&node->modules);
	modules_unload(&node->backends);
	if (atomic_load(&node->phase) == NODE_STOPPING)
		log_write(node->log, BRANT_INFO, LOG_SOURCE, "stopped");
	if (node->log)
		log_close(node->log);
	record_close(node);
	sections_free(node->settings);
	layout_free(&node->layout);
	reload_close(node);
	brant_config_destroy(node->config);
	free(node);
	return 0;
}

void node_crash(brant_node *node)
{
	atomic_store(&node->phase, NODE_CRASHED);
	node_dismantle(node);
}

void node_dismiss(brant_node *node)
{
	pthread_mutex_lock(&node->settings_lock);
	node->dismissal.is_asked = true;
	if (node->dismissal.heed)
		node->dismissal.heed(node->dismissal.argument);
	log_write(node->log, node->dismissal.heed ? BRANT_INFO : BRANT_WARNING, LOG_SOURCE,
		  "an operator has asked this node to leave%s",
		  node->dismissal.heed ? "" : ", but only its program can stop it");
	pthread_mutex_unlock(&node->settings_lock);
}

void brant_node_on_leave_request(brant_node *node, void (*heed)(void *argument), void *argument)
{
	pthread_mutex_lock(&node->settings_lock);
	node->dismissal.heed = heed;
	node->dismissal.argument = argument;
	if (heed && node->dismissal.is_asked)
		heed(argument);
	pthread_mutex_unlock(&node->settings_lock);
}

int brant_node_stop(brant_node *node)
{
	if (!node)
		return 0;
	atomic_store(&node->phase, NODE_STOPPING);
	return node_dismantle(node);
}
