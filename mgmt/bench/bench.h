/*
 * A benchmark between two running nodes. Its load takes the path of a user's messages. Its orders
 * and readings travel by canvass, so they get through whatever the load does.
 * Thread: management. Nothing here blocks.
 */
#ifndef MGMT_BENCH_BENCH_H
#define MGMT_BENCH_BENCH_H

#include <jansson.h>

#include <brant/node.h>

#define BENCH_SIZE_MIN_BYTES 8 /* The sequence number. */
#define BENCH_DEFAULT_SIZE_BYTES 32
#define BENCH_DEFAULT_DURATION_NS BRANT_SECONDS(5)
#define BENCH_DURATION_MIN_NS BRANT_MS(100)
#define BENCH_DURATION_MAX_NS BRANT_SECONDS(3600)

struct bench_plan {
	const char *peer; /* A name or IP:PORT. Copied. */
	uint64_t size_bytes;
	uint64_t lcores;      /* 0 for as many as both nodes have. */
	uint64_t duration_ns; /* Of the part that is measured. */
};

struct bench_outcome {
	bool is_ready;
	json_t *report;  /* The caller's. NULL after a failure. */
	char reason[32]; /* One word, or empty. */
	brant_error detail;
};

/** Load the peer. The zeroed @p outcome is borrowed until it is ready, which may be at once. */
void bench_start(brant_node *node, brant_ctx *ctx, const struct bench_plan *plan,
		 struct bench_outcome *outcome);
/** Take back an outcome that is not ready. The run winds down by itself. */
void bench_abandon(brant_node *node);
/** For the node, once its threads have ended and before canvassing_close(). */
void bench_close(brant_node *node);

/** Reason from the figures of a report. @return A new {"kind":WORD,"evidence":…,"advice":…}. */
json_t *bench_find_bottleneck(const json_t *report);

#endif
