/* Actors for top, actors and inspect to find. Work is a sleep, which holds a worker at no cost. */
#include <stdio.h>
#include <unistd.h>

#include <brant/behaviour.h>
#include <brant/fsm.h>
#include <brant/sharding.h>

#define ROUND_NS BRANT_MS(10)
#define ODD_NAME "\xff\xc2\x9b\"\\'%41"

struct visit {
	uint32_t us;
};
BRANT_MESSAGE(visit, 0x7b100001, BRANT_FIELDS(BRANT_FIELD(visit, us)));

/* Spawn children on every lcore: "b0", "b1" and so on, and then some with no name. */
struct breed {
	uint32_t named;
	uint32_t unnamed;
	uint32_t odd;
};
BRANT_MESSAGE(breed, 0x7b100002,
	      BRANT_FIELDS(BRANT_FIELD(breed, named), BRANT_FIELD(breed, unnamed),
			   BRANT_FIELD(breed, odd)));

/* Watch whoever is at the path, and visit it `count` times in every round. */
struct pester {
	char path[96];
	uint32_t count;
	uint32_t us;
	bool asks;
};
BRANT_MESSAGE(pester, 0x7b100003,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(pester, path), BRANT_FIELD(pester, count),
			   BRANT_FIELD(pester, us), BRANT_FIELD(pester, asks)));

BRANT_EMPTY_MESSAGE(trip, 0x7b100004);
BRANT_EMPTY_MESSAGE(hoard, 0x7b100005);
BRANT_EMPTY_MESSAGE(round, 0x7b100006);

struct booth {
	brant_ref target;
	uint32_t count;
	uint32_t us;
	bool asks;
};

static const brant_actor_type booth;

static void spawn_booth(brant_ctx *ctx, const char *name, unsigned worker)
{
	brant_spawn(ctx, &booth,
		    &(brant_spawn_options){
			    .name = name, .placement = BRANT_PLACE_WORKER, .worker = worker },
		    NULL);
}

static void breed(brant_ctx *ctx, const struct breed *order)
{
	char name[32];

	/* Backwards, so that the order of birth is not that of a listing. */
	for (uint32_t i = order->named; i-- > 0;) {
		snprintf(name, sizeof(name), "b%u", i);
		spawn_booth(ctx, name, i);
	}
	for (uint32_t i = 0; i < order->unnamed; i++)
		spawn_booth(ctx, NULL, i);
	for (uint32_t i = 0; i < order->odd; i++) {
		snprintf(name, sizeof(name), "%s%u", ODD_NAME, i);
		spawn_booth(ctx, name, i);
	}
	BRANT_REPLY(ctx, visit, 0);
}

static void hoard_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	brant_stash(ctx);
}

static void pay_visit(brant_ctx *ctx, const struct booth *self)
{
	if (self->asks)
		brant_ask(ctx, &(brant_letter){ .to = self->target, BRANT_BODY(visit, self->us) });
	else
		BRANT_TELL(ctx, self->target, visit, self->us);
}

static void booth_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_identity *identity = BRANT_AS(msg, brant_identity);
	const struct pester *pester = BRANT_AS(msg, pester);
	const struct visit *visit = BRANT_AS(msg, visit);
	struct booth *self = state;

	if (visit && visit->us) {
		usleep(visit->us);
	} else if (msg->type == BRANT_ID(breed)) {
		breed(ctx, BRANT_AS(msg, breed));
	} else if (pester) {
		*self = (struct booth){ .count = pester->count,
					.us = pester->us,
					.asks = pester->asks };
		brant_ask(ctx, &(brant_letter){ .path = pester->path,
						BRANT_BODY(brant_identify, 0),
						.timeout_ns = BRANT_SECONDS(60) });
	} else if (identity) {
		self->target = identity->actor;
		brant_watch(ctx, self->target);
		brant_schedule(ctx,
			       &(brant_letter){ .type = BRANT_ID(round), .period_ns = ROUND_NS });
	} else if (msg->type == BRANT_ID(round)) {
		for (uint32_t i = 0; i < self->count; i++)
			pay_visit(ctx, self);
	} else if (msg->type == BRANT_ID(trip)) {
		brant_fail(ctx, 7, "tripped \033[2J\n\"\\ \xff");
	} else if (msg->type == BRANT_ID(hoard)) {
		brant_become(ctx, hoard_receive);
	}
}

static const brant_actor_type booth = { .name = "booth",
					.state_size = sizeof(struct booth),
					.receive = booth_receive };

struct gate {
	brant_fsm fsm;
};

static brant_fsm_next swing(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	(void)ctx;
	(void)msg;
	return brant_fsm_goto(!((struct gate *)data)->fsm.state);
}

static const brant_fsm_state gate_states[] = { { .name = "shut", .handle = swing },
					       { .name = "open", .handle = swing } };
BRANT_FSM(gate, gate_states);

static int bazaar_start(brant_ctx *ctx)
{
	static const brant_entity_type booths = { .actor = &booth, .shards = 8 };

	spawn_booth(ctx, "market", 0);
	spawn_booth(ctx, "heavy", 1);
	spawn_booth(ctx, "light", 1);
	return brant_spawn(ctx, &gate.actor, &(brant_spawn_options){ .name = "gate" }, NULL)
		       ?: brant_shard(ctx, &booths);
}

BRANT_MODULE(bazaar, bazaar_start);
