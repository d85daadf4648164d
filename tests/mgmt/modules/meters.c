/*
 * Two versions of one module, by VERSION. A `meter` is persistent, and a `gauge` lives in memory.
 * Both count like a counter. Version 2 keeps thousandths, in another layout, and has a new message.
 */
#include <errno.h>

#include <brant/persistence.h>
#include <brant/sharding.h>

#include "../../../mgmt/modules/counter.h"

#define MILLI 1000

struct ticked {
	int64_t units;
};
BRANT_MESSAGE(ticked, 0x1300);

#if VERSION == 1

struct meter {
	int64_t units;
};

static int64_t units_of(const struct meter *meter)
{
	return meter->units;
}

static void tick(struct meter *meter, int64_t units)
{
	meter->units += units;
}

#else

struct meter {
	int64_t origin; /* The version of the state that it was loaded from, or 0. */
	int64_t thousandths;
};

/* Answered by `reading`. */
BRANT_EMPTY_MESSAGE(inspect, 0x1301);

struct reading {
	int64_t origin;
	int64_t thousandths;
};
BRANT_MESSAGE(reading, 0x1302,
	      BRANT_FIELDS(BRANT_FIELD(reading, origin), BRANT_FIELD(reading, thousandths)));

struct measured {
	int64_t thousandths;
};
BRANT_MESSAGE(measured, 0x1303);

static int64_t units_of(const struct meter *meter)
{
	return meter->thousandths / MILLI;
}

static void tick(struct meter *meter, int64_t units)
{
	meter->thousandths += units * MILLI;
}

static int meter_upgrade(brant_ctx *ctx, uint32_t version, const brant_msg *event)
{
	const struct ticked *ticked = BRANT_AS(event, ticked);

	return ticked && version == 1 ? BRANT_PERSIST(ctx, measured, ticked->units * MILLI)
				      : -ENOMSG;
}

static int meter_load(brant_ctx *ctx, void *state, uint32_t version, const void *bytes, size_t size)
{
	(void)ctx;
	if (version == 1 && size == sizeof(int64_t))
		*(struct meter *)state = (struct meter){ 1, *(const int64_t *)bytes * MILLI };
	else if (version == 2 && size == sizeof(struct meter))
		memcpy(state, bytes, size);
	else
		return -EPROTO;
	return 0;
}

static size_t gauge_save(const void *state, void *bytes, size_t capacity)
{
	if (capacity >= sizeof(struct meter))
		memcpy(bytes, state, sizeof(struct meter));
	return sizeof(struct meter);
}

#endif

static void answer(brant_ctx *ctx, const struct meter *meter, const brant_msg *msg, int64_t added)
{
	if (BRANT_AS(msg, add))
		BRANT_REPLY(ctx, total, units_of(meter) + added);
#if VERSION == 2
	else if (BRANT_AS(msg, inspect))
		BRANT_REPLY(ctx, reading, meter->origin, meter->thousandths);
#endif
	else
		brant_unhandled(ctx);
}

static int64_t amount_of(const brant_msg *msg)
{
	return BRANT_AS(msg, add) ? BRANT_AS(msg, add)->amount : 0;
}

static void meter_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	if (amount_of(command))
#if VERSION == 1
		BRANT_PERSIST(ctx, ticked, amount_of(command));
#else
		BRANT_PERSIST(ctx, measured, amount_of(command) * MILLI);
#endif
	answer(ctx, state, command, amount_of(command));
}

static int meter_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx;
#if VERSION == 1
	if (!BRANT_AS(event, ticked))
		return -ENOMSG;
	tick(state, BRANT_AS(event, ticked)->units);
#else
	if (!BRANT_AS(event, measured))
		return -ENOMSG;
	((struct meter *)state)->thousandths += BRANT_AS(event, measured)->thousandths;
#endif
	return 0;
}

#if VERSION == 1
#define METER_UPGRADES
#define GAUGE_MOVES .is_flat = true
#else
#define METER_UPGRADES .upgrade = meter_upgrade, .load = meter_load
#define GAUGE_MOVES .save = gauge_save, .load = meter_load
#endif

BRANT_PERSISTENT(meter, meter_decide, meter_apply, .event_version = VERSION,
		 .snapshot_version = VERSION, .snapshot_every = 3, METER_UPGRADES);

static void gauge_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	tick(state, amount_of(msg));
	answer(ctx, state, msg, 0);
}

static int meters_start(brant_ctx *ctx)
{
	static const brant_actor_type gauge = { .name = "gauge",
						.state_size = sizeof(struct meter),
						.receive = gauge_receive };
	static const brant_entity_type gauges = { .actor = &gauge,
						  .state_version = VERSION,
						  GAUGE_MOVES };
	static const brant_entity_type meters = { .actor = &meter.actor };

	return brant_shard(ctx, &meters) ?: brant_shard(ctx, &gauges);
}
BRANT_MODULE(meters, meters_start);
