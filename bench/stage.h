/*
 * The stage that a case plays on: a node, and a driver actor that starts work and adds up the
 * results. After the first failure every call but stage_close() does nothing, so a case reads
 * straight through.
 */
#ifndef BENCH_STAGE_H
#define BENCH_STAGE_H

#include <brant/node.h>

#include "shim.h"

/** What every local case sends. */
struct number {
	uint64_t value;
};
BRANT_MESSAGE(number, 0x1000);

/** Asks an actor to reply with its tally as a number, and to start a new one. */
BRANT_EMPTY_MESSAGE(report, 0x1001);

/** Runs in the driver. What it spawns can reach the driver with stage_result(). */
typedef int job_fn(brant_ctx *ctx, void *subject, uint64_t n);

struct setting {
	const char *key;
	const char *value;
};

struct stage {
	struct bench *bench;
	brant_node *node;
	brant_ctx *ctx;
	brant_ref driver;
};

/** Work that can be made as long as it needs to be: `start` gets a number of steps. */
struct workload {
	void *subject;
	job_fn *start;
	uint64_t results; /* How many end a round. */
	uint64_t steps_min;
	uint64_t items_per_step;
	/** Runs after each round, untimed, with the sum of the results. */
	void (*check)(struct stage *stage, void *subject, uint64_t steps, uint64_t sum);
};

void bench_fail(struct bench *bench, const char *format, ...) __attribute__((format(printf, 2, 3)));

static inline bool bench_failed(const struct bench *bench)
{
	return bench->failure[0];
}

/** The same clock in every process of the machine. */
uint64_t wall_clock_ns(void);
void sort_times(uint64_t *times_ns, size_t count);

/** Start a node with the case's lcores. @p settings ends with a zeroed one, or is NULL. */
void stage_open(struct stage *stage, struct bench *bench, const struct setting *settings);
/** The same for as many actors as `--actors` says. Ten million get the budget that they need. */
void stage_open_crowded(struct stage *stage, struct bench *bench);
/** Wait until the ledger is at rest, and check that it balances with nothing lost or refused. */
void stage_check_ledger(struct stage *stage);
/** Check the ledger, and stop the node. */
void stage_close(struct stage *stage);

/** Have the driver call @p start, and wait for that many @p results. @return Their sum. */
uint64_t stage_run(struct stage *stage, job_fn *start, void *subject, uint64_t n, uint64_t results);
/** Send `report` to each of the @p actors. @return The sum of their tallies. */
uint64_t stage_tally(struct stage *stage, const brant_ref *actors, size_t count);
void stage_expect(struct stage *stage, const char *what, uint64_t got, uint64_t expected);

/** Warm up with growing rounds, then time one. @return Its items per second. */
double stage_measure(struct stage *stage, const struct workload *workload);
/** The same, but nothing is reported, so a stage_measure() may follow. */
double stage_rehearse(struct stage *stage, const struct workload *workload);
/** stage_measure(), reported as `items_per_second`. */
void stage_measure_rate(struct stage *stage, const struct workload *workload);

static inline int stage_result(brant_ctx *ctx, uint64_t value)
{
	return BRANT_TELL(ctx, brant_parent(ctx), number, value);
}

static inline int spawn_on(brant_ctx *ctx, unsigned lcore, const brant_actor_type *type,
			   const void *state, brant_ref *ref)
{
	brant_spawn_options options = { .state = state,
					.placement = BRANT_PLACE_WORKER,
					.worker = lcore };

	return brant_spawn(ctx, type, &options, ref);
}

/** Reply to `report` with @p tally, and clear it. Anything else is unhandled. */
static inline void answer_report(brant_ctx *ctx, const brant_msg *msg, uint64_t *tally)
{
	if (!BRANT_AS(msg, report)) {
		brant_unhandled(ctx);
		return;
	}
	BRANT_REPLY(ctx, number, *tally);
	*tally = 0;
}

/** 1 + 2 + ... + n, wrapping round as a running sum does. */
static inline uint64_t sum_up_to(uint64_t n)
{
	return n % 2 ? n * ((n + 1) / 2) : n / 2 * (n + 1);
}

#endif
