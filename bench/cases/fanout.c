/* One topic, one publisher, and a crowd of subscribers on the same node. */
#include <stdlib.h>
#include <sys/param.h>

#include <brant/topics.h>

#include "cases.h"

#define TOPIC "fanout"
#define ACTORS_PER_SUBSCRIBER 10
#define SPAWN_BATCH 1000

struct fanout {
	brant_ref publisher;
	uint64_t spawned;
	uint64_t size;
	brant_ref *subscribers;
};

struct subscriber {
	uint64_t count;
	uint64_t checksum;
};

static int subscriber_start(brant_ctx *ctx, void *state)
{
	int rc = brant_topic_subscribe(ctx,
				       &(brant_subscription){ .topic = TOPIC, .is_quiet = true });

	(void)state;
	return stage_result(ctx, rc == 0);
}

/* It depends on the order too. */
static uint64_t next_checksum(uint64_t checksum, uint64_t value)
{
	return checksum * 31 + value;
}

/* The numbers of a round count down to 1. */
static void subscriber_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *number = BRANT_AS(msg, number);
	struct subscriber *self = state;

	if (!number) {
		answer_report(ctx, msg, &self->checksum);
		return;
	}
	self->count++;
	self->checksum = next_checksum(self->checksum, number->value);
	if (number->value == 1) {
		stage_result(ctx, self->count);
		self->count = 0;
	}
}

static const brant_actor_type subscriber_type = {
	.name = "subscriber",
	.state_size = sizeof(struct subscriber),
	.pre_start = subscriber_start,
	.receive = subscriber_receive,
};

static void publisher_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *steps = BRANT_AS(msg, number);
	uint64_t *left = state;

	if (steps)
		*left = steps->value;
	for (; *left && brant_topic_has_room(ctx, BRANT_TO_TOPIC, TOPIC); --*left)
		brant_topic_publish(ctx, TOPIC, &(brant_letter){ BRANT_BODY(number, *left) });
	if (*left)
		brant_topic_await_room(ctx, BRANT_TO_TOPIC, TOPIC);
}

static const brant_actor_type publisher_type = {
	.name = "publisher",
	.state_size = sizeof(uint64_t),
	.receive = publisher_receive,
};

static int spawn_subscribers(brant_ctx *ctx, void *subject, uint64_t count)
{
	struct fanout *fanout = subject;
	int rc = fanout->spawned ? 0 : spawn_on(ctx, 0, &publisher_type, NULL, &fanout->publisher);

	for (; rc == 0 && count; count--)
		rc = spawn_on(ctx, 0, &subscriber_type, NULL,
			      &fanout->subscribers[fanout->spawned++]);
	return rc;
}

static int start_publisher(brant_ctx *ctx, void *subject, uint64_t steps)
{
	return BRANT_TELL(ctx, ((struct fanout *)subject)->publisher, number, steps);
}

static void check_fanout(struct stage *stage, void *subject, uint64_t steps, uint64_t count)
{
	const struct fanout *fanout = subject;
	uint64_t checksum = 0;

	for (uint64_t value = steps; value; value--)
		checksum = next_checksum(checksum, value);
	stage_expect(stage, "the count", count, steps * fanout->size);
	stage_expect(stage, "the checksum", stage_tally(stage, fanout->subscribers, fanout->size),
		     checksum * fanout->size);
}

void case_fanout(struct bench *bench)
{
	struct fanout fanout = { .size = bench->options.actors / ACTORS_PER_SUBSCRIBER };
	struct stage stage;

	fanout.subscribers = calloc(fanout.size, sizeof(brant_ref));
	if (!fanout.subscribers)
		bench_fail(bench, "no memory for the table of refs");
	stage_open(&stage, bench, NULL);
	while (fanout.spawned < fanout.size && !bench_failed(bench)) {
		uint64_t batch = MIN(fanout.size - fanout.spawned, SPAWN_BATCH);

		stage_expect(&stage, "the number of subscriptions",
			     stage_run(&stage, spawn_subscribers, &fanout, batch, batch), batch);
	}
	stage_measure_rate(&stage, &(struct workload){ .subject = &fanout,
						       .start = start_publisher,
						       .results = fanout.size,
						       .steps_min = 1,
						       .items_per_step = fanout.size,
						       .check = check_fanout });
	stage_close(&stage);
	free(fanout.subscribers);
}
