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

/** What all the entities share. They and the driver are on one lcore. */
struct fleet {
	const brant_entity_type *type;
	const brant_ctx *ctx;
	brant_ref driver;
	uint32_t population;
};

/** Starts an entity, which answers with its visits since the last. */
struct greeting {
	const struct fleet *fleet;
};
BRANT_MESSAGE(greeting, 0x1010);

struct device {
	const struct fleet *fleet;
	uint32_t number;
	uint32_t visits;
};

static uint32_t next_random(uint64_t token)
{
	return (token % ONE_HOP) * 48271 % 2147483647;
}

static uint32_t other_number(uint32_t population, uint32_t number, uint32_t random)
{
	uint32_t other = number + 1 + random % (population - 1);

	return other < population ? other : other - population;
}

/* The bytes of its id, which is its number in eight decimal digits. */
static uint64_t id_of(uint32_t number)
{
	uint64_t id = 0;

	for (unsigned i = 0; i < ID_BYTES; i++, number /= 10)
		id = id << 8 | ('0' + number % 10);
	return id;
}

static int tell_device(brant_ctx *ctx, const struct fleet *fleet, uint32_t number, uint32_t type,
		       const void *data, size_t size)
{
	uint64_t id = id_of(number);

	return brant_tell_entity(ctx, fleet->type, (const char *)&id, ID_BYTES, type, data, size);
}

static void device_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct greeting *greeting = BRANT_AS(msg, greeting);
	const struct number *token = BRANT_AS(msg, number);
	struct device *self = state;
	uint32_t random = token ? next_random(token->value) : 0;

	if (greeting) {
		BRANT_REPLY(ctx, number, self->visits);
		*self = (struct device){ greeting->fleet,
					 .number = strtoul(brant_entity_id(ctx, NULL), NULL, 10) };
	} else if (!token) {
		brant_unhandled(ctx);
	} else if (token->value < ONE_HOP) {
		self->visits++;
		BRANT_TELL(ctx, self->fleet->driver, number, (uint64_t)random + self->number);
	} else {
		struct number next = { (token->value / ONE_HOP - 1) * ONE_HOP + random };

		self->visits++;
		tell_device(ctx, self->fleet,
			    other_number(self->fleet->population, self->number, random),
			    BRANT_ID(number), &next, sizeof(next));
	}
}

static void device_prefetch(const void *state, const brant_msg *msg)
{
	const struct number *token = BRANT_AS(msg, number);
	const struct device *self = state;
	uint64_t id;

	if (!token)
		return;
	id = id_of(other_number(self->fleet->population, self->number, next_random(token->value)));
	brant_prefetch_entity(self->fleet->ctx, self->fleet->type, (const char *)&id, ID_BYTES);
}

static int call_batch(brant_ctx *ctx, void *subject, uint64_t first)
{
	struct fleet *fleet = subject;
	int rc = 0;

	fleet->ctx = ctx;
	fleet->driver = brant_self(ctx);
	for (uint32_t i = first; rc == 0 && i < MIN(first + GREETING_BATCH, fleet->population); i++)
		rc = tell_device(ctx, fleet, i, BRANT_ID(greeting), &(struct greeting){ fleet },
				 sizeof(struct greeting));
	return rc;
}

/* @return All their visits. */
static uint64_t call_roll(struct stage *stage, struct fleet *fleet)
{
	uint64_t visits = 0;

	for (uint32_t first = 0; first < fleet->population; first += GREETING_BATCH)
		visits += stage_run(stage, call_batch, fleet, first,
				    MIN(GREETING_BATCH, fleet->population - first));
	return visits;
}

static int release_tokens(brant_ctx *ctx, void *subject, uint64_t hops)
{
	const struct fleet *fleet = subject;
	int rc = 0;

	for (uint32_t i = 0; rc == 0 && i < fleet->population / ENTITIES_PER_TOKEN; i++)
		rc = tell_device(ctx, fleet, i * ENTITIES_PER_TOKEN, BRANT_ID(number),
				 &(struct number){ (hops - 1) * ONE_HOP + i + 1 },
				 sizeof(struct number));
	return rc;
}

/* Walks every token's path again, without entities. */
static void check_visits(struct stage *stage, void *subject, uint64_t hops, uint64_t sum)
{
	struct fleet *fleet = subject;
	uint32_t tokens = fleet->population / ENTITIES_PER_TOKEN;
	uint64_t expected = 0;

	for (uint32_t i = 0; i < tokens; i++) {
		uint32_t number = i * ENTITIES_PER_TOKEN;
		uint32_t random = next_random(i + 1);

		for (uint64_t left = hops - 1; left; left--, random = next_random(random))
			number = other_number(fleet->population, number, random);
		expected += (uint64_t)random + number;
	}
	stage_expect(stage, "the checksum", sum, expected);
	stage_expect(stage, "the count", call_roll(stage, fleet), hops * tokens);
}

static void run_entities(struct bench *bench, bool has_hook)
{
	const brant_actor_type device = { .name = "device",
					  .state_size = sizeof(struct device),
					  .receive = device_receive,
					  .prefetch = has_hook ? device_prefetch : NULL };
	const brant_entity_type devices = { .actor = &device, .idle_ns = BRANT_NEVER };
	struct fleet fleet = { &devices, .population = bench->options.actors / ACTORS_PER_ENTITY };
	uint64_t tokens = fleet.population / ENTITIES_PER_TOKEN;
	struct stage stage;

	stage_open(&stage, bench, NULL);
	if (!bench_failed(bench) && brant_shard(stage.ctx, &devices) < 0)
		bench_fail(bench, "the entity type was refused");
	stage_expect(&stage, "the new entities' count", call_roll(&stage, &fleet), 0);
	stage_measure_rate(&stage, &(struct workload){ .subject = &fleet,
						       .start = release_tokens,
						       .results = tokens,
						       .steps_min = HOPS_MIN,
						       .items_per_step = tokens,
						       .check = check_visits });
	stage_close(&stage);
}

void case_entities(struct bench *bench)
{
	run_entities(bench, true);
}

void case_entities_no_hook(struct bench *bench)
{
	run_entities(bench, false);
}
