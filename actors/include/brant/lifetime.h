/* Restarting a part of a stream, and ending streams from outside. As <brant/graph.h>. */
#ifndef BRANT_LIFETIME_H
#define BRANT_LIFETIME_H

#include <brant/graph.h>

#define BRANT_RESTART_WINDOW_MAX 65536

/*
 * A restart stage runs inner stages, and builds them anew after each failure. A failure from
 * upstream or a cancellation from downstream passes through them, and ends it for good.
 *
 * The inner stages' state is lost. Elements that they had not confirmed are given to the next
 * attempt, so some may be handled twice. Confirmation reaches an inner source only while its
 * attempt lasts. The function that builds runs where the stage does, and a mistake in it fails the
 * stream.
 */

typedef brant_flow brant_build_source_fn(brant_graph *graph, void *context);
typedef brant_flow brant_build_flow_fn(brant_flow flow, void *context);
typedef void brant_build_sink_fn(brant_flow flow, void *context);

/** Zero means the default. */
typedef struct brant_restart_options {
	union {
		brant_build_source_fn *source;
		brant_build_flow_fn *flow;
		brant_build_sink_fn *sink;
	};
	void *context; /* Borrowed until the stream has ended. */
	size_t size; /* Of the elements that it emits. For a flow, by default that of its input. */

	uint64_t backoff_min_ns;   /* The first restart waits this long; 100 ms by default. */
	uint64_t backoff_max_ns;   /* The wait doubles up to this. By default 64 times the least. */
	uint64_t backoff_reset_ns; /* An attempt this long starts over. By default the most. */
	double jitter;             /* Up to 1. 0.2 adds up to 20% at random. */
	unsigned max_restarts;     /* In a row. Then the attempt's end is the stream's. */

	/*
	 * The most unconfirmed elements that it keeps: 1,024 by default, or fewer to fit in 1 MiB.
	 * Inner stages that hold more before they emit, such as a fold, would wait for ever.
	 */
	unsigned window;
	bool drops; /* It keeps none. Those of an attempt that ends are lost, and count as
		       confirmed. */
	bool restarts_on_completion;
} brant_restart_options;

#define BRANT_RESTART_(...) &(brant_restart_options){ __VA_ARGS__ }, sizeof(brant_restart_options)

/** brant_source_restart(graph, open_feed, .size = BRANT_ITEMS, .max_restarts = 10) */
#define brant_source_restart(graph, ...) \
	brant_source_restart_sized(graph, BRANT_RESTART_(.source = __VA_ARGS__))
BRANT_API brant_flow brant_source_restart_sized(brant_graph *graph,
						const brant_restart_options *options, size_t size);
#define brant_flow_restart(input, ...) \
	brant_flow_restart_sized(input, BRANT_RESTART_(.flow = __VA_ARGS__))
BRANT_API brant_flow brant_flow_restart_sized(brant_flow flow, const brant_restart_options *options,
					      size_t size);
#define brant_sink_restart(input, ...) \
	brant_sink_restart_sized(input, BRANT_RESTART_(.sink = __VA_ARGS__))
BRANT_API void brant_sink_restart_sized(brant_flow flow, const brant_restart_options *options,
					size_t size);

/*
 * A kill switch ends all the flows that pass through it, and at once any that does so later. Only
 * the first throw counts. Thread: any with a context of the same system; otherwise -EPERM.
 */
typedef struct brant_kill_switch brant_kill_switch;

/** Ownership: release it once, before the system stops. @return NULL past the budget. */
BRANT_API brant_kill_switch *brant_kill_switch_create(brant_ctx *ctx);
/** Its streams run on. NULL is harmless. */
BRANT_API void brant_kill_switch_release(brant_ctx *ctx, brant_kill_switch *kill_switch);

BRANT_API brant_flow brant_flow_kill_switch(brant_flow flow, brant_kill_switch *kill_switch);

/** Complete downstream and cancel upstream. @return 0, -EALREADY, or -EINVAL for NULL. */
BRANT_API int brant_kill_switch_shut_down(brant_ctx *ctx, brant_kill_switch *kill_switch);
/** Fail both ways, with @p error, a negative errno. @return The same. */
BRANT_API int brant_kill_switch_abort(brant_ctx *ctx, brant_kill_switch *kill_switch, int error,
				      const char *format, ...)
	__attribute__((format(printf, 4, 5)));

#endif
