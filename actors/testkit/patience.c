#include "actors/testkit/patience.h"

#include <errno.h>

#include "actors/host.h"

struct patience patience_begin(brant_ctx *ctx, uint64_t duration_ns, uint64_t steps_max)
{
	return (struct patience){ .ctx = ctx,
				  .deadline_ns = time_after(brant_now(ctx), duration_ns),
				  .steps_max = steps_max ?: BRANT_KIT_DEFAULT_STEPS_MAX };
}

int patience_step(struct patience *patience)
{
	uint64_t now_ns = brant_now(patience->ctx);
	int rc;

	/* Simulated time stops at the deadline, so that what is due then still counts. */
	if (now_ns > patience->deadline_ns && patience->has_polled)
		return -ETIMEDOUT;
	if (patience->steps >= patience->steps_max)
		return -ELOOP;
	rc = brant_poll(patience->ctx, patience->deadline_ns - MIN(now_ns, patience->deadline_ns));
	patience->has_polled = true;
	patience->steps = brant_now(patience->ctx) == now_ns ? patience->steps + 1 : 0;
	return rc == 0 ? -ETIMEDOUT : MIN(rc, 0);
}

bool can_wait(const brant_ctx *ctx)
{
	return host_is_mine(host_of(ctx)) && host_is_outside(host_of(ctx));
}
