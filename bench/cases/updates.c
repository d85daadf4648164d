/* One actor increments a replicated counter, and each update is acknowledged. */
#include <brant/data.h>

#include "cases.h"

#define IN_FLIGHT 200
#define KEY "total"

struct updates {
	brant_ref updater;
	uint64_t total; /* Of the rounds so far. */
};

struct updater {
	uint64_t wanted;
	uint64_t sent;
	uint64_t answered;
	uint64_t applied;
};

/* The nth update of a round adds n modulo 256, plus 1. */
static void send_updates(brant_ctx *ctx, struct updater *self)
{
	while (self->sent < self->wanted && self->sent - self->answered < IN_FLIGHT) {
		brant_change change = { BRANT_DATA_INCREMENT, .amount = (uint8_t)self->sent++ + 1 };

		if (brant_data_update(ctx, &(brant_data_request){ KEY, BRANT_GCOUNTER, &change, 1,
								  .tag = 1 }) < 0)
			self->answered++;
	}
}

static void updater_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_data_reply *reply = BRANT_AS(msg, brant_data_reply);
	const struct number *count = BRANT_AS(msg, number);
	struct updater *self = state;

	if (count)
		*self = (struct updater){ .wanted = count->value };
	self->answered += !count;
	self->applied += reply && !reply->reason;
	send_updates(ctx, self);
	if (self->answered == self->wanted)
		stage_result(ctx, self->applied);
}

static const brant_actor_type updater_type = {
	.name = "updater",
	.state_size = sizeof(struct updater),
	.receive = updater_receive,
};

static int build_updater(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	return spawn_on(ctx, lcore, &updater_type, NULL, &((struct updates *)subject)->updater);
}

static int start_updates(brant_ctx *ctx, void *subject, uint64_t count)
{
	return BRANT_TELL(ctx, ((struct updates *)subject)->updater, number, count);
}

static void check_updates(struct stage *stage, void *subject, uint64_t count, uint64_t applied)
{
	const struct brant_data_reply *reply;
	struct updates *updates = subject;
	int64_t total = 0;

	if (brant_data_get(stage->ctx, &(brant_data_request){ KEY, .reply = &reply }) == 0) {
		brant_value value = brant_data_value(reply);

		brant_value_number(&value, &total);
	}
	updates->total += count / 256 * sum_up_to(256) + sum_up_to(count % 256);
	stage_expect(stage, "the count", applied, count);
	stage_expect(stage, "the counter", total, updates->total);
}

void case_updates(struct bench *bench)
{
	struct updates updates = { 0 };
	struct stage stage;

	stage_open(&stage, bench, NULL);
	stage_run(&stage, build_updater, &updates, 0, 0);
	stage_measure_rate(&stage, &(struct workload){ .subject = &updates,
						       .start = start_updates,
						       .results = 1,
						       .steps_min = 1000,
						       .items_per_step = 1,
						       .check = check_updates });
	stage_close(&stage);
}
