#include "remoting/channel/congestion.h"

#include <math.h>

#define PERIOD_NS BRANT_SECONDS(10)
#define DEPTH_MAX_NS BRANT_MS(2)
#define QUEUE_MIN_NS BRANT_US(2)
#define WINDOW_MIN 0.125
#define RANDOM_LOSS_COST 0.5 /* So a loss rate of P settles at a window of 2 / P. */
#define RANDOM_LOSS_WINDOW_MIN 2.0
#define CALM_ROUNDS 32
#define BASES_PER_QUEUE 8 /* A shorter wait may be only the tail of the channel's own burst. */
#define CUT_MARGIN 0.9
#define CUT_KEPT_MIN 0.5
#define TARGET_AT_ONE 0.55 /* Of the depth, for a window of one segment. */
#define TARGET_PER_DOUBLING 0.05
#define DIP_TRIPS 4
#define DIP_WINDOW_MIN 0.5
#define DIP_INTERVAL_TRIPS 32
#define DIP_DOUBLINGS_MAX 4U

void congestion_open(struct congestion *congestion, unsigned window_max)
{
	*congestion = (struct congestion){
		.window = MIN(CONGESTION_FIRST_WINDOW, window_max),
		.window_max = window_max,
		.doubles_below = window_max,
		.least_ns = { TIME_NEVER, TIME_NEVER },
		.depth_ns = DEPTH_MAX_NS,
		.calm_rounds = CALM_ROUNDS,
	};
}

void congestion_restart(struct congestion *congestion)
{
	congestion->doubles_below = MAX(congestion->doubles_below, congestion->window);
	congestion->window = MIN(congestion->window, CONGESTION_FIRST_WINDOW);
}

static uint64_t base_ns(const struct congestion *congestion)
{
	return MIN(congestion->least_ns[0], congestion->least_ns[1]);
}

static bool has_queue(const struct congestion *congestion)
{
	return congestion->queue_ns > MAX(base_ns(congestion) / BASES_PER_QUEUE, QUEUE_MIN_NS);
}

/* Give up this channel's part of the queue, and a little more so that the queue really empties. */
static void cut(struct congestion *congestion, uint64_t now_ns)
{
	double kept = CUT_MARGIN * (1 - (double)congestion->queue_ns / (double)congestion->trip_ns);

	congestion->window = MAX(congestion->window * MAX(kept, CUT_KEPT_MIN), WINDOW_MIN);
	congestion->doubles_below = 0;
	congestion->cut_ns = now_ns;
	congestion->calm_rounds = 0;
}

void congestion_note_trip(struct congestion *congestion, uint64_t most_ns, uint64_t now_ns)
{
	if (now_ns >= congestion->period_ends_ns) {
		congestion->least_ns[1] = congestion->least_ns[0];
		congestion->least_ns[0] = TIME_NEVER;
		congestion->period_ends_ns = now_ns + PERIOD_NS;
	}
	congestion->least_ns[0] = MIN(congestion->least_ns[0], most_ns);
}

/* A small window may queue for longer, which evens out channels that disagree on the base. */
static double target_ns(const struct congestion *congestion)
{
	double doublings = log2(MIN(congestion->window, 256));

	return (double)congestion->depth_ns * (TARGET_AT_ONE - TARGET_PER_DOUBLING * doublings);
}

void congestion_note_transit(struct congestion *congestion, uint64_t in_nodes_ns, uint64_t sent_ns,
			     uint64_t now_ns)
{
	uint64_t trip_ns = MAX(now_ns - sent_ns, 1);
	uint64_t transit_ns = trip_ns - MIN(trip_ns, in_nodes_ns);
	uint64_t last_ns = congestion->queue_ns;
	uint64_t standing_ns;

	congestion->trip_ns = trip_ns;
	congestion->queue_ns = transit_ns - MIN(transit_ns, base_ns(congestion));
	standing_ns = MIN(last_ns, congestion->queue_ns);
	congestion->peak_ns = MAX(congestion->peak_ns, standing_ns);
	if (!has_queue(congestion) || sent_ns < congestion->cut_ns ||
	    (double)standing_ns <= target_ns(congestion))
		return;
	cut(congestion, now_ns);
	/* Whoever gives way most grows bolder fastest, so a low guess does not starve a channel. */
	congestion->depth_ns += congestion->depth_ns / 32 + 1;
	if (congestion->window > CONGESTION_FIRST_WINDOW)
		congestion->depth_ns = MIN(congestion->depth_ns, DEPTH_MAX_NS);
}

/* Many small windows that each grew by a segment would overrun a buffer in one round trip. */
static double growth_per_round(const struct congestion *congestion)
{
	if (congestion->calm_rounds >= CALM_ROUNDS && !has_queue(congestion))
		return 1;
	return MIN(sqrt(MAX(congestion->window, 1)) / 8, 1);
}

static void begin_dip(struct congestion *congestion, uint64_t now_ns)
{
	congestion->dip_ends_ns = now_ns + DIP_TRIPS * congestion->trip_ns;
	congestion->base_before_ns = base_ns(congestion);
	congestion->window_before = congestion->window;
	congestion->window = MAX(congestion->window / 8, DIP_WINDOW_MIN);
}

static void end_dip(struct congestion *congestion, uint64_t now_ns)
{
	bool found_queue = base_ns(congestion) < congestion->base_before_ns / 16 * 15;

	congestion->dip_ends_ns = 0;
	congestion->fruitless_dips =
		found_queue ? 0 : MIN(congestion->fruitless_dips + 1, DIP_DOUBLINGS_MAX);
	congestion->next_dip_ns =
		now_ns + (DIP_INTERVAL_TRIPS * congestion->trip_ns << congestion->fruitless_dips);
	congestion->doubles_below = congestion->window_before / (found_queue ? 2 : 1);
	congestion->early_arrivals = congestion->early_losses = 0;
	if (found_queue)
		congestion->calm_rounds = 0;
}

void congestion_note_arrivals(struct congestion *congestion, unsigned segments, uint64_t now_ns)
{
	double rounds;

	if (congestion->window >= congestion->window_max)
		return;
	if (congestion->dip_ends_ns) {
		if (now_ns >= congestion->dip_ends_ns)
			end_dip(congestion, now_ns);
		return;
	}
	rounds = segments / MAX(congestion->window, 1);
	congestion->calm_rounds += rounds;
	if (congestion->window < congestion->doubles_below) {
		congestion->early_arrivals += segments;
		congestion->window = MIN(congestion->window + segments, congestion->doubles_below);
	} else {
		congestion->window += rounds * growth_per_round(congestion);
	}
	congestion->window = MIN(congestion->window, congestion->window_max);
}

/* A queue that has lately been much longer did not overflow now. */
static bool is_overflow(const struct congestion *congestion)
{
	return has_queue(congestion) && congestion->queue_ns >= congestion->peak_ns * 3 / 4;
}

static void note_random_loss(struct congestion *congestion, uint64_t now_ns)
{
	bool is_doubling = congestion->window < congestion->doubles_below;

	congestion->peak_ns -= congestion->peak_ns / 64;
	if (!is_doubling && !has_queue(congestion) && congestion->window >= 1 &&
	    now_ns >= congestion->next_dip_ns) {
		begin_dip(congestion, now_ns);
		return;
	}
	/* Doubling goes on through a little loss. */
	if (!is_doubling || ++congestion->early_losses > 2 + congestion->early_arrivals / 64)
		congestion->doubles_below = 0;
	if (congestion->window > RANDOM_LOSS_WINDOW_MIN)
		congestion->window =
			MAX(congestion->window - RANDOM_LOSS_COST, RANDOM_LOSS_WINDOW_MIN);
}

void congestion_note_loss(struct congestion *congestion, uint64_t sent_ns, uint64_t now_ns)
{
	if (congestion->dip_ends_ns)
		return;
	if (!is_overflow(congestion) || sent_ns < congestion->cut_ns) {
		note_random_loss(congestion, now_ns);
		return;
	}
	congestion->depth_ns = MIN(congestion->queue_ns, DEPTH_MAX_NS);
	cut(congestion, now_ns);
}
