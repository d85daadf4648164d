/* One sample of `top`: top_commands.c takes it, and top_report.c puts it into words. */
#ifndef MGMT_CONTROL_TOP_H
#define MGMT_CONTROL_TOP_H

#include "actors/diagnosis/hotspots.h"
#include "mgmt/control/waiting.h"

_Static_assert(TOP_LIMIT_MAX <= HOT_ACTORS_MAX, "one worker may have all the hottest");

/** A worker's counters, or how far they have moved. */
struct worker_figures {
	uint64_t busy_ns;
	uint64_t busy_passes;
	uint64_t handled;
	uint64_t sent;
	uint64_t received;
};

struct watched_worker {
	struct host *host;
	struct worker_figures figures;
	struct hotspots spots;
	struct naming naming; /* Of the senders that live on it. */
	uint64_t words[TOP_LIMIT_MAX * HOT_SENDERS];
	struct outline outlines[TOP_LIMIT_MAX * HOT_SENDERS];
};

struct ranked_actor {
	const struct hot_actor *actor;
	double rate; /* Messages a second. */
	double heat;
};

struct top {
	struct waiting waiting;
	enum {
		TOP_WATCHING,
		TOP_GATHERING,
		TOP_NAMING
	} stage;
	size_t limit;
	uint64_t began_ns;
	uint64_t span_ns; /* As planned, and then as it was. */
	uint64_t next_look_ns;
	brant_ledger before;
	brant_ledger after;
	size_t ranked_count;
	struct ranked_actor ranked[TOP_LIMIT_MAX];
	size_t worker_count;
	struct watched_worker workers[];
};

static inline double top_rate(const struct top *top, uint64_t count)
{
	return (double)count * 1e9 / (double)top->span_ns;
}

/** The worker of this node on which @p actor lives, if it is watched; or NULL. */
struct watched_worker *top_worker_of(struct top *top, brant_ref actor);
json_t *top_report(struct top *top);

#endif
