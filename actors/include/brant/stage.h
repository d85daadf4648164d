/*
 * Writing a stage. Its `step` looks at its ports and does all that it can. It runs first, and again
 * whenever elements, demand, an end or a cancellation have come, or its time is due.
 *
 *	static void twice_step(brant_stage *stage, void *state)
 *	{
 *		const void *elements;
 *
 *		while (brant_stage_peek(stage, 0, &elements) && brant_stage_demand(stage, 0)) {
 *			brant_stage_emit(stage, 0, elements, 1);
 *			if ((*(bool *)state ^= true) == false)
 *				brant_stage_consume(stage, 0, 1);
 *		}
 *		if (brant_stage_is_drained(stage, 0))
 *			brant_stage_complete(stage);
 *		brant_stage_pull(stage, 0, brant_stage_demand(stage, 0));
 *	}
 *
 * A stage ends by itself; when all its outlets are cancelled; or when it has consumed all that came
 * before an inlet's failure, which it then passes on. Its end cancels its inlets.
 *
 * Thread: a `brant_stage` may be used only in that stage's hooks and callbacks. Errors: a misuse,
 * such as emitting more than the demand, fails the stage. After its end it has no elements and no
 * demand.
 */
#ifndef BRANT_STAGE_H
#define BRANT_STAGE_H

#include <brant/graph.h>

typedef struct brant_stage brant_stage;

/** A kind of stage. It must outlive its streams, so make it static. Only `step` is required. */
typedef struct brant_stage_type {
	const char *name;
	size_t state_size; /* The state is aligned to 16 bytes and never moves. */
	void (*step)(brant_stage *stage, void *state);

	/** Runs before the first step. */
	void (*start)(brant_stage *stage, void *state);
	/**
	 * Runs once for every stage that was added, even one that never started. @p fault is what
	 * ended it, from either side, or NULL.
	 */
	void (*stop)(brant_stage *stage, void *state, const brant_stream_fault *fault);
	/**
	 * With this the stage has an actor of its own, beside its neighbours', as which all its
	 * hooks run. So it can ask, watch and subscribe. A step follows.
	 */
	void (*receive)(brant_stage *stage, void *state, const brant_msg *msg);
	/* Where it must run, such as BRANT_BLOCKING. Boundaries are put round it as needed. */
	const char *dispatcher;

	bool is_sink;
	bool handles_failure;    /* An inlet's failure only drains it; see brant_stage_fault(). */
	bool outlasts_cancel;    /* It does not end when its outlets are cancelled. */
	bool wants_confirmation; /* It also steps when brant_stage_confirmed() has moved. */
	bool outlets_are_copies; /* So one that was cancelled holds no confirmation up. */

	const void *reserved[6]; /* NULL, or the run fails with -ENOTSUP. */
} brant_stage_type;

/** Zero means the default. */
typedef struct brant_stage_options {
	const brant_flow *inputs;
	unsigned input_count;
	unsigned outlets;  /* 1 by default, or none for a sink. */
	size_t size;       /* Of the elements that it emits. By default, that of its first input. */
	const void *state; /* `state_size` bytes to start from, copied. By default, zeros. */
	brant_ref *actor;  /* Where the run writes the ref of its actor, if it has `receive`. */
	unsigned mailbox_capacity; /* Makes that actor's mailbox a bounded one. */
} brant_stage_options;

/** brant_graph_add(graph, type, options) adds a stage. @return Its first outlet. */
#define brant_graph_add(graph, ...) \
	brant_graph_add_sized(graph, __VA_ARGS__, sizeof(brant_stage_options))
BRANT_API brant_flow brant_graph_add_sized(brant_graph *graph, const brant_stage_type *type,
					   const brant_stage_options *options, size_t size);

/** Add a stage with one input, and the size and the state as in the options. */
static inline brant_flow brant_flow_via(brant_flow flow, const brant_stage_type *type, size_t size,
					const void *state)
{
	brant_stage_options options = { .inputs = &flow, .input_count = 1 };

	options.size = size;
	options.state = state;
	return brant_graph_add(flow.graph, type, &options);
}

/** Another outlet of the same stage. */
static inline brant_flow brant_flow_outlet(brant_flow flow, unsigned outlet)
{
	flow.outlet = outlet;
	return flow;
}

/** The state of the flow's stage, to finish setting it up; or NULL if it was not added. */
BRANT_API void *brant_flow_state(brant_flow flow);
/** The context that builds the graph, or NULL for a NULL graph. */
BRANT_API brant_ctx *brant_graph_ctx(const brant_graph *graph);
/** Memory that lasts as long as the stream: a copy of @p data, or zeros. NULL after a mistake. */
BRANT_API void *brant_graph_copy(brant_graph *graph, const void *data, size_t size);
/** Note a mistake in building, with a negative errno. @return A flow that leads nowhere. */
BRANT_API brant_flow brant_graph_fail(brant_graph *graph, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));

/** For sends, the time and the log. */
BRANT_API brant_ctx *brant_stage_ctx(const brant_stage *stage);
/** Have a step by @p due_ns, by brant_now(), in the place of any set before. 0 is soon. */
BRANT_API void brant_stage_wake_at(brant_stage *stage, uint64_t due_ns);
/** End the stage, once this hook returns. Its outlets complete behind what they carry. */
BRANT_API void brant_stage_complete(brant_stage *stage);
/** The same with a failure, which goes both ways. @return @p error, a negative errno. */
BRANT_API int brant_stage_fail(brant_stage *stage, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
BRANT_API bool brant_stage_has_ended(const brant_stage *stage);

/* Inlets. */

/**
 * Ask to have up to @p count elements waiting, with those that wait now. Fewer may come before the
 * stage has consumed some and asked again. What has been asked for cannot be taken back.
 */
BRANT_API void brant_stage_pull(brant_stage *stage, unsigned inlet, size_t count);
/** Point at the array of those that wait, borrowed until the hook returns. @return How many. */
BRANT_API size_t brant_stage_peek(brant_stage *stage, unsigned inlet, const void **elements);
/** Be done with the first @p count. An item's bytes go with it. */
BRANT_API void brant_stage_consume(brant_stage *stage, unsigned inlet, size_t count);
/** Whether none waits and none will come. */
BRANT_API bool brant_stage_is_drained(const brant_stage *stage, unsigned inlet);
/** The failure of an inlet that is drained, or NULL. It lasts as long as the stream. */
BRANT_API const brant_stream_fault *brant_stage_fault(const brant_stage *stage, unsigned inlet);
/** Want no more, and drop those that wait. @p cause may be NULL. */
BRANT_API void brant_stage_cancel(brant_stage *stage, unsigned inlet,
				  const brant_stream_fault *cause);

/* Outlets. */

/**
 * How many may be emitted now. It is 0 while the items that wait have 256 KiB, or lie in buffers of
 * 1 MiB beside the last one's.
 */
BRANT_API size_t brant_stage_demand(const brant_stage *stage, unsigned outlet);
/** Copy elements out. @return false if the stage has ended, as it does past the budget. */
BRANT_API bool brant_stage_emit(brant_stage *stage, unsigned outlet, const void *elements,
				size_t count);
/** Room for the whole demand, to write elements of a fixed size in place and then commit some. */
BRANT_API void *brant_stage_reserve(brant_stage *stage, unsigned outlet);
BRANT_API void brant_stage_commit(brant_stage *stage, unsigned outlet, size_t count);
/** End one outlet, behind what it carries: with @p fault, or with NULL by completing it. */
BRANT_API void brant_stage_close(brant_stage *stage, unsigned outlet,
				 const brant_stream_fault *fault);
BRANT_API bool brant_stage_is_cancelled(const brant_stage *stage, unsigned outlet);
/** The failure that cancelled the outlet, or NULL. It lasts as long as the stream. */
BRANT_API const brant_stream_fault *brant_stage_cause(const brant_stage *stage, unsigned outlet);

/* Items. */

/**
 * Make @p item, with bytes for the caller to fill. They are the stage's until it makes another.
 * @return NULL past the budget, and then the stage has failed.
 */
BRANT_API void *brant_stage_item(brant_stage *stage, brant_item *item, uint32_t type, size_t size);
/**
 * Make a borrowed item the caller's own, until it releases it. Its `data` may move: a small slice
 * of a large buffer is copied. @return false past the budget, and then the stage has failed.
 */
BRANT_API bool brant_item_keep(brant_stage *stage, brant_item *item);
/** This leaves it zero, and a zeroed one is harmless. */
BRANT_API void brant_item_release(brant_stage *stage, brant_item *item);

/*
 * Confirmation tells a source what it may acknowledge. An element is confirmed when its consumer
 * has consumed it and does not hold it, and all that the consumer had emitted by then is confirmed.
 */

/** Say that the last @p count that were consumed have yet to be dealt with. It stays until changed.
 */
BRANT_API void brant_stage_hold(brant_stage *stage, unsigned inlet, uint64_t count);
/** How many of the outlet's elements, from its first, are confirmed. Needs `wants_confirmation`. */
BRANT_API uint64_t brant_stage_confirmed(const brant_stage *stage, unsigned outlet);
/** Whether the outlet is closed or cancelled, and that number will move no more. */
BRANT_API bool brant_stage_is_settled(const brant_stage *stage, unsigned outlet);

#endif
