/* Making and ending a system: what the management plane and the tests use. */
#ifndef ACTORS_SYSTEM_H
#define ACTORS_SYSTEM_H

#include <brant/persistence.h>
#include <brant/system.h>

#include "actors/cluster/replicated.h"
#include "dataplane/log.h"
#include "dataplane/worker.h"

#define SYSTEM_LCORES_MAX 64
#define SYSTEM_NAME_MAX 63 /* Bytes in a node's name. */

#define SYSTEM_DEFAULT_BUDGET_BYTES MIB(1024)
#define SYSTEM_DEFAULT_HIGH_MARK_BYTES KIB(256)
#define SYSTEM_DEFAULT_MESSAGE_MAX_BYTES MIB(16)
#define SYSTEM_DEFAULT_ACTORS_MAX (1U << 24)
#define SYSTEM_DEFAULT_ASKS_MAX 65536U
#define SYSTEM_DEFAULT_WARDS_MAX 16384U
#define SYSTEM_DEFAULT_STALL_NS BRANT_SECONDS(1)
#define SYSTEM_BUDGET_MIN_BYTES_PER_LCORE MIB(4)

#define DELIVERY_DEFAULT_WINDOW 1024U
#define DELIVERY_DEFAULT_OUTBOX_MAX 100000U
#define DELIVERY_DEFAULT_RETRY_NS BRANT_SECONDS(1)

#define SHARDING_DEFAULT_BUFFER_MAX 100000U
#define SHARDING_DEFAULT_WAIT_NS BRANT_SECONDS(30)

#define TOPICS_DEFAULT_MAX 1000000U
#define TOPICS_DEFAULT_SUBSCRIPTIONS_MAX 4000000U
#define TOPICS_DEFAULT_BACKLOG_BYTES MIB(4)
#define TOPICS_DEFAULT_PATIENCE_NS BRANT_SECONDS(1)
#define TOPICS_DEFAULT_GOSSIP_NS BRANT_SECONDS(2)

#define SYSTEM_DEFAULT_BLOCKING_THREADS 16
#define SYSTEM_DISPATCHERS_MAX 32
#define SYSTEM_POOL_THREADS_MAX 256
#define DEPLOYMENT_URGENT_TYPES_MAX 8

/** A named dispatcher: a group of lcores or, with none, a pool of threads. */
struct dispatcher_config {
	const char *name; /* "blocking" and "io" resize the built-in pools. */
	uint64_t lcores;  /* A bit for each. */
	unsigned threads;
};

/** What the operator says of the actors at a path. Zero leaves the code's choice. */
struct deployment {
	const char *path; /* "/user/a". Its names may hold '*' and '?'. */
	const char *dispatcher;
	bool has_mailbox;
	brant_mailbox mailbox;
	unsigned mailbox_capacity;
	unsigned stash_capacity;
	const char *const *urgent_types; /* Names of messages that go first, in this order. */
	unsigned urgent_type_count;
	brant_router router;
	brant_guarantee guarantee;
	_Atomic uint64_t new_sizes; /* Of its router, since a reload; see routers/sizes.h. */
};

struct host;
struct parcel;
struct route;

struct sharding_config {
	uint64_t app_version;
	_Atomic uint64_t buffer_max; /* Messages that wait, for one type on one lcore. */
	_Atomic uint64_t wait_ns;
	/** Starts the placement agent, when another node's asks for it. Thread: an lcore. */
	int (*summon)(brant_ctx *ctx);
	int (*summon_reception)(brant_ctx *ctx); /* The same, for a client. */
	/** On a client, it stands in for the hook `find`. */
	brant_reason (*find_contact)(struct host *host, struct parcel *parcel,
				     struct route **route);
	_Atomic uint64_t hot_rate; /* Of an lcore whose load is worth spreading; 0 for none. */
	bool expects_others;       /* Its seeds name other nodes. */
};

struct topics_config {
	uint64_t topics_max; /* Topics, groups and paths with a subscriber on this node. */
	uint64_t subscriptions_max;
	uint64_t backlog_bytes;
	uint64_t patience_ns;
	uint64_t gossip_ns;
};

struct delivery_config {
	brant_guarantee guarantee;
	unsigned window;             /* Messages on their way to one path. */
	_Atomic unsigned outbox_max; /* Unconfirmed, for one path. */
	_Atomic uint64_t retry_ns;
};

/** Runs a simulated system beside others, so that a wait in any of them moves them all. */
struct driver {
	struct waker waker;
	/** As system_wait(). */
	bool (*wait)(struct driver *driver, uint64_t deadline_ns);
	uint64_t seed;           /* What a failed expectation names. */
	size_t unreturned_bytes; /* Of the budget, once the system has been destroyed. */
};

/** Zero means the default. */
struct system_config {
	const char *name;     /* Copied. */
	uint64_t incarnation; /* The first. Random by default. */
	unsigned lcores;
	const unsigned *cpus; /* One for each lcore, copied; NULL leaves them unpinned. */
	enum idle_policy idle;
	size_t budget_bytes;
	size_t high_mark_bytes;
	_Atomic size_t message_max_bytes;
	_Atomic unsigned actors_max;  /* On each lcore. */
	_Atomic unsigned asks_max;    /* Pending for each actor. */
	bool peers_may_stop;          /* Whether other nodes may stop and kill this one's actors. */
	const char *const *spawnable; /* The actor types that they may spawn. Borrowed. */
	unsigned spawnable_count;
	const char *const *roles; /* Borrowed. */
	unsigned role_count;
	unsigned wards_max; /* Actors that were spawned here by type name. */
	struct log *log;    /* Borrowed; NULL discards. */
	/* With a clock the system has no threads: its owner calls system_step() and moves time. */
	struct simulated_clock *clock;
	/* With a clock, one that is not 0 shuffles the order of work, the same way each time. */
	uint64_t seed;
	struct driver *driver;                       /* Borrowed. With a clock, and optional. */
	const struct dispatcher_config *dispatchers; /* Borrowed, like the deployments. */
	unsigned dispatcher_count;
	const struct deployment *deployments;
	unsigned deployment_count;
	struct data_config data;
	struct delivery_config delivery;
	struct sharding_config sharding;
	struct topics_config topics;
	_Atomic uint64_t stall_ns; /* A handler on an lcore that takes this long has stalled. */
	_Atomic uint64_t
		blocking_stall_ns; /* The same on any other thread. By default none ever has. */
	_Atomic uint64_t journal_stall_ns; /* A call of the store that takes this long is slow. */
	/** Overwrites the defaults of a module's settings in its @p state. Thread: any attached. */
	int (*configure_module)(void *owner, const brant_module *module, void *state,
				brant_error *error);
	void *owner;
	/* Run on each lcore's thread, first and last. */
	void (*lcore_enter)(void);
	void (*lcore_leave)(void);
};

/** Make the workers but do not run them, so that higher layers can add their stages. */
int system_create(const struct system_config *given, brant_system **created, brant_error *error);
/** Start the lcores' threads. */
int system_start(brant_system *system, brant_error *error);
/**
 * Stop the actors under /user and then those under /system, waiting up to @p timeout_ns for each
 * of the two, and then the modules, while the workers keep running. Thread: not a worker.
 * @return 0, or -ETIMEDOUT: then the modules stop only once no handler can run, in system_halt().
 */
int system_stop_actors(brant_system *system, uint64_t timeout_ns);
/**
 * End the threads. After this the calling thread may use any lcore's context to clean up.
 * @return 0, or -ETIMEDOUT if a handler is stuck: then nothing of the system may be freed.
 */
int system_halt(brant_system *system);
/** Free a system that was halted or never started, once every thread has detached. */
void system_destroy(brant_system *system);

/** Run one pass of every worker of a system with a simulated clock. @return Nonzero on work. */
unsigned system_step(brant_system *system);
/** When such a system's next timer is due, or TIME_NEVER. */
uint64_t system_next_timer_ns(brant_system *system);
/**
 * Run such a system, or all of its driver's, moving the time on until there has been some work or
 * @p deadline_ns has come. @return Whether there was work.
 */
bool system_wait(brant_system *system, uint64_t deadline_ns);
/** Let time pass, real or simulated, while the workers run. Thread: not a worker. */
void system_sleep(brant_system *system, uint64_t duration_ns);

uint64_t system_incarnation(const brant_system *system);
size_t system_message_max_bytes(const brant_system *system);
struct log *system_log(const brant_system *system);
struct type_registry *system_types(const brant_system *system);
brant_ctx *system_lcore(const brant_system *system, unsigned index);

/**
 * The loop behind a context. An attached thread with an event loop of its own waits on its
 * `wake_fd` for as long as worker_doze() allows.
 */
struct worker *ctx_worker(brant_ctx *ctx);

struct system_status {
	size_t budget_bytes;
	size_t used_bytes;
	uint64_t actors;
	uint64_t asks_pending;
	struct {
		uint64_t actors;
		uint64_t handled;
		uint64_t busy_ns;
	} lcores[SYSTEM_LCORES_MAX];
};

/** Thread: any. */
void system_read_status(brant_system *system, struct system_status *status);

#endif
