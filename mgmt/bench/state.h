/* A node's end of a run. Thread: management, which also runs the actor /system/bench. */
#ifndef MGMT_BENCH_STATE_H
#define MGMT_BENCH_STATE_H

#include "mgmt/bench/bench.h"
#include "mgmt/bench/load.h"
#include "mgmt/canvass/canvass.h"
#include "mgmt/control/json.h"

#define BENCH_LOG_SOURCE "bench"

enum step {
	STEP_OPEN, /* Until the peer has named its actors. */
	STEP_CONNECT,
	STEP_IDLE,
	STEP_WARM,
	STEP_MEASURE,
	STEP_DRAIN,
	STEP_CLOSE, /* Until the peer's actors are gone. */
};

/** What only the sender has. */
struct sending {
	struct bench_plan plan;
	struct bench_outcome *outcome; /* NULL once it is abandoned. */
	struct bench_outcome result;
	enum step step;
	uint64_t step_began_ns;
	struct canvass *canvass; /* The question that is open, if one is. */
	uint64_t asked_ns;
	bool is_asked_for_figures;
	json_t *peer_facts;
	json_t *own_readings; /* At each end of the measured time. */
	json_t *peer_readings;
};

/** It is made for the node's first run, and cleared for each. */
struct bench_station {
	brant_node *node;
	brant_ref actor; /* Nobody between runs. */
	json_int_t run;
	char peer[SYSTEM_NAME_MAX + 1];
	/* They run as the actor. A tick that returns false is the last. */
	bool (*tick)(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns);
	void (*end)(struct bench_station *station);
	bool is_ending;
	bool has_lost_target; /* The sender watches one of the receiver's actors. */
	brant_reason loss;

	uint64_t heard_ns; /* On the receiver, as are the next two. */
	bool has_spawned;
	int spawn_rc;
	struct sending sending;
	struct load load;
};

/* station.c */

/** Give @p outcome its first failure. @return false. */
bool outcome_fail(struct bench_outcome *outcome, const char *reason, const char *format, ...)
	PRINTF_LIKE(3, 4);
/** How many lcores a run can use here. */
unsigned station_lcores(const brant_node *node);
/** How long either end waits for the other. */
uint64_t station_patience_ns(const struct bench_station *station);
/**
 * Start /system/bench, if this node is free and can do what @p plan asks. The caller sets `tick`.
 * @return NULL, with the failure in @p outcome, if not.
 */
struct bench_station *station_open(brant_node *node, brant_ctx *ctx, const struct bench_plan *plan,
				   struct bench_outcome *outcome);

/* reading.c. Each returns a new object, or NULL without memory. */

/** What does not change in a run: the node's name and its link. */
json_t *read_facts(const struct bench_station *station);
/** The counters of the node and of each lcore in the run. */
json_t *read_figures(const struct bench_station *station);

/* report.c */

/** Describe a run that is over, from its readings. @return NULL without memory. */
json_t *report_make(const struct bench_station *station, json_int_t messages);

#endif
