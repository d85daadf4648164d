/* All the busy entities start on one lcore of two, and placement is left to even that out. */
#include <stdatomic.h>
#include <unistd.h>

#include "../../mgmt/placement/operator.h"
#include "cases.h"

#define SHARDS 64
#define LCORES 2
#define FIRST_ID '0' /* An id is one byte, which says its shard. */
#define LOOK_PERIOD_US 50000
#define RATES_RENEWED_US 2100000 /* By then a whole second has been measured. */
#define PATIENCE_NS BRANT_SECONDS(30)

struct sighting {
	unsigned unsettled;     /* Shards. */
	unsigned busy[LCORES];  /* Shards with an entity. */
	uint64_t loads[LCORES]; /* Messages a second. */
	uint32_t lcores[SHARDS];
};

static atomic_bool is_over;
static _Atomic uint64_t disorders;
static const brant_entity_type spinners;

/* It sends itself the next number, by its id. */
static void spinner_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	uint64_t *last = state;

	if (BRANT_AS(msg, number)->value != ++*last)
		disorders++;
	if (!atomic_load_explicit(&is_over, memory_order_relaxed))
		BRANT_TELL_ENTITY(ctx, &spinners, brant_entity_id(ctx, NULL), number, *last + 1);
}

static uint64_t shard_of(const char *id, size_t size)
{
	(void)size;
	return *id - FIRST_ID;
}

static const brant_actor_type spinner = { "spinner", sizeof(uint64_t), .receive = spinner_receive };
static const brant_entity_type spinners = { &spinner, SHARDS, shard_of, .is_flat = true };

static struct sighting look(struct stage *stage)
{
	brant_letter letter = { .path = "/system/placement",
				BRANT_BODY(brant_list_shards, .type = "spinner") };
	const struct brant_shard_list *list = NULL;
	struct sighting sighting = { 0 };
	const brant_msg *reply;

	if (!bench_failed(stage->bench) && brant_ask_wait(stage->ctx, &letter, &reply) == 0)
		list = BRANT_AS(reply, brant_shard_list);
	if (!list)
		bench_fail(stage->bench, "placement did not list the shards");
	for (unsigned i = 0; list && i < SHARDS; i++) {
		const struct brant_shard_row *row = &list->rows[i];

		sighting.unsettled += row->phase || !*row->node;
		sighting.busy[row->lcore] += row->entities;
		sighting.loads[row->lcore] += row->load;
		sighting.lcores[i] = row->lcore;
	}
	return sighting;
}

static bool is_placed(const struct sighting *sighting)
{
	return !sighting->unsettled;
}

static bool is_measured(const struct sighting *sighting)
{
	return sighting->loads[0];
}

static bool is_spread(const struct sighting *sighting)
{
	return is_placed(sighting) && sighting->busy[1];
}

static struct sighting await(struct stage *stage, bool (*holds)(const struct sighting *),
			     const char *what)
{
	uint64_t end_ns = wall_clock_ns() + PATIENCE_NS;
	struct sighting sighting;

	while (sighting = look(stage), !holds(&sighting) && !bench_failed(stage->bench)) {
		if (wall_clock_ns() > end_ns)
			bench_fail(stage->bench, "the shards were never %s", what);
		usleep(LOOK_PERIOD_US);
	}
	return sighting;
}

/* The busier lcore's load over the mean: 1 is even, and 2 is all on one. */
static double imbalance(const struct sighting *sighting)
{
	const uint64_t *loads = sighting->loads;

	return (double)(loads[0] > loads[1] ? loads[0] : loads[1]) * LCORES /
	       (double)(loads[0] + loads[1] ?: 1);
}

static void play(struct stage *stage)
{
	struct sighting first = await(stage, is_placed, "placed"), before, after;
	struct bench *bench = stage->bench;
	unsigned moves = 0;

	shim_start(bench, 1);
	for (unsigned i = 0; i < SHARDS; i++)
		if (first.lcores[i] == 0)
			BRANT_TELL_ENTITY(stage->ctx, &spinners,
					  ((char[]){ (char)(FIRST_ID + i), 0 }), number, 1);
	before = await(stage, is_measured, "measured");
	await(stage, is_spread, "spread");
	shim_stop(bench);
	usleep(RATES_RENEWED_US);
	after = look(stage);
	for (unsigned i = 0; i < SHARDS; i++)
		moves += after.lcores[i] != first.lcores[i];
	stage_expect(stage, "the numbers out of order", disorders, 0);
	shim_counter(bench, "imbalance_before", imbalance(&before));
	shim_counter(bench, "imbalance_after", imbalance(&after));
	shim_counter(bench, "moves", moves);
}

void case_skew(struct bench *bench)
{
	struct stage stage;

	is_over = false;
	stage_open(&stage, bench, NULL);
	if (!bench_failed(bench) && brant_shard(stage.ctx, &spinners) < 0)
		bench_fail(bench, "cannot register the entities");
	if (!bench_failed(bench))
		play(&stage);
	is_over = true;
	stage_close(&stage);
}
