/*
 * The actors that make and take the load. Each lcore of the sender streams to one of the receiver.
 * They send with the public calls alone, and leave their figures where management can read them.
 */
#ifndef MGMT_BENCH_LOAD_H
#define MGMT_BENCH_LOAD_H

#include "actors/system.h"
#include "mgmt/bench/histogram.h"
#include "remoting/endpoint/holdup.h"

#define STREAM_SINKS 16
#define STREAM_ECHO STREAM_SINKS /* Its place among the targets. */

enum load_phase {
	LOAD_CONNECTING, /* Round trips have begun, and are not recorded. */
	LOAD_IDLE,
	LOAD_WARMING,
	LOAD_MEASURED,
	LOAD_OVER,
};

/** One lcore's part. */
struct stream {
	/* Fixed before the actors that use them start. */
	alignas(CACHE_LINE_BYTES) struct load *load;
	unsigned lcore;
	brant_ref targets[STREAM_SINKS + 1]; /* On the receiver. */

	/* Written by the lcore. */
	struct counter messages; /* Sent, or received. */
	struct counter checksum;
	struct counter disordered;
	struct counter round_trips;
	struct counter holdups[HOLDUP_KINDS]; /* How often a look found each. */
	_Atomic pid_t thread_id;
	_Atomic unsigned senders_done; /* Publishes the counters. Of the producer and the pinger. */
	_Atomic int error;             /* A negative errno, once an actor cannot go on. */
};

struct load {
	size_t size_bytes;
	unsigned stream_count;
	_Atomic enum load_phase phase;
	struct histogram idle_trips;
	struct histogram loaded_trips;
	struct stream streams[SYSTEM_LCORES_MAX];
};

/* Each starts children of the calling actor for every stream. @return As brant_spawn(). */

int load_spawn_targets(brant_ctx *ctx, struct load *load);
int load_spawn_pingers(brant_ctx *ctx, struct load *load);
int load_spawn_producers(brant_ctx *ctx, struct load *load);

#endif
