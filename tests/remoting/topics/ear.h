/* A subscriber and a publisher for the tests of topics. */
#ifndef TESTS_REMOTING_TOPICS_EAR_H
#define TESTS_REMOTING_TOPICS_EAR_H

#include <stdatomic.h>

#include "remoting/cluster/topics/listing.h"
#include "tests/support/rig.h"

#define EAR_SOURCES 8
#define SOURCE_SHIFT 32 /* A number is its source above its place, which counts from 1. */

/** A number, padded to any size. */
struct bulk {
	uint64_t value;
	char padding[];
};
BRANT_MESSAGE(bulk, 0x7c00, BRANT_TAIL(bulk, padding));
BRANT_EMPTY_MESSAGE(quit, 0x7c01); /* Unsubscribe. `go` ends the stashing. */

/** What one subscriber does and has heard. It must outlive the actor. */
struct ear {
	brant_subscription subscription;
	unsigned rooms; /* It also subscribes to "room-0" and so on. */
	bool is_stashing;
	_Atomic bool is_blocked;
	void (*on_number)(brant_ctx *ctx, struct ear *ear);

	brant_ref ref;
	int result;
	unsigned acknowledged;
	unsigned ended;
	uint32_t unaware;
	_Atomic uint64_t heard;
	uint64_t missed;
	uint64_t gaps;   /* That no `brant_topic_missed` explains. */
	uint64_t faults; /* Repeats, reorderings and wrong topics. */
	uint64_t last[EAR_SOURCES];
	brant_ref sender;
	const void *data;
};

void ear_spawn(brant_ctx *ctx, struct ear *ear, brant_spawn_options options);

/** Publish the numbers from @p first to @p last. */
void say(brant_ctx *ctx, brant_reach reach, const char *name, uint64_t first, uint64_t last);
/** The same from 1 on, each in @p size bytes. */
void say_bulk(brant_ctx *ctx, const char *topic, uint64_t count, size_t size);
/** Have an actor publish from 1 to @p count on "news", as fast as there is room. */
void crier_spawn(brant_ctx *ctx, uint64_t count, unsigned source, unsigned worker);

struct topic_totals totals_of(brant_ctx *ctx);

#endif
