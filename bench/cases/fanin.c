/* Many senders and one counter, which returns one uncounted credit for each burst. */
#include "cases.h"

#define SENDERS UINT64_C(100)
#define BURST 1000
#define BURST_BITS 10 /* A message is the sender's id, then its place in the burst. */

BRANT_EMPTY_MESSAGE(credit, 0x1200);

struct fanin {
	brant_ref counter;
	brant_ref senders[SENDERS];
};

struct sender {
	brant_ref counter;
	uint64_t id;
	uint64_t bursts_left;
};

static void counter_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *number = BRANT_AS(msg, number);
	uint64_t *sum = state;

	if (!number) {
		answer_report(ctx, msg, sum);
		return;
	}
	*sum += number->value + 1;
	if (number->value % (1 << BURST_BITS) == BURST - 1)
		BRANT_REPLY(ctx, credit, 0);
}

static const brant_actor_type counter_type = {
	.name = "counter",
	.state_size = sizeof(uint64_t),
	.receive = counter_receive,
};

static void sender_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *bursts = BRANT_AS(msg, number);
	struct sender *self = state;
	brant_ref counter = self->counter;
	uint64_t first = self->id << BURST_BITS;

	if (bursts)
		self->bursts_left = bursts->value;
	if (!self->bursts_left) {
		stage_result(ctx, 1);
		return;
	}
	self->bursts_left--;
	for (unsigned i = 0; i < BURST; i++)
		BRANT_TELL(ctx, counter, number, first + i);
}

static const brant_actor_type sender_type = {
	.name = "sender",
	.state_size = sizeof(struct sender),
	.receive = sender_receive,
};

static int build_fanin(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct fanin *fanin = subject;
	int rc = spawn_on(ctx, 0, &counter_type, NULL, &fanin->counter);

	for (unsigned id = 0; rc == 0 && id < count; id++)
		rc = spawn_on(ctx, id, &sender_type,
			      &(struct sender){ .counter = fanin->counter, .id = id },
			      &fanin->senders[id]);
	return rc;
}

static int start_senders(brant_ctx *ctx, void *subject, uint64_t bursts)
{
	const struct fanin *fanin = subject;
	int rc = 0;

	for (unsigned id = 0; rc == 0 && id < SENDERS; id++)
		rc = BRANT_TELL(ctx, fanin->senders[id], number, bursts);
	return rc;
}

static void check_fanin(struct stage *stage, void *subject, uint64_t bursts, uint64_t finished)
{
	const struct fanin *fanin = subject;
	uint64_t ids = BURST * (sum_up_to(SENDERS - 1) << BURST_BITS);

	stage_expect(stage, "the count", finished, SENDERS);
	stage_expect(stage, "the checksum", stage_tally(stage, &fanin->counter, 1),
		     bursts * (ids + SENDERS * sum_up_to(BURST)));
}

void case_fanin(struct bench *bench)
{
	struct fanin fanin;
	struct stage stage;

	stage_open(&stage, bench, NULL);
	stage_run(&stage, build_fanin, &fanin, SENDERS, 0);
	stage_measure_rate(&stage, &(struct workload){ .subject = &fanin,
						       .start = start_senders,
						       .results = SENDERS,
						       .steps_min = 1,
						       .items_per_step = SENDERS * BURST,
						       .check = check_fanin });
	stage_close(&stage);
}
