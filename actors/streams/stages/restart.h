/*
 * A restart stage runs each attempt as a graph of its own, a child of its actor on its worker. That
 * graph starts with an entry and ends with an exit, which work the restart stage's ports directly.
 * Children stop first, so the restart stage's state outlasts them.
 */
#ifndef ACTORS_STREAMS_STAGES_RESTART_H
#define ACTORS_STREAMS_STAGES_RESTART_H

#include <brant/lifetime.h>

#include "actors/streams/core.h"
#include "actors/streams/stages/ring.h"

struct attempt {
	bool is_running;
	uint64_t began_ns;

	brant_stage *entry; /* While it runs, like the exit. */
	uint64_t confirmed; /* Of the entry's elements. */
	size_t unconfirmed; /* Those that it has emitted beyond them. */
	bool has_had_all;   /* The entry has passed the input's end on. */
	uint64_t stall_ns;  /* When a window that stays full is logged; 0 if it is not full. */

	brant_stage *exit;
	bool exit_confirms;    /* An inner source waits to hear what is confirmed downstream. */
	uint64_t first_result; /* What the outlet had emitted before. */
	uint64_t give_up_ns;   /* While the exit lingers. */

	/* The two need not be joined by the inner stages, so each hears of the other's end. */
	bool has_exit_stopped;
	const brant_stream_fault *fault; /* Lasts as the attempt does. */
};

struct restart {
	brant_restart_options given;
	brant_stage *stage;
	struct ring kept; /* The unconfirmed input, unless it drops that. */
	struct attempt attempt;
	unsigned restarts; /* In a row. */
	uint64_t due_ns;   /* For the next attempt. */
};

/** Build an attempt and run it. @return As brant_graph_run(). */
int attempt_begin(struct restart *restart, brant_error *error);
/** Whether an attempt that ends now, by failing or else by completing, is the last. */
bool attempt_is_last(const struct restart *restart, bool has_failed);

#endif
