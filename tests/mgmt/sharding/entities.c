/* The hiker and the diarist. */
#include <stdlib.h>

#include <brant/persistence.h>

#include "tests/mgmt/sharding/trail.h"

struct diarist {
	struct tally tally;
};

static unsigned own_id(const brant_ctx *ctx)
{
	return strtoul(brant_entity_id(ctx, NULL), NULL, 10);
}

static uint64_t shard_of(const char *id, size_t size)
{
	return id[size - 1] - '0';
}

static void answer(brant_ctx *ctx, const brant_msg *msg, unsigned entity, struct tally tally)
{
	if (!brant_is_nobody(msg->sender))
		BRANT_REPLY(ctx, progress, tally, entity);
}

static void hiker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct step *step = BRANT_AS(msg, step);
	struct tally *tally = state;

	judge_step(ctx, own_id(ctx), tally, step);
	if (step->number)
		*tally = tally_after(*tally, step);
	answer(ctx, msg, own_id(ctx), *tally);
}

static void hiker_stop(brant_ctx *ctx, void *state)
{
	(void)state;
	judge_stop(ctx, own_id(ctx));
}

static void diarist_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	struct step step = *BRANT_AS(command, step);
	struct tally tally = ((const struct diarist *)state)->tally;
	unsigned entity = TRAIL_DIARIST + own_id(ctx);

	step.life = judge_step(ctx, entity, &tally, &step);
	if (step.number) {
		brant_persist(ctx, &(brant_event){ BRANT_ID(step), &step, .size = sizeof(step) });
		tally = tally_after(tally, &step);
	}
	answer(ctx, command, entity, tally);
	/* So that moves meet entities that are stopping anyway. */
	if (step.number && brant_random(ctx) % 16 == 0)
		brant_passivate(ctx);
}

static int diarist_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	struct diarist *self = state;

	(void)ctx;
	self->tally = tally_after(self->tally, BRANT_AS(event, step));
	return 0;
}

static void diarist_recovered(brant_ctx *ctx, const void *state)
{
	judge_recovery(ctx, TRAIL_DIARIST + own_id(ctx), &((const struct diarist *)state)->tally);
}

static const brant_actor_type hiker = { .name = "hiker",
					.state_size = sizeof(struct tally),
					.receive = hiker_receive,
					.post_stop = hiker_stop };
BRANT_PERSISTENT(diarist, diarist_decide, diarist_apply, .recovered = diarist_recovered,
		 .snapshot_every = 7);

const brant_entity_type trail_hikers = { &hiker, TRAIL_SHARDS, shard_of, .idle_ns = BRANT_NEVER,
					 .is_flat = true };
const brant_entity_type trail_diarists = { &diarist.actor, TRAIL_SHARDS, .shard_of = shard_of };
