/*
 * A watchman on every node. They form a group, so one of them judges each temperature, and its
 * alarm goes to every subscriber in the cluster.
 *
 *     brantd --module ./alarms.so &
 *     brantctl ready && brantctl sub alarms
 *
 * Once that says "subscribed", in another terminal:
 *
 *     brantctl pub temperatures '{"room":"cellar","celsius":81}' --type temperature --each-group
 */
#include <brant/actor.h>
#include <brant/topics.h>

#define SAFE_CELSIUS_MAX 80

struct temperature {
	char room[32];
	int32_t celsius;
};
BRANT_MESSAGE(temperature, 0x1500,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(temperature, room),
			   BRANT_FIELD(temperature, celsius)));

struct alarm {
	char room[32];
	int32_t excess;
};
BRANT_MESSAGE(alarm, 0x1501,
	      BRANT_FIELDS(BRANT_ARRAY_FIELD(alarm, room), BRANT_FIELD(alarm, excess)));

static int watchman_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_topic_subscribe(
		ctx, &(brant_subscription){ .topic = "temperatures", .group = "watchmen" });
}

static void raise_alarm(brant_ctx *ctx, const struct temperature *temperature)
{
	struct alarm alarm = { .excess = temperature->celsius - SAFE_CELSIUS_MAX };
	brant_letter letter = { .type = BRANT_ID(alarm), .data = &alarm, .size = sizeof(alarm) };

	memcpy(alarm.room, temperature->room, sizeof(alarm.room));
	if (brant_topic_publish(ctx, "alarms", &letter) < 0)
		brant_log(ctx, BRANT_ERROR, "an alarm could not be published");
}

static void watchman_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct temperature *temperature = BRANT_AS(msg, temperature);

	(void)state;
	if (BRANT_AS(msg, brant_subscribed))
		brant_log(ctx, BRANT_INFO, "on watch");
	else if (!temperature)
		brant_unhandled(ctx);
	else if (temperature->celsius > SAFE_CELSIUS_MAX)
		raise_alarm(ctx, temperature);
}

static int alarms_start(brant_ctx *ctx)
{
	static const brant_actor_type watchman = { .name = "watchman",
						   .pre_start = watchman_start,
						   .receive = watchman_receive };

	return brant_spawn(ctx, &watchman, &(brant_spawn_options){ .name = "watchman" }, NULL);
}
BRANT_MODULE(alarms, alarms_start);
