/*
 * A supervised pool: four workers behind one path. One that fails is restarted after a pause, with
 * its mail kept. Whoever asked is told first, since the failing message is not tried again.
 *
 *     brantd --module ./workers.so &
 *     brantctl ready
 *     brantctl ask /user/dividers divide '{"dividend":84,"divisor":2}'
 */
#include <errno.h>

#include <brant/actor.h>

struct divide {
	uint32_t dividend;
	uint32_t divisor;
};
BRANT_MESSAGE(divide, 0x1100,
	      BRANT_FIELDS(BRANT_FIELD(divide, dividend), BRANT_FIELD(divide, divisor)));

struct quotient {
	bool is_defined;
	uint32_t value;
	uint32_t jobs; /* Done by that worker since it last started. */
};
BRANT_MESSAGE(quotient, 0x1101,
	      BRANT_FIELDS(BRANT_FIELD(quotient, is_defined), BRANT_FIELD(quotient, value),
			   BRANT_FIELD(quotient, jobs)));

struct divider {
	uint32_t jobs;
};

static void divider_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct divide *job = BRANT_AS(msg, divide);
	struct divider *self = state;

	if (!job) {
		brant_unhandled(ctx);
	} else if (job->divisor == 0) {
		BRANT_REPLY(ctx, quotient, .is_defined = false, .jobs = self->jobs);
		brant_fail(ctx, EDOM, "cannot divide %u by zero", job->dividend);
	} else {
		self->jobs++;
		BRANT_REPLY(ctx, quotient, .is_defined = true,
			    .value = job->dividend / job->divisor, .jobs = self->jobs);
	}
}

static const brant_actor_type divider = {
	.name = "divider",
	.state_size = sizeof(struct divider),
	.receive = divider_receive,
};

static const brant_supervision restart_with_backoff = {
	.max_restarts = 10,
	.within_ns = BRANT_SECONDS(60),
	.backoff_min_ns = BRANT_MS(10),
	.backoff_max_ns = BRANT_SECONDS(1),
	.jitter = 0.2,
};

static int workers_start(brant_ctx *ctx)
{
	const brant_router pool = {
		.routing = BRANT_ROUND_ROBIN,
		.size = 4,
		.supervision = &restart_with_backoff,
	};

	return brant_spawn(ctx, &divider,
			   &(brant_spawn_options){ .name = "dividers", .router = &pool }, NULL);
}

BRANT_MODULE(workers, workers_start);
