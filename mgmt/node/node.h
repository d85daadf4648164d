/* The parts of a running node, for the rest of the management plane. */
#ifndef MGMT_NODE_NODE_H
#define MGMT_NODE_NODE_H

#include <stdatomic.h>

#include "actors/persistence/journal.h"
#include "dataplane/link/cpus.h"
#include "mgmt/cluster/cluster.h"
#include "mgmt/config/config.h"
#include "mgmt/config/layout.h"
#include "mgmt/node/health.h"
#include "mgmt/node/modules.h"
#include "mgmt/node/monitor.h"
#include "mgmt/node/rebirth.h"
#include "mgmt/node/reload.h"
#include "remoting/remoting.h"

enum node_phase {
	NODE_STARTING,
	NODE_SERVING, /* Its modules have started. */
	NODE_STARTING_AGAIN,
	NODE_STOPPING,
	NODE_CRASHED, /* In the simulator. */
};

/**
 * What a node runs on: this machine, or the simulator. Whatever else a node is made of is the same
 * on both, and so reaches time, chance and the network only through here.
 */
struct platform {
	/* These are called once each, in this order. `stop` and `close` also follow a failure. */
	int (*open)(brant_node *node, brant_error *error); /* Before the system exists. */
	int (*open_link)(brant_node *node, brant_error *error);
	/** From here until `stop`, it calls node_receive() and node_tick(). */
	int (*start)(brant_node *node, brant_error *error);
	void (*stop)(brant_node *node);
	void (*close)(brant_node *node); /* Only the link and the system are left. */

	void (*send)(brant_node *node, struct net_address to, const void *data, size_t size);
	void (*wake)(brant_node *node);
	void (*random)(brant_node *node, void *bytes, size_t size);

	/* The last member list, for a node with a data directory. */
	int (*recall)(brant_node *node, uint64_t address, struct recollection *recollection,
		      brant_error *error);
	int (*remember)(brant_node *node, const struct recollection *recollection,
			brant_error *error);

	struct journal_config journal; /* Its three calls alone. Their owner is the node. */

	/* The simulator's alone. */
	void (*defer)(brant_node *node); /* Have rebirth_run_errand() called after this turn. */
	struct simulated_clock *clock;
	struct driver *driver;
	int log_fd;
	brant_message_list messages;
	const brant_module *const *modules; /* They start after the config's. Ends with NULL. */
};

/** Only `modules`, and what follows it, change while the management thread runs. */
struct brant_node {
	const struct platform *platform;
	brant_config *config;
	uint64_t started_ns;
	struct log *log;
	struct cpu_choice cpus; /* Empty if the lcores are not pinned. */
	struct layout layout;
	brant_system *system;
	bool system_runs;
	bool has_any_port; /* The kernel chose that of `listen`. */
	struct management *management;
	struct link *link; /* With `remoting`, NULL if the node does not listen. */
	struct remoting *remoting;
	struct cluster *cluster;
	struct canvassing *canvassing;
	struct inspection *inspections;    /* For other nodes, the newest first. */
	struct bench_station *bench;       /* From the first benchmark on. */
	struct client_node *client;        /* In client mode. */
	struct member_store *member_store; /* On a real machine. */
	struct {
		struct recorder *recorder;
		struct epitaphs *epitaphs;
		struct scribe *scribe; /* NULL if the record has no file. */
	} record;
	struct module_set modules;
	struct module_set backends; /* Modules that were loaded only for the journal. */
	pthread_mutex_t settings_lock;
	struct section *settings; /* What the modules' states borrow. Under that lock. */
	_Atomic enum node_phase phase;
	struct rebirth rebirth;
	struct reload reload;
	struct task *task; /* An operator's last. Set under the settings' lock. */
	struct health health;
	struct monitor monitor;
	struct {
		bool is_asked;
		void (*heed)(void *argument);
		void *argument;
	} dismissal; /* Under the settings' lock. */
};

/** As brant_node_start(). @p platform is borrowed. `*started` is set from the first step on. */
int node_start(const brant_config *config, const struct platform *platform, brant_node **started,
	       brant_error *error);
/** As brant_config_check(). */
int node_rehearse(const brant_config *config, const struct platform *platform, brant_error *error);
/** Free a simulated node, without running another handler. */
void node_crash(brant_node *node);

/* The management plane's protocols, which do no I/O. Thread: management, attached as @p ctx. */

/** A datagram arrived on the listening socket. Call node_tick() after. */
void node_receive(brant_node *node, struct net_address from, const void *data, size_t size,
		  uint64_t now_ns);
/** Do what is due; also after node_wake(). @return When something next is, or TIME_NEVER. */
uint64_t node_tick(brant_node *node, brant_ctx *ctx, uint64_t now_ns);
/** An operator wants this node to leave: tell the program that runs it. */
void node_dismiss(brant_node *node);
/** Tell the peers that this node is going. */
void node_leave(brant_node *node);

/* What those protocols ask of the platform. The argument is the node. */

/** Send a datagram from the listening socket. Thread: management. */
void node_send(void *argument, struct net_address to, const void *data, size_t size);
/** Have node_tick() called soon. Thread: any. */
void node_wake(void *argument);
/** Fill @p bytes: from the kernel's generator, or from the simulator's seed. Thread: any. */
void node_random(void *argument, void *bytes, size_t size);

#endif
