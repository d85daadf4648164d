/* Puts the layers together. stop.c takes them apart again. */
#include "mgmt/node/node.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "actors/types/registry.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/link/eal.h"
#include "mgmt/client/client.h"
#include "mgmt/client/reception.h"
#include "mgmt/config/key_file.h"
#include "mgmt/config/settings.h"
#include "mgmt/node/journal.h"
#include "mgmt/node/network.h"
#include "mgmt/node/record.h"
#include "mgmt/node/stop.h"
#include "mgmt/placement/placement.h"
#include "remoting/cluster/data/operator.h"
#include "remoting/cluster/topics/listing.h"

#define LOG_SOURCE "node"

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

static struct system_config system_config_of(brant_node *node)
{
	const brant_config *config = node->config;

	return (struct system_config){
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
}

static int create_system(brant_node *node, brant_error *error)
{
	struct system_config system = system_config_of(node);
	int rc;

	node_random(node, &system.incarnation, sizeof(system.incarnation));
	node_random(node, &system.seed, sizeof(system.seed));
	rc = system_create(&system, &node->system, error);
	if (rc == 0 && topics_open(node->system) < 0)
		return error_set(error, -ENOMEM, "out of memory for the topics");
	/* The table of keys has checked everything else that can be invalid. */
	return rc == -EINVAL ? config_blame(node->config, "memory.budget", rc, error) : rc;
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

/* Each step leaves what it made in the node, where node_dismantle() finds it. */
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
	node_dismantle(node);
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
		node_dismantle(node);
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

brant_system *brant_node_system(brant_node *node)
{
	return node->system;
}

int brant_node_load(brant_node *node, const char *module, brant_error *error)
{
	return modules_load(&node->modules, node->system, module, error);
}
