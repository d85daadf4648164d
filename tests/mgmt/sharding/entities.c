/* The hiker and the diarist. */
#include <stdio.h>
#include <stdlib.h>

#include <brant/behaviour.h>
#include <brant/persistence.h>

#include "tests/mgmt/sharding/trail.h"

#define STEPS_PER_ERRAND 4

/* What entities ask of each other. The answer is the same again. */
struct favour {
	uint64_t tag;
};
BRANT_MESSAGE(favour, 0x7583);

/* An open ask. */
struct open_errand {
	uint64_t tag; /* Or 0. */
	brant_ref asker;
};

struct hiker {
	struct tally tally;
	struct open_errand errand;
};

struct diarist {
	struct tally tally;
};

/* Kept out of their histories, and so only right while nothing fails. */
static struct open_errand diarist_errands[TRAIL_IDS];
static uint64_t last_tag;

void entities_begin(void)
{
	memset(diarist_errands, 0, sizeof(diarist_errands));
	last_tag = 0;
}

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
		BRANT_REPLY(ctx, milepost, tally, entity);
}

/* Half of them go to the same shard, or to the asker itself. */
static void begin_errand(brant_ctx *ctx, struct open_errand *errand)
{
	unsigned other = roll(2) ? own_id(ctx) % TRAIL_SHARDS : roll(TRAIL_ENTITIES);
	char path[32];

	sprintf(path, "/sharded/%s/%u", trail_type_of(other)->actor->name, other % TRAIL_IDS);
	last_tag++;
	if (brant_ask(ctx,
		      &(brant_letter){ .path = path,
				       BRANT_BODY(favour, last_tag),
				       .tag = last_tag,
				       .timeout_ns = BRANT_SECONDS(trail.is_gentle ? 5 : 1) }) == 0)
		*errand = (struct open_errand){ last_tag, brant_self(ctx) };
}

static void end_errand(brant_ctx *ctx, struct open_errand *errand, const brant_msg *outcome)
{
	const struct brant_ask_failed *failed = BRANT_AS(outcome, brant_ask_failed);

	if (errand->tag != brant_tag(ctx) ||
	    (!failed && BRANT_AS(outcome, favour)->tag != errand->tag))
		fleet_condemn("entity %u has an outcome that it does not await", own_id(ctx));
	if (failed && trail.is_gentle)
		fleet_condemn("an ask of entity %u fails: %s", own_id(ctx),
			      brant_reason_name(failed->reason));
	trail.moved_errands += !brant_ref_equal(errand->asker, brant_self(ctx));
	errand->tag = 0;
	brant_unstash_all(ctx);
}

/* @return Whether @p msg is a step that is to be taken now. */
static bool run_errands(brant_ctx *ctx, struct open_errand *errand, const brant_msg *msg,
			bool may_begin)
{
	const struct step *step = BRANT_AS(msg, step);

	if (brant_tag(ctx)) {
		end_errand(ctx, errand, msg);
	} else if (!step) {
		BRANT_REPLY(ctx, favour, BRANT_AS(msg, favour)->tag);
	} else if (errand->tag) {
		brant_stash(ctx);
	} else {
		if (may_begin && trail.has_errands && step->number && roll(STEPS_PER_ERRAND) == 0)
			begin_errand(ctx, errand);
		return true;
	}
	return false;
}

static void hiker_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct step *step = BRANT_AS(msg, step);
	struct hiker *self = state;
	struct tally *tally = &self->tally;

	if (!run_errands(ctx, &self->errand, msg, true))
		return;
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
	struct tally tally = ((const struct diarist *)state)->tally;
	unsigned entity = TRAIL_DIARIST + own_id(ctx);
	struct step step;

	if (!run_errands(ctx, &diarist_errands[own_id(ctx)], command, trail.is_gentle))
		return;
	step = *BRANT_AS(command, step);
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
					.state_size = sizeof(struct hiker),
					.receive = hiker_receive,
					.post_stop = hiker_stop };
BRANT_PERSISTENT(diarist, diarist_decide, diarist_apply, .recovered = diarist_recovered,
		 .snapshot_every = 7);

const brant_entity_type trail_hikers = { &hiker, TRAIL_SHARDS, shard_of, .idle_ns = BRANT_NEVER,
					 .is_flat = true };
const brant_entity_type trail_diarists = { &diarist.actor, TRAIL_SHARDS, .shard_of = shard_of };
