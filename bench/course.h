/*
 * A course: one source actor that sends numbered messages to 16 sinks in turn, which are on another
 * lcore or in another process, as the case's route says.
 */
#ifndef BENCH_COURSE_H
#define BENCH_COURSE_H

#include "duet.h"

#define SINKS 16
#define BURST 512         /* Messages between two looks at the room that is left. */
#define BURSTS_PER_TURN 4 /* Then the lcore gets to send them. */

/** A sink's state: its messages in this round, and the sum of what they held. */
struct sink {
	uint64_t count;
	uint64_t sum;
};

struct course_cast {
	const brant_actor_type
		*source; /* Its state points to the course. A `number` starts a round. */
	const brant_actor_type *sink;
	const char *part; /* The one that calls course_serve() with these sinks. */
	bool poll;        /* Otherwise the default idle policy. */
};

/** The source owns it during a round, and the case in between. A case's own state may follow it. */
struct course {
	brant_ref sinks[SINKS];
	brant_ref source;
	uint64_t sent;
	uint64_t total;
	uint64_t ballast; /* What each message adds to the sum, beside its number. */
	const struct course_cast *cast;
	struct duet duet; /* On the local route, only its stage. */
};

void course_open(struct course *course, struct bench *bench, const struct course_cast *cast);
void course_close(struct course *course);
/** In the second process: be the node with the sinks. */
void course_serve(struct bench *bench, const struct course_cast *cast);

/** Rounds of as many messages as steps, numbered from 1, with their count and sum checked. */
struct workload course_workload(struct course *course);
/** That workload's `start` and `check`. */
int course_start(brant_ctx *ctx, void *subject, uint64_t messages);
void course_check(struct stage *stage, void *subject, uint64_t messages, uint64_t received);

/** In the source: end the round, once the sinks have handled all of it. */
void course_finish(brant_ctx *ctx, const struct course *course);
/** In a sink: take a message that is not one of the numbered ones. */
void sink_answer(brant_ctx *ctx, struct sink *self, const brant_msg *msg);

/**
 * In the source: send up to message number @p due in bursts, for one turn or as long as there is
 * room. The next turn is a `brant_room`. One lane or channel leads to all the sinks.
 */
static inline __attribute__((always_inline)) void
course_take_turn(brant_ctx *ctx, struct course *course, uint64_t due, unsigned burst,
		 void (*send)(brant_ctx *ctx, struct course *course, uint64_t sequence))
{
	for (unsigned i = 0;
	     i < BURSTS_PER_TURN && course->sent < due && brant_has_room(ctx, course->sinks[0]);
	     i++) {
		uint64_t last = due - course->sent > burst ? course->sent + burst : due;

		for (uint64_t sequence = course->sent + 1; sequence <= last; sequence++)
			send(ctx, course, sequence);
		course->sent = last;
	}
	if (course->sent < course->total)
		brant_await_room(ctx, course->sinks[0]);
	else
		course_finish(ctx, course);
}

#endif
