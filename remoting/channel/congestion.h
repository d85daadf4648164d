/*
 * How many segments may be on their way. Loss costs much of the window only when it comes with a
 * queue in the network, and the depth of that queue is then kept clear of.
 */
#ifndef REMOTING_CHANNEL_CONGESTION_H
#define REMOTING_CHANNEL_CONGESTION_H

#include "dataplane/clock.h"
#include "dataplane/util.h"

#define CONGESTION_FIRST_WINDOW 16

struct congestion {
	double window; /* In segments. Below 1, a segment goes only every few round trips. */
	double window_max;
	double doubles_below;

	uint64_t least_ns[2]; /* The shortest round trip in this period and in the last. */
	uint64_t period_ends_ns;
	uint64_t queue_ns;       /* What the last segment that was timed waited in the network. */
	uint64_t trip_ns;        /* Its whole round trip. */
	uint64_t peak_ns;        /* The longest such wait of late. */
	uint64_t depth_ns;       /* The wait at which the queue is thought to overflow. */
	unsigned early_arrivals; /* While the window doubles. */
	unsigned early_losses;

	/* A dip: a short time at a small window, to see if the base hides a queue that never
	 * drains. */
	uint64_t dip_ends_ns; /* 0 outside one. */
	uint64_t next_dip_ns;
	uint64_t base_before_ns;
	double window_before;
	unsigned fruitless_dips;

	uint64_t cut_ns;    /* What was sent before this says nothing of the present window. */
	double calm_rounds; /* Since then. */
};

void congestion_open(struct congestion *congestion, unsigned window_max);
/** Start again from a small window, since the path may have changed. */
void congestion_restart(struct congestion *congestion);

/** A full segment's round trip took no more than @p most_ns. */
void congestion_note_trip(struct congestion *congestion, uint64_t most_ns, uint64_t now_ns);
/** A segment was answered, and spent at most @p in_nodes_ns inside the two nodes. */
void congestion_note_transit(struct congestion *congestion, uint64_t in_nodes_ns, uint64_t sent_ns,
			     uint64_t now_ns);
/** Segments arrived while the window was in use. */
void congestion_note_arrivals(struct congestion *congestion, unsigned segments, uint64_t now_ns);
void congestion_note_loss(struct congestion *congestion, uint64_t sent_ns, uint64_t now_ns);

#endif
