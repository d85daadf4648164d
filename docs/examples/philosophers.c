/*
 * Dining philosophers, as state machines. One who finds a chopstick taken puts the other down and
 * thinks for a random while, so the table never deadlocks. Each leaves after three meals.
 *
 *     brantd --module ./philosophers.so
 */
#include "philosophers.h"

#include <stdio.h>

BRANT_EMPTY_MESSAGE(take, 0x1200);
BRANT_EMPTY_MESSAGE(put_down, 0x1201);
BRANT_EMPTY_MESSAGE(granted, 0x1202);
BRANT_EMPTY_MESSAGE(busy, 0x1203);

enum chopstick_state {
	FREE,
	HELD,
};

struct chopstick {
	brant_fsm fsm;
	brant_ref holder;
};

static brant_fsm_next when_free(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	struct chopstick *self = data;

	if (msg->type != BRANT_ID(take))
		return brant_fsm_unhandled();
	self->holder = msg->sender;
	BRANT_REPLY(ctx, granted);
	return brant_fsm_goto(HELD);
}

static brant_fsm_next when_held(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	const struct chopstick *self = data;

	if (msg->type == BRANT_ID(put_down) && brant_ref_equal(msg->sender, self->holder))
		return brant_fsm_goto(FREE);
	if (msg->type != BRANT_ID(take))
		return brant_fsm_unhandled();
	BRANT_REPLY(ctx, busy);
	return brant_fsm_stay();
}

static const brant_fsm_state chopstick_states[] = {
	[FREE] = { .name = "free", .handle = when_free },
	[HELD] = { .name = "held", .handle = when_held },
};

BRANT_FSM(chopstick, chopstick_states);

struct philosopher {
	brant_fsm fsm;
	brant_ref left;
	brant_ref right;
	unsigned meals;
};

static brant_fsm_next think_briefly(brant_ctx *ctx)
{
	return brant_fsm_goto_for(THINKING, BRANT_MS(1 + brant_random(ctx) % 10));
}

static brant_fsm_next when_thinking(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	const struct philosopher *self = data;

	if (msg->type != BRANT_ID(brant_fsm_timeout))
		return brant_fsm_unhandled();
	if (self->meals == MEALS)
		return brant_fsm_stop();
	BRANT_TELL(ctx, self->left, take);
	return brant_fsm_goto(REACHING_LEFT);
}

static brant_fsm_next when_reaching_left(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	const struct philosopher *self = data;

	switch (msg->type) {
	case BRANT_ID(granted):
		BRANT_TELL(ctx, self->right, take);
		return brant_fsm_goto(REACHING_RIGHT);
	case BRANT_ID(busy):
		return think_briefly(ctx);
	default:
		return brant_fsm_unhandled();
	}
}

static brant_fsm_next when_reaching_right(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	const struct philosopher *self = data;

	switch (msg->type) {
	case BRANT_ID(granted):
		return brant_fsm_goto(EATING);
	case BRANT_ID(busy):
		BRANT_TELL(ctx, self->left, put_down);
		return think_briefly(ctx);
	default:
		return brant_fsm_unhandled();
	}
}

static brant_fsm_next when_eating(brant_ctx *ctx, void *data, const brant_msg *msg)
{
	const struct philosopher *self = data;

	if (msg->type != BRANT_ID(brant_fsm_timeout))
		return brant_fsm_unhandled();
	BRANT_TELL(ctx, self->left, put_down);
	BRANT_TELL(ctx, self->right, put_down);
	return brant_fsm_goto(THINKING);
}

static void count_meals(brant_ctx *ctx, void *data, unsigned from, unsigned to)
{
	struct philosopher *self = data;

	(void)from;
	if (to == EATING)
		brant_log(ctx, BRANT_INFO, "eats meal %u", ++self->meals);
}

static void leave_table(brant_ctx *ctx, void *data, brant_fsm_ending ending)
{
	const struct philosopher *self = data;

	if (ending == BRANT_FSM_FINISHED)
		brant_log(ctx, BRANT_INFO, "leaves after %u meals", self->meals);
}

static const brant_fsm_state philosopher_states[] = {
	[THINKING] = { .name = "thinking", .handle = when_thinking, .timeout_ns = BRANT_MS(20) },
	[REACHING_LEFT] = { .name = "reaching left", .handle = when_reaching_left },
	[REACHING_RIGHT] = { .name = "reaching right", .handle = when_reaching_right },
	[EATING] = { .name = "eating", .handle = when_eating, .timeout_ns = MEAL_NS },
};

BRANT_FSM(philosopher, philosopher_states, .on_transition = count_meals,
	  .on_termination = leave_table);

static int lay_table(brant_ctx *ctx)
{
	brant_ref chopsticks[SEATS];
	int rc = 0;

	for (unsigned i = 0; rc == 0 && i < SEATS; i++)
		rc = brant_spawn(ctx, &chopstick.actor, NULL, &chopsticks[i]);
	for (unsigned i = 0; rc == 0 && i < SEATS; i++) {
		struct philosopher seat = { .left = chopsticks[i],
					    .right = chopsticks[(i + 1) % SEATS] };
		char name[32];

		snprintf(name, sizeof(name), "philosopher%u", i);
		rc = brant_spawn(ctx, &philosopher.actor,
				 &(brant_spawn_options){ .name = name, .state = &seat }, NULL);
	}
	return rc;
}

BRANT_MODULE(philosophers, lay_table);
