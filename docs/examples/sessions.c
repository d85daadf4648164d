/*
 * A session for each device, which remembers its readings. It starts with the device's first
 * message, moves with its state when its node leaves, and ends after ten idle minutes.
 *
 *     brantd --module ./sessions.so &
 *     brantctl ready
 *     brantctl ask /sharded/session/boiler-7 reading '{"celsius":61.5}'
 *     brantctl ask /sharded/session/boiler-7 reading '{"celsius":64.5}'
 */
#include <errno.h>

#include <brant/codec.h>
#include <brant/sharding.h>

#define READINGS_MAX 100000

struct reading {
	double celsius;
};
BRANT_JSON_MESSAGE(reading, 0x1400, BRANT_FIELD(reading, celsius));

struct standing {
	uint64_t readings;
	uint64_t warmer; /* How many of them were above this one. */
};
BRANT_JSON_MESSAGE(standing, 0x1401, BRANT_FIELD(standing, readings),
		   BRANT_FIELD(standing, warmer));

struct session {
	double *readings; /* From brant_realloc(), so they are freed with the session. */
	size_t count;
	size_t capacity;
};

static int reserve(brant_ctx *ctx, struct session *self, size_t count)
{
	double *readings;

	if (count <= self->capacity)
		return 0;
	readings = brant_realloc(ctx, self->readings, 2 * count * sizeof(double));
	if (!readings)
		return -ENOBUFS;
	self->readings = readings;
	self->capacity = 2 * count;
	return 0;
}

static void session_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct reading *reading = BRANT_DECODE(ctx, msg, reading);
	struct session *self = state;
	struct standing standing = { .readings = self->count + 1 };

	if (!reading || self->count == READINGS_MAX || reserve(ctx, self, self->count + 1) < 0) {
		brant_unhandled(ctx);
		return;
	}
	for (size_t i = 0; i < self->count; i++)
		standing.warmer += self->readings[i] > reading->celsius;
	self->readings[self->count++] = reading->celsius;
	if (!brant_is_nobody(msg->sender))
		BRANT_REPLY_OBJECT(ctx, standing, &standing);
}

/* These two carry a session to another node. */

static size_t session_save(const void *state, void *bytes, size_t capacity)
{
	const struct session *self = state;
	size_t size = self->count * sizeof(double);

	if (size && size <= capacity)
		memcpy(bytes, self->readings, size);
	return size;
}

static int session_load(brant_ctx *ctx, void *state, uint32_t version, const void *bytes,
			size_t size)
{
	const double *readings = bytes;
	size_t count = size / sizeof(double);
	struct session *self = state;
	int rc = reserve(ctx, self, count);

	(void)version;
	for (self->count = 0; rc == 0 && self->count < count; self->count++)
		self->readings[self->count] = readings[self->count];
	return rc;
}

static const brant_actor_type session = { .name = "session",
					  .state_size = sizeof(struct session),
					  .receive = session_receive };

static const brant_entity_type sessions = {
	.actor = &session, .save = session_save, .load = session_load, .idle_ns = BRANT_SECONDS(600)
};

static int sessions_start(brant_ctx *ctx)
{
	return brant_shard(ctx, &sessions);
}

BRANT_MODULE(sessions, sessions_start);
