/* /system/bench: the parent of a run's actors, at either end. While it lives, the node is taken. */
#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "actors/threads/dispatcher.h"
#include "mgmt/bench/state.h"

#define TICK_NS BRANT_MS(20)

BRANT_EMPTY_MESSAGE(brant_bench_tick, 0xb3);

bool outcome_fail(struct bench_outcome *outcome, const char *reason, const char *format, ...)
{
	va_list arguments;

	if (*outcome->reason)
		return false;
	snprintf(outcome->reason, sizeof(outcome->reason), "%s", reason);
	va_start(arguments, format);
	vsnprintf(outcome->detail.text, sizeof(outcome->detail.text), format, arguments);
	va_end(arguments);
	return false;
}

unsigned station_lcores(const brant_node *node)
{
	return __builtin_popcountll(dispatcher_default_lcores(node->system));
}

uint64_t station_patience_ns(const struct bench_station *station)
{
	return station->node->config->remoting.silence_ns ?: REMOTING_DEFAULT_SILENCE_NS;
}

/* A node that stops its actors leaves those of attached threads until last. */
static bool is_serving(const struct bench_station *station)
{
	return atomic_load(&station->node->phase) == NODE_SERVING;
}

static void station_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct bench_station *station = *(struct bench_station **)state;
	const struct brant_terminated *death = BRANT_AS(msg, brant_terminated);

	if (death) {
		station->has_lost_target = true;
		station->loss = death->reason;
	}
	if (!death && msg->type != BRANT_ID(brant_bench_tick))
		brant_unhandled(ctx);
	else if (!is_serving(station) || !station->tick(ctx, station, brant_now(ctx)))
		brant_stop(ctx, brant_self(ctx));
}

/* Without its timer it could never end, so it ends at once. */
static int station_start(brant_ctx *ctx, void *state)
{
	brant_letter tick = { BRANT_BODY(brant_bench_tick, 0), .delay_ns = 1,
			      .period_ns = TICK_NS };

	(void)state;
	if (brant_schedule(ctx, &tick) < 0)
		brant_stop(ctx, brant_self(ctx));
	return 0;
}

static void release(struct bench_station *station)
{
	if (station->end && !brant_is_nobody(station->actor))
		station->end(station);
	station->actor = BRANT_NOBODY;
}

/* The children have stopped, so the next run may clear what they wrote to. */
static void station_stop(brant_ctx *ctx, void *state)
{
	(void)ctx;
	release(*(struct bench_station **)state);
}

static const brant_actor_type station_type = { .name = "bench",
					       .state_size = sizeof(struct bench_station *),
					       .receive = station_receive,
					       .pre_start = station_start,
					       .post_stop = station_stop };

static bool can_run(const brant_node *node, const struct bench_plan *plan,
		    struct bench_outcome *outcome)
{
	const char *name = brant_system_name(node->system);
	size_t size_max_bytes = system_message_max_bytes(node->system);
	unsigned lcores = station_lcores(node);

	if (plan->size_bytes > size_max_bytes)
		return outcome_fail(outcome, "too_large",
				    "%s takes messages of up to %zu bytes; lower --size, or raise "
				    "its limits.message_size",
				    name, size_max_bytes);
	if (plan->lcores > lcores)
		return outcome_fail(outcome, "too_many_lcores",
				    "%s has %u lcore%s in its default dispatcher, not %" PRIu64
				    "; lower --lcores, or start it with more",
				    name, lcores, lcores > 1 ? "s" : "", plan->lcores);
	if (node->bench && !brant_is_nobody(node->bench->actor))
		return outcome_fail(outcome, "busy",
				    "%s is in a benchmark with %s; wait until that has ended", name,
				    node->bench->peer);
	return true;
}

struct bench_station *station_open(brant_node *node, brant_ctx *ctx, const struct bench_plan *plan,
				   struct bench_outcome *outcome)
{
	struct bench_station *station;
	brant_spawn_options options = { .name = station_type.name,
					.state = &node->bench,
					.placement = BRANT_PLACE_HERE,
					.is_system = true };
	int rc = -ENOMEM;

	if (!can_run(node, plan, outcome))
		return NULL;
	station = node->bench ?: aligned_alloc(alignof(struct bench_station), sizeof(*station));
	node->bench = station;
	if (station) {
		memset(station, 0, sizeof(*station));
		station->node = node;
		snprintf(station->peer, sizeof(station->peer), "%s", plan->peer);
		station->load.size_bytes = plan->size_bytes;
		for (unsigned i = 0; i < SYSTEM_LCORES_MAX; i++)
			station->load.streams[i].load = &station->load;
		rc = brant_spawn(ctx, &station_type, &options, &station->actor);
	}
	if (rc == 0 && !brant_is_nobody(station->actor))
		return station;
	outcome_fail(outcome, "no_room", "%s cannot start /system/bench: %s",
		     brant_system_name(node->system), strerror(rc ? -rc : ENOBUFS));
	return NULL;
}

void bench_close(brant_node *node)
{
	if (node->bench)
		release(node->bench);
	free(node->bench);
}
