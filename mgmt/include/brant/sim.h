/*
 * The simulator: whole nodes in one thread, on one simulated clock, joined by a network in memory.
 * All that happens follows from a seed. Nodes run only while the test waits, here or on the context
 * of any node.
 *
 * Thread: the one that made the simulation. Calls that wait, or start or end a node, return -EPERM
 * inside a handler or a condition. Errors are negative errno values, explained in `error`, which
 * may be NULL.
 */
#ifndef BRANT_SIM_H
#define BRANT_SIM_H

#include <brant/node.h>
#include <brant/testkit.h>

typedef struct brant_sim brant_sim;
/** A machine, on which a node runs or is down. It lasts as long as the simulation. */
typedef struct brant_sim_node brant_sim_node;

/** Zero means the default. */
typedef struct brant_sim_options {
	uint64_t seed;
	uint64_t steps_max; /* As the test kit's. */
} brant_sim_options;

/**
 * brant_sim_create(options, sim, error) makes a simulation whose nodes know the calling program's
 * message types. `options` may be NULL. Ownership: end it with brant_sim_finish().
 */
#define brant_sim_create(...)                                                                      \
	brant_sim_create_sized(__VA_ARGS__,                                                        \
			       (brant_message_list){ brant_messages_begin_, brant_messages_end_ }, \
			       sizeof(brant_sim_options))
BRANT_API int brant_sim_create_sized(const brant_sim_options *options, brant_sim **sim,
				     brant_error *error, brant_message_list messages,
				     size_t options_size);

/**
 * Stop the nodes that run, and free the simulation even if a check fails. NULL is harmless.
 * @return As brant_sim_stop().
 */
BRANT_API int brant_sim_finish(brant_sim *sim, brant_error *error);

/** What a node starts from. Both are copied, and may be NULL. */
typedef struct brant_sim_plan {
	/* Its `listen` is an address in the simulated network. Keys about hardware do nothing. */
	const brant_config *config;
	const brant_module *const *modules; /* They start after the config's. Ends with NULL. */
} brant_sim_plan;

/**
 * brant_sim_add(sim, plan, node, error) adds a machine, and starts a node on it.
 * @return As brant_node_start(), and then `*node` is NULL.
 */
#define brant_sim_add(...) brant_sim_add_sized(__VA_ARGS__, sizeof(brant_sim_plan))
BRANT_API int brant_sim_add_sized(brant_sim *sim, const brant_sim_plan *plan, brant_sim_node **node,
				  brant_error *error, size_t plan_size);

/**
 * The test's context on a node, for spawns, sends, asks and probes; NULL while the node is down.
 * Ownership: it ends with the node, like any other that is attached there, and their probes stop.
 */
BRANT_API brant_ctx *brant_sim_ctx(brant_sim_node *node);

/** brant_sim_ledger(node, ledger) reads the node's ledger; while it is down, as it ended. */
#define brant_sim_ledger(node, ledger) brant_sim_ledger_sized(node, ledger, sizeof(*(ledger)))
BRANT_API void brant_sim_ledger_sized(brant_sim_node *node, brant_ledger *ledger, size_t size);

/**
 * Stop a node as brant_node_stop() does, while the others run on. One that is down stays so.
 * @return 0, or -EPROTO if an actor did not stop, or a message or memory is not accounted for.
 */
BRANT_API int brant_sim_stop(brant_sim_node *node, brant_error *error);
/**
 * End a node at once. No handler or hook of an actor runs, and nothing more is sent. The modules'
 * `stop` does run, and that of stream stages, to free their memory.
 * @return 0, or -EPROTO if the ledger does not balance.
 */
BRANT_API int brant_sim_crash(brant_sim_node *node, brant_error *error);
/**
 * brant_sim_restart(node, plan, error) starts a node that is down, as a new incarnation. With a
 * NULL `plan` it keeps the last. @return As brant_node_start(), or -EALREADY if it runs.
 */
#define brant_sim_restart(...) brant_sim_restart_sized(__VA_ARGS__, sizeof(brant_sim_plan))
BRANT_API int brant_sim_restart_sized(brant_sim_node *node, const brant_sim_plan *plan,
				      brant_error *error, size_t plan_size);
/**
 * Let a node do nothing from now until @p duration_ns has passed, so 0 ends a pause. Its clock goes
 * on, and datagrams wait for it as they would in a socket.
 */
BRANT_API void brant_sim_pause(brant_sim_node *node, uint64_t duration_ns);

/** How datagrams fare from one machine to another. Zero means none, or no limit. */
typedef struct brant_sim_link {
	/* Chances for each datagram, from 0 to 1. */
	double loss;
	double duplication;
	double reordering; /* Of being held back, by up to `reordering_ns`. */

	uint64_t delay_ns;      /* 10 us by default. */
	uint64_t jitter_ns;     /* Up to this is added to every delay, which also reorders. */
	uint64_t reordering_ns; /* Four delays by default. */
	uint64_t bits_per_second;
	uint64_t queue_bytes; /* What may wait for that bandwidth; 256 KiB by default. */
	uint64_t mtu_bytes;   /* A larger IP packet vanishes. */
	double data_loss; /* A further chance, only for datagrams to data ports: 1 cuts those off.
			   */
} brant_sim_link;

/* These three act on one direction. For `from` or `to`, NULL means every machine there now is. */

/**
 * brant_sim_set_link(sim, from, to, link, error). With two NULLs it holds for later machines too.
 * A NULL `link` is the default. @return 0, or -EINVAL for a chance that is not from 0 to 1.
 */
#define brant_sim_set_link(...) brant_sim_set_link_sized(__VA_ARGS__, sizeof(brant_sim_link))
BRANT_API int brant_sim_set_link_sized(brant_sim *sim, brant_sim_node *from, brant_sim_node *to,
				       const brant_sim_link *link, brant_error *error,
				       size_t link_size);
/** Lose all that is sent until brant_sim_heal(). What is already on its way arrives. */
BRANT_API void brant_sim_cut(brant_sim *sim, brant_sim_node *from, brant_sim_node *to);
BRANT_API void brant_sim_heal(brant_sim *sim, brant_sim_node *from, brant_sim_node *to);

/**
 * How a machine's journal fares. Zero means none. Its store is in memory and outlasts the node,
 * unless the URL is `memory:`. All who name one `postgresql://` URL share one store.
 */
typedef struct brant_sim_journal {
	uint64_t delay_ns;  /* To the store, and again back; 100 us by default. */
	uint64_t jitter_ns; /* Up to this is added to every delay. */
	/* Chances for each call, from 0 to 1. The node cannot tell the two apart. */
	double failure;              /* Nothing is read or written. */
	double failure_after_commit; /* A write fails, and yet it is stored. */
	bool is_unreachable;         /* Calls wait for `persistence.timeout`, and then fail. */
} brant_sim_journal;

/**
 * brant_sim_set_journal(node, journal, error) holds across restarts. A NULL `journal` is the
 * default. @return 0, or -EINVAL for a chance that is not from 0 to 1.
 */
#define brant_sim_set_journal(...) \
	brant_sim_set_journal_sized(__VA_ARGS__, sizeof(brant_sim_journal))
BRANT_API int brant_sim_set_journal_sized(brant_sim_node *node, const brant_sim_journal *journal,
					  brant_error *error, size_t journal_size);

/** Let @p duration_ns pass, and do all that is due by then. @return 0, or -ELOOP on a livelock. */
BRANT_API int brant_sim_run(brant_sim *sim, uint64_t duration_ns, brant_error *error);
/**
 * Run until @p holds, which is asked before every step, returns true.
 * @return 0; -ETIMEDOUT once @p within_ns has passed; or -ELOOP.
 */
BRANT_API int brant_sim_run_until(brant_sim *sim, bool (*holds)(void *argument), void *argument,
				  uint64_t within_ns, brant_error *error);

/** The clock that brant_now() reads on every node. */
BRANT_API uint64_t brant_sim_now(const brant_sim *sim);
/** A number that follows from the seed, for the test's own choices. */
BRANT_API uint64_t brant_sim_random(brant_sim *sim);

/** As brant_kit_log() and brant_kit_expect_log(), for the lines of all the nodes. */
BRANT_API const char *brant_sim_log(brant_sim *sim);
BRANT_API int brant_sim_expect_log(brant_sim *sim, const char *text, brant_error *error);

/**
 * A hash of every step, datagram, ledger and log line so far. A replay with the same build of Brant
 * gives the same one.
 */
BRANT_API uint64_t brant_sim_digest(brant_sim *sim);

#endif
