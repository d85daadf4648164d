/*
 * A till whose takings outlast the node.
 *
 *     brantd --module ./till.so --data-dir ./data &
 *     brantctl ready
 *     brantctl ask /user/till pay '{"cents":250}'
 */
#include <errno.h>

#include <brant/persistence.h>

#include "till.h"

struct paid {
	uint32_t cents;
};
BRANT_MESSAGE(paid, 0x1202, BRANT_FIELDS(BRANT_FIELD(paid, cents)));

struct till {
	uint64_t cents;
};

static void till_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct pay *pay = BRANT_AS(command, pay);
	const struct till *till = state;

	if (!pay) {
		brant_unhandled(ctx);
		return;
	}
	if (pay->cents)
		BRANT_PERSIST(ctx, paid, .cents = pay->cents);
	BRANT_REPLY(ctx, takings, .cents = till->cents + pay->cents);
}

static int till_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	const struct paid *paid = BRANT_AS(event, paid);
	struct till *till = state;

	(void)ctx;
	if (!paid)
		return -ENOMSG;
	till->cents += paid->cents;
	return 0;
}

BRANT_PERSISTENT(till, till_decide, till_apply, .snapshot_every = 1000);

static int till_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &till.actor, &(brant_spawn_options){ .name = "till" }, NULL);
}
BRANT_MODULE(till, till_start);
