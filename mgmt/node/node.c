/* Puts the layers together, and takes them apart again. */
#include "mgmt/node/node.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/catch_up.h"
#include "actors/leave.h"
#include "actors/types/registry.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "mgmt/bench/bench.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/client/client.h"
#include "mgmt/client/reception.h"
#include "mgmt/config/key_file.h"
#include "mgmt/config/settings.h"
#include "mgmt/control/inspect_commands.h"
#include "mgmt/control/task.h"
#include "mgmt/node/journal.h"
#include "mgmt/node/network.h"
#include "mgmt/node/record.h"
#include "mgmt/placement/placement.h"
#include "remoting/cluster/data/operator.h"
#include "remoting/cluster/topics/listing.h"

#define LOG_SOURCE "node"
#define DRAIN_MAX_NS BRANT_SECONDS(1)
#define DRAIN_PAUSE_NS BRANT_MS(1)

static int check_config(brant_node *node, brant_error *error)
{
	brant_config *config = node->config;
	char name[NET_ADDRESS_TEXT_BYTES] = "local";
	int rc = client_complete_config(node, error) ?: config_check(config, error);

	if (rc < 0 || config->name)
		return rc;
	if (config->listen) {
		net_address_format(config_address(config->listen), name);
		name[strcspn(name, ":")] = '-';
	}
	return brant_config_set(config, "name", name, error);
}

static int open_log(brant_node *node, brant_error *error)
{
	struct log_config log = {
		.node_name = node->config->name,
		.level = BRANT_DEBUG + node->config->log.level,
		.fd = node->platform->log_fd,
		.synchronous = node->platform->clock != NULL,
	};

	return log_open(&log, &node->log, error);
}

static int choose_cpus(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;

	if (node->platform->clock || (config->cpus && !strcmp(config->cpus, "none")))
		return 0;
	return config_blame(config, config->cpus ? "cpus" : "lcores",
			    cpus_choose(config->lcores, config->cpus, &node->cpus, error), error);
}

static unsigned lcore_count(const brant_node *node)
{
	return node->cpus.count ?: MAX(node->config->lcores, 1);
}

static int read_layout(brant_node *node, brant_error *error)
{
	return layout_read(&node->layout, &node->config->entries, lcore_count(node), error);
}

static int configure_module(void *owner, const brant_module *module, void *state,
			    brant_error *error)
{
	brant_node *node = owner;
	int rc;

	pthread_mutex_lock(&node->settings_lock);
	rc = settings_read(reload_module_config(node), module, state, &node->settings, error);
	pthread_mutex_unlock(&node->settings_lock);
	return rc;
}

static int create_system(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct system_config system = {
		.name = config->name,
		.lcores = lcore_count(node),
		.cpus = node->cpus.count ? node->cpus.cpus : NULL,
		.idle = config->idle,
		.budget_bytes = config->memory.budget_bytes,
		.high_mark_bytes = config->memory.high_mark_bytes,
		.message_max_bytes = config->limits.message_bytes,
		.actors_max = config->limits.actors,
		.asks_max = config->limits.asks,
		.peers_may_stop = config->remoting.allow_stop,
		.spawnable = (const char *const *)config->remoting.allow_spawn.items,
		.spawnable_count = config->remoting.allow_spawn.count,
		.roles = (const char *const *)config->roles.items,
		.role_count = config->roles.count,
		.log = node->log,
		.clock = node->platform->clock,
		.driver = node->platform->driver,
		.dispatchers = node->layout.dispatchers,
		.dispatcher_count = node->layout.dispatcher_count,
		.deployments = node->layout.deployments,
		.deployment_count = node->layout.deployment_count,
		.data = { config->data.keys, config->data.requests, config->data.gossip_ns,
			  config->data.repair_ns, config->data.prune_ns,
			  (const char *const *)config->data.durable.items,
			  config->data.durable.count,
			  config->cluster ?: REMOTING_DEFAULT_CLUSTER_NAME,
			  config->seeds.count != 0, brant_data_start },
		.delivery = { BRANT_AT_MOST_ONCE + config->delivery.guarantee,
			      config->delivery.window, config->delivery.outbox,
			      config->delivery.retry_ns },
		.sharding = { config->app_version, config->sharding.buffer,
			      config->sharding.wait_ns, placement_summon, reception_summon,
			      config->client ? client_find_route : NULL, config->sharding.hot_rate,
			      config->seeds.count > 1 || config->membership.min_seeds > 1 },
		.topics = { config->topics.limit, config->topics.subscriptions,
			    config->topics.backlog_bytes, config->topics.patience_ns,
			    config->topics.gossip_ns },
		.stall_ns = config->watchdog.threshold_ns,
		.blocking_stall_ns = config->watchdog.blocking_threshold_ns,
		.journal_stall_ns = config->watchdog.journal_threshold_ns,
		.configure_module = configure_module,
		.owner = node,
		.lcore_enter = eal_lcore_enter,
		.lcore_leave = eal_lcore_leave,
	};
	int rc;

	node_random(node, &system.incarnation, sizeof(system.incarnation));
	node_random(node, &system.seed, sizeof(system.seed));
	rc = system_create(&system, &node->system, error);
	if (rc == 0 && topics_open(node->system) < 0)
		return error_set(error, -ENOMEM, "out of memory for the topics");
	/* The table of keys has checked everything else that can be invalid. */
	return rc == -EINVAL ? config_blame(config, "memory.budget", rc, error) : rc;
}

static int check_settings(brant_node *node, const brant_module *module, struct text_list *names,
			  brant_error *error)
{
	if (text_list_add(names, module->name) < 0)
		return error_set(error, -ENOMEM, "out of memory for the module %s", module->name);
	return configure_module(node, module, NULL, error);
}

static int open_module(brant_node *node, const char *name_or_file, struct text_list *names,
		       brant_error *error)
{
	brant_module module;
	int rc = modules_open(&node->modules, node->system, name_or_file, &module, error);

	if (rc < 0)
		return config_blame(node->config, "modules", rc, error);
	return check_settings(node, &module, names, error);
}

static int open_linked_modules(brant_node *node, struct text_list *names, brant_error *error)
{
	const struct platform *platform = node->platform;
	int rc = type_registry_add(system_types(node->system), "test", platform->messages, error);

	for (const brant_module *const *at = platform->modules; at && *at && rc == 0; at++) {
		brant_module module;

		rc = modules_adopt(&node->modules, node->system, *at, &module, error)
			     ?: check_settings(node, &module, names, error);
	}
	return rc;
}

/* Every mistake in the config is found before any module has started. */
static int open_modules(brant_node *node, brant_error *error)
{
	const brant_config *config = node->config;
	struct text_list names = { 0 };
	int rc = 0;

	for (size_t i = 0; i < config->modules.count && rc == 0; i++)
		rc = open_module(node, config->modules.items[i], &names, error);
	if (rc == 0 && node->platform->clock)
		rc = open_linked_modules(node, &names, error);
	if (rc == 0)
		rc = settings_check_owners(config, &names, error);
	if (rc == 0 && !config->later_modules.count)
		rc = layout_check_types(&node->layout, system_types(node->system), error);
	text_list_clear(&names);
	return rc;
}

static int start_modules(brant_node *node, brant_error *error)
{
	return config_blame(node->config, "modules",
			    modules_start_opened(&node->modules, node->system, error), error);
}

static int start_threads(brant_node *node, brant_error *error)
{
	int rc = system_start(node->system, error);

	node->system_runs = rc == 0;
	return rc < 0 ? rc : node->platform->start(node, error);
}

/* Each step leaves what it made in the node, where dismantle() finds it. */
static int assemble(brant_node *node, brant_error *error)
{
	int (*const steps[])(brant_node *, brant_error *) = {
		check_config,          open_log,      choose_cpus,   read_layout,
		node->platform->open,  create_system, open_modules,  node->platform->open_link,
		network_open_remoting, client_open,   cluster_open,  node_open_journal,
		cluster_open_witness,  record_open,   start_threads, start_modules,
	};
	int rc = 0;

	for (size_t i = 0; i < ARRAY_COUNT(steps) && rc == 0; i++)
		rc = steps[i](node, error);
	return rc;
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

static int dismantle(brant_node *node)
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

static void announce(const brant_node *node)
{
	const brant_config *config = node->config;
	char data[NET_ADDRESS_TEXT_BYTES];

	if (config->key_file && key_file_is_public(config->key_file))
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "every user can read the key file %s; chmod 600 it", config->key_file);
	if (!config->key_file && config_exposure(config))
		log_write(node->log, BRANT_WARNING, LOG_SOURCE,
			  "running with no key: anyone on the network can send and read messages");
	if (node->link)
		log_write(node->log, BRANT_INFO, LOG_SOURCE,
			  "listening on %s; data over %s from %s", config->listen, node->link->kind,
			  net_address_format(node->link->address, data));
	log_write(
		node->log, BRANT_INFO, LOG_SOURCE, "ready with %u lcore%s%s%s",
		brant_system_lcores(node->system), brant_system_lcores(node->system) > 1 ? "s" : "",
		config->control ? "; control socket " : "", config->control ? config->control : "");
}

/* @return NULL without memory. */
static brant_node *create(const brant_config *config, const struct platform *platform)
{
	brant_node *node = calloc(1, sizeof(*node));

	if (node)
		node->config = config ? config_copy(config) : brant_config_create();
	if (!node || !node->config) {
		free(node);
		return NULL;
	}
	node->platform = platform;
	node->health.timeout_ns = node->config->watchdog.live_timeout_ns;
	node->started_ns = clock_now_ns(platform->clock);
	pthread_mutex_init(&node->modules.lock, NULL);
	pthread_mutex_init(&node->settings_lock, NULL);
	pthread_mutex_init(&node->rebirth.lock, NULL);
	pthread_mutex_init(&node->health.lock, NULL);
	pthread_mutex_init(&node->monitor.lock, NULL);
	return node;
}

static int check_key_file(brant_node *node, brant_error *error)
{
	struct key_file keys;
	int rc = node->config->key_file ? key_file_read(node->config->key_file, &keys, error) : 0;

	explicit_bzero(&keys, sizeof(keys));
	return config_blame(node->config, "key_file", rc, error);
}

int node_rehearse(const brant_config *config, const struct platform *platform, brant_error *error)
{
	brant_node *node = create(config, platform);
	int rc;

	if (!node)
		return error_set(error, -ENOMEM, "out of memory for the node");
	rc = check_config(node, error) ?: choose_cpus(node, error) ?: read_layout(node, error)
		?: create_system(node, error) ?: open_modules(node, error) ?: check_key_file(node, error)
		?: node_check_journal(node, error);
	dismantle(node);
	return rc;
}

int node_start(const brant_config *config, const struct platform *platform, brant_node **started,
	       brant_error *error)
{
	brant_node *node = *started = create(config, platform);
	int rc;

	if (!node)
		return error_set(error, -ENOMEM, "out of memory for the node");
	rc = reload_open(node, error) ?: assemble(node, error);
	if (rc < 0) {
		dismantle(node);
		*started = NULL;
		return rc;
	}
	node_warn_of_no_journal(node);
	monitor_open_telemetry(node);
	announce(node);
	atomic_store(&node->phase, NODE_SERVING);
	node_wake(node);
	return 0;
}

void node_crash(brant_node *node)
{
	atomic_store(&node->phase, NODE_CRASHED);
	dismantle(node);
}

brant_system *brant_node_system(brant_node *node)
{
	return node->system;
}

int brant_node_load(brant_node *node, const char *module, brant_error *error)
{
	return modules_load(&node->modules, node->system, module, error);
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
	return dismantle(node);
}
