/* A lock that is held for one burst at most. Unlike a spinlock, it lets lcores share a CPU. */
#ifndef DATAPLANE_LINK_LATCH_H
#define DATAPLANE_LINK_LATCH_H

#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>

#include "dataplane/util.h"

#define LATCH_SPINS 1000

struct latch {
	alignas(CACHE_LINE_BYTES) _Atomic bool taken;
};

static inline bool latch_try(struct latch *latch)
{
	/* Pairs with the release store in latch_release(). */
	return !atomic_load_explicit(&latch->taken, memory_order_relaxed) &&
	       !atomic_exchange_explicit(&latch->taken, true, memory_order_seq_cst);
}

static inline void latch_take(struct latch *latch)
{
	for (unsigned spins = 0; !latch_try(latch); spins++)
		if (spins >= LATCH_SPINS)
			sched_yield();
}

/** Take a latch that no other thread takes. With no fence, earlier stores are not waited for. */
static inline void latch_take_alone(struct latch *latch)
{
	atomic_store_explicit(&latch->taken, true, memory_order_relaxed);
	atomic_signal_fence(memory_order_seq_cst);
}

/** Wait until whoever holds the latch now has let go. */
static inline void latch_outwait(struct latch *latch)
{
	/* Pairs with the release store in latch_release(). */
	while (atomic_load(&latch->taken))
		sched_yield();
}

static inline void latch_release(struct latch *latch)
{
	atomic_store_explicit(&latch->taken, false, memory_order_release);
}

#endif
