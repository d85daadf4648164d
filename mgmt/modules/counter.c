/* Persistent counters at /sharded/counter/ID. */
#include <errno.h>

#include <brant/persistence.h>
#include <brant/sharding.h>

#include "counter.h"

struct counted {
	int64_t amount;
};
BRANT_MESSAGE(counted, 0x7b000003, BRANT_FIELDS(BRANT_FIELD(counted, amount)));

struct counter {
	int64_t value;
};

static void counter_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct add *add = BRANT_AS(command, add);
	const struct counter *self = state;
	int64_t sum;

	if (!add || __builtin_add_overflow(self->value, add->amount, &sum)) {
		brant_unhandled(ctx);
		return;
	}
	if (add->amount)
		BRANT_PERSIST(ctx, counted, .amount = add->amount);
	if (!brant_is_nobody(command->sender))
		BRANT_REPLY(ctx, total, .value = sum);
}

static int counter_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct counted *counted = BRANT_AS(event, counted);
	struct counter *self = state;

	(void)ctx;
	if (!counted)
		return -ENOMSG;
	self->value += counted->amount;
	return 0;
}

BRANT_PERSISTENT(counter, counter_decide, counter_apply, .snapshot_every = 1000);

static int counter_start(brant_ctx *ctx)
{
	static const brant_entity_type counters = { .actor = &counter.actor };

	return brant_shard(ctx, &counters);
}

BRANT_MODULE(counter, counter_start);
