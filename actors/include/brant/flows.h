/*
 * The plain sources, flows and sinks. Thread, ownership and errors: as <brant/graph.h>. Each takes
 * elements of a fixed size or items, and passes a failure on behind the elements that came first.
 *
 * A callback runs where its stage does, and on an lcore must not block. Its `state` is the stage's
 * own copy of `.state` if there is a `.state_size`, and otherwise `.context`, which is borrowed
 * until the stream has ended. It fails the stream by returning a negative errno, or to give that
 * words, what brant_stage_fail() returns. Elements are borrowed for the call. A `result` that is an
 * item is copied before the next call, so its bytes must outlast this one: take them from the
 * element, the state or brant_stage_item().
 */
#ifndef BRANT_FLOWS_H
#define BRANT_FLOWS_H

#include <brant/stage.h>

typedef int brant_map_fn(brant_stage *stage, void *state, const void *element, void *result);
typedef int brant_element_fn(brant_stage *stage, void *state, const void *element);

/* These three return a positive number if they have made a result, and 0 if there is none. */
typedef int brant_produce_fn(brant_stage *stage, void *state, void *result);
typedef int brant_expand_fn(brant_stage *stage, void *state, const void *element, uint64_t index,
			    void *result);
typedef int brant_recover_fn(brant_stage *stage, void *state, const brant_stream_fault *fault,
			     void *result);

typedef int brant_zip_fn(brant_stage *stage, void *state, const void *const *elements,
			 void *result);

struct brant_batch_; /* Private to <brant/inline.h>, like `loop_` below. */

/** What a stage with a callback takes, after the callback. Zero means the default. */
typedef struct brant_operator {
	union {
		brant_map_fn *map;
		brant_element_fn *visit;
		brant_produce_fn *produce;
		brant_expand_fn *expand;
		brant_recover_fn *recover;
		brant_zip_fn *zip;
	};
	size_t size; /* Of a result, or BRANT_ITEMS. By default, that of the elements. */
	void *context;
	const void *state; /* To start from. By default, zeros. */
	size_t state_size;
	const void *initial;    /* The result that a fold, a scan or a conflate starts from. */
	brant_produce_fn *last; /* Of a map: called once, when its input has completed. */
	int (*loop_)(brant_stage *stage, void *state, char *results, struct brant_batch_ *batch);
} brant_operator;

#define BRANT_OPERATOR_(...) &(brant_operator){ __VA_ARGS__ }, sizeof(brant_operator)

/* Sources. */

/** Emit @p count elements. Ownership: they, and items' bytes, are borrowed until the end. */
BRANT_API brant_flow brant_source_array(brant_graph *graph, const void *elements, size_t count,
					size_t element_size);
/** The same from a copy, which is made now. */
BRANT_API brant_flow brant_source_copy(brant_graph *graph, const void *elements, size_t count,
				       size_t element_size);

/** brant_source_generate(graph, next, .size = sizeof(int)) calls on demand, until it returns 0. */
#define brant_source_generate(graph, ...) \
	brant_source_generate_sized(graph, BRANT_OPERATOR_(.produce = __VA_ARGS__))
BRANT_API brant_flow brant_source_generate_sized(brant_graph *graph, const brant_operator *generate,
						 size_t size);

/* Flows. */

/**
 * brant_flow_map(flow, square, .size = sizeof(uint64_t)) emits one result for each element. With a
 * `.state_size` it is a stateful map, and `.last` may emit what is left in the state at the end.
 */
#define brant_flow_map(flow, ...) brant_flow_map_sized(flow, BRANT_OPERATOR_(.map = __VA_ARGS__))
BRANT_API brant_flow brant_flow_map_sized(brant_flow flow, const brant_operator *map, size_t size);

/** brant_flow_filter(flow, is_even) keeps the elements for which it returns a positive number. */
#define brant_flow_filter(flow, ...) \
	brant_flow_filter_sized(flow, BRANT_OPERATOR_(.visit = __VA_ARGS__))
BRANT_API brant_flow brant_flow_filter_sized(brant_flow flow, const brant_operator *filter,
					     size_t size);

/**
 * brant_flow_map_concat(flow, nth_word) emits any number of results for each element. It asks for
 * them by `index`, from 0 and on demand, until there is none. The element may move between calls.
 */
#define brant_flow_map_concat(flow, ...) \
	brant_flow_map_concat_sized(flow, BRANT_OPERATOR_(.expand = __VA_ARGS__))
BRANT_API brant_flow brant_flow_map_concat_sized(brant_flow flow, const brant_operator *expand,
						 size_t size);

/**
 * brant_flow_fold(flow, add, .initial = &one) has the callback update one `result` with each
 * element, and emits it at the end. It starts as a copy of `.initial`, or as zeros.
 */
#define brant_flow_fold(flow, ...) brant_flow_fold_sized(flow, BRANT_OPERATOR_(.map = __VA_ARGS__))
BRANT_API brant_flow brant_flow_fold_sized(brant_flow flow, const brant_operator *fold,
					   size_t size);

/** A fold that emits its result at the start, and after each element. */
#define brant_flow_scan(flow, ...) brant_flow_scan_sized(flow, BRANT_OPERATOR_(.map = __VA_ARGS__))
BRANT_API brant_flow brant_flow_scan_sized(brant_flow flow, const brant_operator *scan,
					   size_t size);

/** Pass the first @p count elements, then complete and cancel the rest. */
BRANT_API brant_flow brant_flow_take(brant_flow flow, uint64_t count);
/** Pass all but the first @p count. */
BRANT_API brant_flow brant_flow_drop(brant_flow flow, uint64_t count);

/**
 * Emit an item for every @p count elements, and one for those left at completion. Its bytes are an
 * array of the elements; if they are items, read them with brant_group_next().
 */
BRANT_API brant_flow brant_flow_grouped(brant_flow flow, size_t count);
/**
 * Find the next @p member of a group of items, which borrows from it. @p cursor starts at 0.
 * Thread: any. @return false after the last, or if the bytes are not a group's.
 */
BRANT_API bool brant_group_next(const brant_item *group, size_t *cursor, brant_item *member);

/** What happens when an element comes to a full buffer. */
typedef enum brant_overflow {
	BRANT_OVERFLOW_BACKPRESSURE, /* None does: it is not asked for. */
	BRANT_OVERFLOW_DROP_HEAD,    /* The oldest in the buffer makes room for it. */
	BRANT_OVERFLOW_DROP_TAIL,    /* The youngest does. */
	BRANT_OVERFLOW_DROP_BUFFER,  /* All of them do. */
	BRANT_OVERFLOW_FAIL,         /* The stream fails at once, with -EOVERFLOW. */
} brant_overflow;

/** Run up to @p capacity elements ahead of the demand. Those that it drops are confirmed. */
BRANT_API brant_flow brant_flow_buffer(brant_flow flow, size_t capacity, brant_overflow overflow);

/**
 * brant_flow_conflate(flow, add) never holds its input back: while there is no demand, it folds the
 * elements into one. That starts as the first of them; or, with `.initial`, as a fold does.
 */
#define brant_flow_conflate(flow, ...) \
	brant_flow_conflate_sized(flow, BRANT_OPERATOR_(.map = __VA_ARGS__))
BRANT_API brant_flow brant_flow_conflate_sized(brant_flow flow, const brant_operator *conflate,
					       size_t size);

/**
 * brant_flow_recover(flow, apologise) turns a failure before it into completion, after one last
 * result if the callback makes one. If that returns `fault->error`, the failure goes on unchanged.
 */
#define brant_flow_recover(flow, ...) \
	brant_flow_recover_sized(flow, BRANT_OPERATOR_(.recover = __VA_ARGS__))
BRANT_API brant_flow brant_flow_recover_sized(brant_flow flow, const brant_operator *recover,
					      size_t size);

/* Sinks. */

/** brant_sink_each(flow, print) calls for each element. */
#define brant_sink_each(flow, ...) \
	brant_sink_each_sized(flow, BRANT_OPERATOR_(.visit = __VA_ARGS__))
BRANT_API void brant_sink_each_sized(brant_flow flow, const brant_operator *each, size_t size);

/**
 * Store the elements, and their number in @p count, which may be NULL. One more than @p capacity
 * fails the stream with -ENOSPC. Ownership: both are borrowed until the end. The `buffer` of each
 * item that was stored is the caller's, for brant_buffer_release(), even after a failure.
 */
BRANT_API void brant_sink_array(brant_flow flow, void *elements, size_t capacity, size_t *count);

BRANT_API void brant_sink_ignore(brant_flow flow);

#endif
