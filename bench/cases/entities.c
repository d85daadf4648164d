/* Tokens scattered among live entities, by id. */
#include <stdlib.h>
#include <sys/param.h>

#include <brant/sharding.h>

#include "cases.h"

#define ACTORS_PER_ENTITY 10
#define ENTITIES_PER_TOKEN 10
#define HOPS_MIN 20
#define GREETING_BATCH 5000
#define ID_BYTES 8

/* As in `scatter`: the hops left in the upper half, and a random number in the lower. */
#define ONE_HOP (UINT64_C(1) << 32)

/** Starts an entity, which answers with its visits since the last. */
struct roll_call {
	uint32_t population;
};
BRANT_MESSAGE(roll_call, 0x1010);

struct device {
	brant_ref driver;
	uint32_t population;
	uint32_t number;
	uint64_t visits;
};

static const brant_entity_type devices;

static uint32_t next_random(uint64_t token)
{
	return (token % ONE_HOP) * 48271 % 2147483647;
}

static uint32_t other_number(uint32_t population, uint32_t number, uint32_t random)
{
	uint32_t other = number + 1 + random % (population - 1);

	return other < population ? other : other - population;
}

/* Its id is its number, in eight decimal digits. */
static int tell_device(brant_ctx *ctx, uint32_t number, uint32_t type, const void *data,
		       size_t size)
{
	uint64_t id = 0;

	for (unsigned i = 0; i < ID_BYTES; i++, number /= 10)
		id = id << 8 | ('0' + number % 10);
	return brant_tell_entity(ctx, &devices, (const char *)&id, ID_BYTES, type, data, size);
}

static void device_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct roll_call *call = BRANT_AS(msg, roll_call);
	const struct number *token = BRANT_AS(msg, number);
	struct device *self = state;
	uint32_t random = token ? next_random(token->value) : 0;

	if (call) {
		BRANT_REPLY(ctx, number, self->visits);
		*self = (struct device){ msg->sender, call->population,
					 .number = strtoul(brant_entity_id(ctx, NULL), NULL, 10) };
	} else if (!token) {
		brant_unhandled(ctx);
	} else if (self->visits++, token->value < ONE_HOP) {
		BRANT_TELL(ctx, self->driver, number, (uint64_t)random + self->number);
	} else {
		struct number next = { (token->value / ONE_HOP - 1) * ONE_HOP + random };

		tell_device(ctx, other_number(self->population, self->number, random),
			    BRANT_ID(number), &next, sizeof(next));
	}
}

static const brant_actor_type device_type = {
	.name = "device",
	.state_size = sizeof(struct device),
	.receive = device_receive,
};

static const brant_entity_type devices = { .actor = &device_type, .idle_ns = BRANT_NEVER };

static int call_batch(brant_ctx *ctx, void *subject, uint64_t first)
{
	const struct roll_call *call = subject;
	int rc = 0;

	for (uint32_t i = first; rc == 0 && i < MIN(first + GREETING_BATCH, call->population); i++)
		rc = tell_device(ctx, i, BRANT_ID(roll_call), call, sizeof(*call));
	return rc;
}

/* @return All their visits. */
static uint64_t call_roll(struct stage *stage, struct roll_call *call)
{
	uint64_t visits = 0;

	for (uint32_t first = 0; first < call->population; first += GREETING_BATCH)
		visits += stage_run(stage, call_batch, call, first,
				    MIN(GREETING_BATCH, call->population - first));
	return visits;
}

static int release_tokens(brant_ctx *ctx, void *subject, uint64_t hops)
{
	const struct roll_call *call = subject;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < call->population / ENTITIES_PER_TOKEN; i++)
		rc = tell_device(ctx, i * ENTITIES_PER_TOKEN, BRANT_ID(number),
				 &(struct number){ (hops - 1) * ONE_HOP + i + 1 },
				 sizeof(struct number));
	return rc;
}

/* Walks every token's path again, without entities. */
static void check_visits(struct stage *stage, void *subject, uint64_t hops, uint64_t sum)
{
	struct roll_call *call = subject;
	uint32_t tokens = call->population / ENTITIES_PER_TOKEN;
	uint64_t expected = 0;

	for (uint32_t i = 0; i < tokens; i++) {
		uint32_t number = i * ENTITIES_PER_TOKEN;
		uint32_t random = next_random(i + 1);

		for (uint64_t left = hops - 1; left; left--, random = next_random(random))
			number = other_number(call->population, number, random);
		expected += (uint64_t)random + number;
	}
	stage_expect(stage, "the checksum", sum, expected);
	stage_expect(stage, "the count", call_roll(stage, call), hops * tokens);
}

void case_entities(struct bench *bench)
{
	struct roll_call call = { bench->options.actors / ACTORS_PER_ENTITY };
	uint64_t tokens = call.population / ENTITIES_PER_TOKEN;
	struct stage stage;

	stage_open(&stage, bench, NULL);
	if (!bench_failed(bench) && brant_shard(stage.ctx, &devices) < 0)
		bench_fail(bench, "the entity type was refused");
	stage_expect(&stage, "the new entities' count", call_roll(&stage, &call), 0);
	stage_measure_rate(&stage, &(struct workload){ .subject = &call,
						       .start = release_tokens,
						       .results = tokens,
						       .steps_min = HOPS_MIN,
						       .items_per_step = tokens,
						       .check = check_visits });
	stage_close(&stage);
}
