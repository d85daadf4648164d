/* Where streams meet threads, actors and the journal. As <brant/flows.h>. */
#ifndef BRANT_ENDS_H
#define BRANT_ENDS_H

#include <brant/flows.h>
#include <brant/journal.h>

#define BRANT_SOURCE_CAPACITY_MAX (1 << 24)

/*
 * A queue that other threads feed. It works from when it is made until it is released, whether its
 * stream has yet to run, runs, or has ended.
 * Thread: any with a context of the same system, several at once; otherwise -EPERM.
 */
typedef struct brant_queue brant_queue;

/** Zero means the default. */
typedef struct brant_queue_options {
	size_t size;       /* Of an element, or BRANT_ITEMS. */
	unsigned capacity; /* 1,024 by default, or fewer to fit in 1 MiB. */
	brant_overflow overflow;
} brant_queue_options;

/**
 * brant_source_queue(graph, &queue, sizeof(int), .capacity = 100). After a mistake the queue is
 * NULL, which acts as one whose stream has ended. Ownership: see brant_queue_release().
 */
#define brant_source_queue(graph, queue, ...)                                                 \
	brant_source_queue_sized(graph, queue, &(brant_queue_options){ .size = __VA_ARGS__ }, \
				 sizeof(brant_queue_options))
BRANT_API brant_flow brant_source_queue_sized(brant_graph *graph, brant_queue **queue,
					      const brant_queue_options *options, size_t size);

/**
 * Copy an element in. With backpressure, an attached thread outside any handler waits up to
 * @p wait_ns for room. Nobody else waits.
 * @return How many older elements were dropped for it. Otherwise it was not taken: -EAGAIN if there
 *         is no room; -EOVERFLOW if that has now failed the stream; -EPIPE if the queue has been
 *         completed or failed, or its stream has ended; -ENOBUFS past the budget.
 */
BRANT_API int brant_queue_offer(brant_ctx *ctx, brant_queue *queue, const void *element,
				uint64_t wait_ns);
/** End the stream behind what the queue holds. @return 0, or -EPIPE as above. */
BRANT_API int brant_queue_complete(brant_ctx *ctx, brant_queue *queue);
/** The same with @p error, a negative errno. */
BRANT_API int brant_queue_fail(brant_ctx *ctx, brant_queue *queue, int error, const char *format,
			       ...) __attribute__((format(printf, 4, 5)));
/** Call it once, after all other calls and before the system stops. It completes an open queue. */
BRANT_API void brant_queue_release(brant_ctx *ctx, brant_queue *queue);

/* Actors. An actor source ends, behind what it holds, as a `brant_stream_ended` tells it to. */

BRANT_EMPTY_MESSAGE(brant_stream_ack, 0x320);

/** Zero means the default. */
typedef struct brant_actor_source_options {
	/* Any other message is a dead letter. */
	uint32_t type; /* By default any. */
	size_t size;   /* By default any, and then the messages are emitted as items. */

	unsigned capacity; /* 1,024 by default. */
	/*
	 * With backpressure further messages wait in its mailbox, which holds producers back as any
	 * actor's does: see brant_has_room(). What the others drop is `mailbox_full` dead letters.
	 */
	brant_overflow overflow;
	bool acknowledges; /* It replies with `brant_stream_ack` as it emits a message. */
} brant_actor_source_options;

/** brant_source_actor(graph, &ref, .size = ...) emits what is sent to `ref`, which the run writes.
 */
#define brant_source_actor(graph, ...) BRANT_SOURCE_ACTOR_(graph, __VA_ARGS__, )
#define BRANT_SOURCE_ACTOR_(graph, actor, ...)                                               \
	brant_source_actor_sized(graph, actor, &(brant_actor_source_options){ __VA_ARGS__ }, \
				 sizeof(brant_actor_source_options))
BRANT_API brant_flow brant_source_actor_sized(brant_graph *graph, brant_ref *actor,
					      const brant_actor_source_options *options,
					      size_t size);

/** Zero means the default. */
typedef struct brant_actor_sink_options {
	brant_ref to;
	uint32_t type; /* Of the messages, where they are not items with a type. */
	uint64_t tag;  /* For the `brant_stream_ended`. */

	/*
	 * The target acknowledges each element with any reply, and this many may await one. By
	 * default there is none: the sink obeys brant_has_room(), and confirms what it has sent.
	 */
	unsigned window;
	uint64_t timeout_ns; /* For an acknowledgement, as for brant_flow_ask(). */
} brant_actor_sink_options;

/**
 * brant_sink_actor(flow, target, .type = BRANT_ID(reading)) sends each element, and then
 * `brant_stream_ended`. If the target stops, the stream fails with -EPIPE or as an ask does.
 */
#define brant_sink_actor(flow, ...)                                                    \
	brant_sink_actor_sized(flow, &(brant_actor_sink_options){ .to = __VA_ARGS__ }, \
			       sizeof(brant_actor_sink_options))
BRANT_API void brant_sink_actor_sized(brant_flow flow, const brant_actor_sink_options *options,
				      size_t size);

/* The journal. */

/** An item of a feed. */
struct brant_feed_event {
	brant_offset offset; /* Where to go on after this event. */
	uint64_t sequence;
	uint64_t time_ns; /* Since 1970. */
	uint32_t version; /* As it was written. */
	uint32_t type;
	uint32_t size;
	uint32_t id_size;
	uint8_t bytes[]; /* The event, and then its id. */
};
BRANT_MESSAGE(brant_feed_event, 0x321, BRANT_TAIL(brant_feed_event, bytes));

/** The event itself, borrowed like @p event. Thread: any. */
static inline brant_item brant_feed_payload(const struct brant_feed_event *event)
{
	return (brant_item){ event->bytes, event->size, event->type, NULL };
}

/** Whose event it is, borrowed likewise. */
static inline brant_bytes brant_feed_id(const struct brant_feed_event *event)
{
	return (brant_bytes){ event->bytes + event->size, event->id_size };
}

/** Zero means the default. */
typedef struct brant_feed_options {
	const char *tag;
	brant_offset after; /* By default the beginning. */
	bool is_finite;     /* It completes after the last stored event, instead of waiting. */
} brant_feed_options;

/**
 * brant_source_feed(graph, "payments", .after = offset) emits a `brant_feed_event` for each event
 * with that tag, and reads on demand. It fails as brant_query_feed() does.
 */
#define brant_source_feed(graph, ...)                                               \
	brant_source_feed_sized(graph, &(brant_feed_options){ .tag = __VA_ARGS__ }, \
				sizeof(brant_feed_options))
BRANT_API brant_flow brant_source_feed_sized(brant_graph *graph, const brant_feed_options *options,
					     size_t size);

#endif
