#include "tests/remoting/topics/ear.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int ear_start(brant_ctx *ctx, void *state)
{
	struct ear *ear = *(struct ear **)state;

	for (unsigned i = 0; i < ear->rooms && ear->result == 0; i++) {
		char room[16];

		sprintf(room, "room-%u", i);
		ear->result = brant_topic_subscribe(
			ctx, &(brant_subscription){ .topic = room, .is_quiet = true });
	}
	if (ear->result == 0)
		ear->result = brant_topic_subscribe(ctx, &ear->subscription);
	return 0;
}

static void hear(brant_ctx *ctx, struct ear *ear, const brant_msg *msg)
{
	const brant_subscription *by = brant_topic_of(ctx);
	uint64_t value = *(const uint64_t *)brant_msg_data(msg);
	uint64_t *last = &ear->last[value >> SOURCE_SHIFT];

	while (ear->is_blocked)
		usleep(200);
	ear->faults += (uint32_t)value <= *last || !by ||
		       (!ear->rooms && by->tag != ear->subscription.tag) ||
		       (!ear->rooms && !by->is_own_path &&
			strcmp(by->topic, ear->subscription.topic) != 0);
	ear->gaps += (uint32_t)value > *last + 1;
	*last = (uint32_t)value;
	ear->sender = msg->sender;
	ear->data = brant_msg_data(msg);
	if (ear->on_number)
		ear->on_number(ctx, ear);
	ear->heard++;
}

RECEIVE(ear_receive)
{
	struct ear *ear = *(struct ear **)state;

	if (BRANT_AS(msg, brant_subscribed)) {
		ear->acknowledged++;
		ear->unaware = BRANT_AS(msg, brant_subscribed)->unaware;
		ear->faults += BRANT_AS(msg, brant_subscribed)->tag != ear->subscription.tag;
	} else if (BRANT_AS(msg, brant_unsubscribed)) {
		ear->ended++;
	} else if (BRANT_AS(msg, quit)) {
		ear->result = brant_topic_unsubscribe(ctx, &ear->subscription);
	} else if (BRANT_AS(msg, go)) {
		ear->is_stashing = false;
		brant_unstash(ctx, UINT32_MAX);
	} else if (ear->is_stashing) {
		brant_stash(ctx);
	} else if (BRANT_AS(msg, brant_topic_missed)) {
		ear->missed += BRANT_AS(msg, brant_topic_missed)->count;
		ear->last[0] += BRANT_AS(msg, brant_topic_missed)->count;
	} else {
		hear(ctx, ear, msg);
	}
}

static const brant_actor_type ear_type = { "ear", sizeof(struct ear *), ear_receive,
					   .pre_start = ear_start };

void ear_spawn(brant_ctx *ctx, struct ear *ear, brant_spawn_options options)
{
	options.state = &ear;
	if (!options.placement && !options.dispatcher)
		options.placement = BRANT_PLACE_WORKER;
	REQUIRE(brant_spawn(ctx, &ear_type, &options, &ear->ref) == 0);
}

void say(brant_ctx *ctx, brant_reach reach, const char *name, uint64_t first, uint64_t last)
{
	int rc = 0;

	for (uint64_t i = first; i <= last && rc == 0; i++)
		rc = brant_topic_send(ctx, reach, name, &(brant_letter){ BRANT_BODY(number, i) });
	CHECK_EQUAL(rc, 0);
}

void say_bulk(brant_ctx *ctx, const char *topic, uint64_t count, size_t size)
{
	struct bulk *bulk = calloc(1, size);
	brant_letter letter = { .type = BRANT_ID(bulk), .data = bulk, .size = size };
	int rc = 0;

	REQUIRE(bulk);
	while (++bulk->value <= count && rc == 0)
		rc = brant_topic_publish(ctx, topic, &letter);
	free(bulk);
	CHECK_EQUAL(rc, 0);
}

struct crier {
	uint64_t said;
	uint64_t last;
};

/* It yields after each burst, by asking for room that it may well have. */
RECEIVE(crier_receive)
{
	struct crier *crier = state;

	for (unsigned i = 0; i < 64 && crier->said < crier->last &&
			     brant_topic_has_room(ctx, BRANT_TO_TOPIC, "news");
	     i++)
		brant_topic_publish(ctx, "news",
				    &(brant_letter){ BRANT_BODY(number, ++crier->said) });
	if (crier->said < crier->last)
		brant_topic_await_room(ctx, BRANT_TO_TOPIC, "news");
}

void crier_spawn(brant_ctx *ctx, uint64_t count, unsigned source, unsigned worker)
{
	static const brant_actor_type type = { "crier", sizeof(struct crier),
					       .receive = crier_receive };
	uint64_t first = (uint64_t)source << SOURCE_SHIFT;
	brant_ref crier;

	REQUIRE(brant_spawn(
			ctx, &type,
			&(brant_spawn_options){ .state = &(struct crier){ first, first + count },
						.placement = BRANT_PLACE_WORKER,
						.worker = worker },
			&crier) == 0);
	REQUIRE(BRANT_TELL(ctx, crier, go, 0) == 0);
}

struct topic_totals totals_of(brant_ctx *ctx)
{
	struct topic_totals totals;

	topics_read_totals(brant_system_of(ctx), &totals);
	return totals;
}
