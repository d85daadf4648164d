/* A tree of actors that is grown, sums the ordinals of its leaves, and stops. */
#include "cases.h"

#define FAN_OUT 10

/* A smaller subtree stays on the lcore of its root. */
#define SPREAD_LEAVES_MIN 1000

/* A branch's first message is its leaves in the upper half, and its first ordinal in the lower. */
#define ONE_LEAF (UINT64_C(1) << 32)

BRANT_EMPTY_MESSAGE(tree_stopped, 0x1300);

struct branch {
	brant_ref parent;
	uint64_t sum;
	uint64_t children_left;
};

/* Grows one tree after another. */
struct planter {
	uint64_t leaves;
	uint64_t trees_left;
	uint64_t sum;
};

struct forest {
	brant_ref planter;
	uint64_t leaves;
};

static const brant_actor_type branch_type;

static void grow(brant_ctx *ctx, const brant_actor_type *type, uint64_t leaves, uint64_t first)
{
	static const brant_spawn_options spread = { .placement = BRANT_PLACE_SPREAD }, here;
	brant_ref child;

	/* A child that cannot start adds nothing, so the checksum fails. */
	if (brant_spawn(ctx, type, leaves >= SPREAD_LEAVES_MIN ? &spread : &here, &child) < 0)
		BRANT_TELL(ctx, brant_self(ctx), number, 0);
	else
		BRANT_TELL(ctx, child, number, leaves * ONE_LEAF + first);
}

static void branch_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *number = BRANT_AS(msg, number);
	struct branch *self = state;

	if (!number) {
		brant_unhandled(ctx);
		return;
	}
	if (self->children_left) {
		self->sum += number->value;
		self->children_left--;
	} else {
		uint64_t leaves_each = number->value / ONE_LEAF / FAN_OUT;
		uint64_t first = number->value % ONE_LEAF;

		self->parent = msg->sender;
		self->sum = leaves_each ? 0 : first;
		self->children_left = leaves_each ? FAN_OUT : 0;
		for (unsigned i = 0; i < self->children_left; i++)
			grow(ctx, &branch_type, leaves_each, first + i * leaves_each);
	}
	if (!self->children_left) {
		BRANT_TELL(ctx, self->parent, number, self->sum);
		brant_stop(ctx, brant_self(ctx));
	}
}

static const brant_actor_type branch_type = {
	.name = "branch",
	.state_size = sizeof(struct branch),
	.receive = branch_receive,
};

static void root_post_stop(brant_ctx *ctx, void *state)
{
	const struct branch *self = state;

	BRANT_TELL(ctx, self->parent, tree_stopped, 0);
}

static const brant_actor_type root_type = {
	.name = "root",
	.state_size = sizeof(struct branch),
	.receive = branch_receive,
	.post_stop = root_post_stop,
};

static void planter_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *number = BRANT_AS(msg, number);
	struct planter *self = state;

	if (number && self->trees_left) {
		self->sum += number->value;
		return;
	}
	if (number) {
		self->trees_left = number->value;
		self->sum = 0;
	} else {
		self->trees_left--;
	}
	if (self->trees_left)
		grow(ctx, &root_type, self->leaves, 0);
	else
		stage_result(ctx, self->sum);
}

static const brant_actor_type planter_type = {
	.name = "planter",
	.state_size = sizeof(struct planter),
	.receive = planter_receive,
};

static int spawn_planter(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	struct forest *forest = subject;

	return spawn_on(ctx, lcore, &planter_type, &(struct planter){ .leaves = forest->leaves },
			&forest->planter);
}

static int plant(brant_ctx *ctx, void *subject, uint64_t trees)
{
	const struct forest *forest = subject;

	return BRANT_TELL(ctx, forest->planter, number, trees);
}

static void check_trees(struct stage *stage, void *subject, uint64_t trees, uint64_t sum)
{
	const struct forest *forest = subject;

	stage_expect(stage, "the checksum", sum, trees * sum_up_to(forest->leaves - 1));
}

void case_spawn(struct bench *bench)
{
	struct forest forest = { .leaves = bench->options.actors };
	struct stage stage;

	stage_open_crowded(&stage, bench);
	stage_run(&stage, spawn_planter, &forest, 0, 0);
	stage_measure(&stage, &(struct workload){ .subject = &forest,
						  .start = plant,
						  .results = 1,
						  .steps_min = 1,
						  .items_per_step = 1,
						  .check = check_trees });
	stage_close(&stage);
}
