/* Tokens that go round rings of actors, counting down. A pair is a ring of two. */
#include "cases.h"

#define HOPS_MAX 1000
#define PAIRS_PER_LCORE 2
#define TOKENS_PER_PAIR 200

struct rings {
	unsigned count;
	unsigned size;
	unsigned tokens; /* In each ring. */
	bool split;      /* Neighbours live on different lcores. */
	brant_ref hops[HOPS_MAX];
};

struct neighbour {
	brant_ref ref;
};
BRANT_MESSAGE(neighbour, 0x1100);

struct hop {
	brant_ref next;
	uint64_t sum;
};

static void hop_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *token = BRANT_AS(msg, number);
	struct hop *self = state;

	if (token) {
		self->sum += token->value;
		if (token->value > 1)
			BRANT_TELL(ctx, self->next, number, token->value - 1);
		else
			stage_result(ctx, token->value);
	} else if (BRANT_AS(msg, neighbour)) {
		self->next = BRANT_AS(msg, neighbour)->ref;
		stage_result(ctx, 0);
	} else {
		answer_report(ctx, msg, &self->sum);
	}
}

static const brant_actor_type hop_type = {
	.name = "hop",
	.state_size = sizeof(struct hop),
	.receive = hop_receive,
};

static int build_ring(brant_ctx *ctx, void *subject, uint64_t ring)
{
	struct rings *rings = subject;
	brant_ref *hops = &rings->hops[ring * rings->size];
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < rings->size; i++)
		rc = spawn_on(ctx, ring + (rings->split ? i : 0), &hop_type, NULL, &hops[i]);
	for (unsigned i = 0; rc == 0 && i < rings->size; i++)
		rc = BRANT_TELL(ctx, hops[i], neighbour, hops[(i + 1) % rings->size]);
	return rc;
}

static int release_tokens(brant_ctx *ctx, void *subject, uint64_t steps)
{
	const struct rings *rings = subject;
	int rc = 0;

	for (size_t ring = 0; ring < rings->count; ring++)
		for (unsigned i = 0; rc == 0 && i < rings->tokens; i++)
			rc = BRANT_TELL(ctx, rings->hops[ring * rings->size], number, steps);
	return rc;
}

static void check_rings(struct stage *stage, void *subject, uint64_t steps, uint64_t finished)
{
	const struct rings *rings = subject;
	uint64_t tokens = (uint64_t)rings->count * rings->tokens;
	uint64_t sum = stage_tally(stage, rings->hops, (size_t)rings->count * rings->size);

	stage_expect(stage, "the count", finished, tokens);
	stage_expect(stage, "the checksum", sum, tokens * sum_up_to(steps));
}

static void run_rings(struct bench *bench, struct rings *rings)
{
	uint64_t tokens = (uint64_t)rings->count * rings->tokens;
	struct stage stage;

	stage_open(&stage, bench, NULL);
	for (unsigned ring = 0; ring < rings->count; ring++)
		stage_run(&stage, build_ring, rings, ring, rings->size);
	stage_measure_rate(&stage, &(struct workload){ .subject = rings,
						       .start = release_tokens,
						       .results = tokens,
						       .steps_min = 100,
						       .items_per_step = tokens,
						       .check = check_rings });
	stage_close(&stage);
}

static void run_pairs(struct bench *bench, bool split)
{
	run_rings(bench, &(struct rings){ .count = PAIRS_PER_LCORE * bench->what->lcores,
					  .size = 2,
					  .tokens = TOKENS_PER_PAIR,
					  .split = split });
}

void case_pairs(struct bench *bench)
{
	run_pairs(bench, false);
}

void case_crosspairs(struct bench *bench)
{
	run_pairs(bench, true);
}

void case_pingpong(struct bench *bench)
{
	run_rings(bench, &(struct rings){ .count = 1, .size = 2, .tokens = 1 });
}

void case_ring(struct bench *bench)
{
	run_rings(bench, &(struct rings){ .count = 1, .size = HOPS_MAX, .tokens = 1 });
}
