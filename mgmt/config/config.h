/* A node's settings. keys.c describes each field, and nothing else needs to know them all. */
#ifndef MGMT_CONFIG_CONFIG_H
#define MGMT_CONFIG_CONFIG_H

#include <brant/node.h>

#include "dataplane/link/link.h"
#include "mgmt/config/section.h"

#define CONFIG_KEYS_MAX 128
#define MAIN_SECTION "node" /* For the keys that need none. */

enum telemetry_choice {
	TELEMETRY_AUTO,
	TELEMETRY_ON,
	TELEMETRY_OFF,
};

enum kernel_link {
	KERNEL_LINK_UDP,
	KERNEL_LINK_TCP
};

/** A text is NULL while it is unset. A switch or a choice is a number. */
struct brant_config {
	char *name;
	char *cluster;
	char *listen;
	char *advertise;
	struct text_list seeds;
	uint64_t client;
	struct text_list peers;
	struct text_list roles;
	uint64_t lcores;
	char *cpus;
	uint64_t idle; /* An enum idle_policy. */
	char *port;
	char *port_address;
	char *port_gateway;
	uint64_t port_vlan;
	uint64_t port_offloads;
	uint64_t telemetry; /* An enum telemetry_choice. */
	uint64_t link;      /* An enum kernel_link. */
	struct text_list modules;
	struct text_list later_modules;
	char *data_dir;
	char *journal;
	char *key_file;
	char *control;
	uint64_t insecure;
	struct {
		uint64_t level; /* Counted from BRANT_DEBUG. */
	} log;
	struct {
		uint64_t budget_bytes;
		uint64_t high_mark_bytes;
		uint64_t hugepages; /* An enum eal_hugepages. */
		uint64_t dpdk_bytes;
	} memory;
	struct {
		uint64_t message_bytes;
		uint64_t actors;
		uint64_t asks;
	} limits;
	struct {
		uint64_t mtu_bytes;
		uint64_t heartbeat_ns;
		uint64_t silence_ns;
		uint64_t connect_ns;
		uint64_t gate_ns;
		uint64_t quarantine_ns;
		uint64_t queue_bytes;
		uint64_t allow_bench;
		uint64_t allow_stop;
		struct text_list allow_spawn;
	} remoting;
	struct {
		uint64_t strategy; /* An enum strategy. */
		uint64_t quorum_size;
		uint64_t heartbeat_ns;
		uint64_t pause_ns;
		uint64_t threshold;
		uint64_t min_seeds;
		char *name_servers;
	} membership;
	struct {
		uint64_t recoveries;
		uint64_t readers;
		uint64_t timeout_ns;
	} persistence;
	struct {
		uint64_t guarantee; /* Counted from BRANT_AT_MOST_ONCE. */
		uint64_t window;
		uint64_t outbox;
		uint64_t retry_ns;
	} delivery;
	struct {
		struct text_list durable;
		uint64_t keys;
		uint64_t requests;
		uint64_t gossip_ns;
		uint64_t repair_ns;
		uint64_t prune_ns;
	} data;
	uint64_t app_version;
	struct {
		uint64_t buffer;
		uint64_t wait_ns;
		uint64_t hot_rate;
	} sharding;
	struct {
		uint64_t timeout_ns;
	} shutdown;
	struct {
		uint64_t limit;
		uint64_t subscriptions;
		uint64_t backlog_bytes;
		uint64_t patience_ns;
		uint64_t gossip_ns;
	} topics;
	struct {
		uint64_t threshold_ns;
		uint64_t blocking_threshold_ns;
		uint64_t journal_threshold_ns;
		uint64_t live_timeout_ns;
	} watchdog;
	struct entries entries;

	/* How it was made, so that it can be made again. */
	struct source {
		char *key; /* NULL if the value is a file's path. */
		char *value;
	} * sources;
	size_t source_count;

	char *origins[CONFIG_KEYS_MAX];  /* "FILE:LINE" for each key that a file set. */
	unsigned lines[CONFIG_KEYS_MAX]; /* Where the file being read first set it. */
};

/** A wrong one changes nothing. @return As brant_config_set(). */
int config_assign(brant_config *config, struct assignment assignment, brant_error *error);
/** From here on, a key that is assigned twice with a line is a repeat. */
void config_begin_file(brant_config *config);

/** @return A deep copy, or NULL without memory. */
brant_config *config_copy(const brant_config *config);

/** Note a step for config_read_again(). @return 0 or -ENOMEM. */
int config_note_source(brant_config *config, const char *key, const char *value,
		       brant_error *error);
/** Make a config as @p config was made, from what its files hold now. Destroy it even on failure.
 */
int config_read_again(const brant_config *config, brant_config **fresh, brant_error *error);

/** Check the keys against each other. @return 0 or -EINVAL. */
int config_check(const brant_config *config, brant_error *error);

/** The key that takes the node off this machine, "listen" or "port"; or NULL. */
const char *config_exposure(const brant_config *config);

/** Whether any seed has to be looked up in DNS. */
bool config_has_named_seeds(const brant_config *config);

/** The value of `listen` or of a seed, which has been checked. Zeros for a name. */
struct net_address config_address(const char *text);

/** If a file set the key @p name, put its place in front of @p error. @return @p code. */
int config_blame(const brant_config *config, const char *name, int code, brant_error *error);

#endif
