/*
 * A gate on every node, which counts visits and turns away whoever is banned on any node. With
 * membership.strategy=manual it goes on through a partition, and the counts add up when that heals.
 *
 *     brantd --module ./gate.so &
 *     brantctl ready
 *     brantctl data update banned orset add mallory
 *     brantctl ask /user/gate visit '{"name":"alice"}'
 *     brantctl data get visits
 */
#include <brant/codec.h>
#include <brant/data.h>
#include <brant/module.h>

struct visit {
	char name[32];
};
BRANT_MESSAGE(visit, 0x1600, BRANT_FIELDS(BRANT_ARRAY_FIELD(visit, name)));

struct verdict {
	bool is_admitted;
};
BRANT_MESSAGE(verdict, 0x1601, BRANT_FIELDS(BRANT_FIELD(verdict, is_admitted)));

struct gate {
	brant_value banned; /* As of the last notice. */
};

static void admit(brant_ctx *ctx, const struct gate *self, const struct visit *visit)
{
	brant_bytes name = { visit->name, strnlen(visit->name, sizeof(visit->name)) };
	bool is_admitted = !brant_value_contains(&self->banned, name);

	if (is_admitted)
		BRANT_DATA_UPDATE(ctx, "visits", BRANT_PNCOUNTERMAP,
				  { BRANT_DATA_INCREMENT, .key = name, .amount = 1 });
	BRANT_REPLY(ctx, verdict, is_admitted);
}

static void gate_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_data_reply *notice = BRANT_AS(msg, brant_data_reply);
	const struct visit *visit = BRANT_AS(msg, visit);
	struct gate *self = state;

	if (notice) {
		brant_value banned = brant_data_value(notice);

		brant_value_release(&self->banned);
		self->banned = brant_value_keep(&banned);
	} else if (visit && *visit->name) {
		admit(ctx, self, visit);
	} else {
		brant_unhandled(ctx);
	}
}

static int gate_pre_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_data_subscribe(ctx, &(brant_data_request){ "banned", .type = BRANT_ORSET });
}

static void gate_post_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	brant_value_release(&((struct gate *)state)->banned);
}

static const brant_actor_type gate = { .name = "gate",
				       .state_size = sizeof(struct gate),
				       .receive = gate_receive,
				       .pre_start = gate_pre_start,
				       .post_stop = gate_post_stop };

static int gate_start(brant_ctx *ctx)
{
	return brant_spawn(ctx, &gate, &(brant_spawn_options){ .name = "gate" }, NULL);
}

BRANT_MODULE(gate, gate_start);
