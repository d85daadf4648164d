/* Waiting in any system's time, with a bound on livelocks. */
#ifndef ACTORS_TESTKIT_PATIENCE_H
#define ACTORS_TESTKIT_PATIENCE_H

#include <brant/testkit.h>

struct patience {
	brant_ctx *ctx;
	uint64_t deadline_ns;
	uint64_t steps_max;
	uint64_t steps; /* Since the clock last moved. */
	bool has_polled;
};

/** With 0, @p steps_max is the default. */
struct patience patience_begin(brant_ctx *ctx, uint64_t duration_ns, uint64_t steps_max);
/** Wait for some work and do it. @return 0, -ETIMEDOUT once the time is up, -ELOOP or -EPERM. */
int patience_step(struct patience *patience);

/** Whether the caller is the context's attached thread, outside any handler. */
bool can_wait(const brant_ctx *ctx);

#endif
