/* Topics as the ends of streams, at most once. Thread, ownership and errors: <brant/graph.h>. */
#ifndef BRANT_TOPIC_STREAMS_H
#define BRANT_TOPIC_STREAMS_H

#include <brant/flows.h>
#include <brant/topics.h>

/** Zero means the default. */
typedef struct brant_topic_source_options {
	const char *topic;
	const char *group;

	/* As for brant_source_actor(). With backpressure it is a slow subscriber like any other. */
	uint32_t type;
	size_t size;
	unsigned capacity;
	brant_overflow overflow;

	/* It subscribes as its stream begins. This actor is then sent the `brant_subscribed`. */
	brant_ref notify;
	uint64_t tag;
	bool fails_on_loss; /* With -EOVERFLOW, where a subscriber gets `brant_topic_missed`. */
} brant_topic_source_options;

/** brant_source_topic(graph, "news") emits what is published there. It never completes. */
#define brant_source_topic(graph, ...)                                                         \
	brant_source_topic_sized(graph, &(brant_topic_source_options){ .topic = __VA_ARGS__ }, \
				 sizeof(brant_topic_source_options))
BRANT_API brant_flow brant_source_topic_sized(brant_graph *graph,
					      const brant_topic_source_options *options,
					      size_t size);

/** Zero means the default. */
typedef struct brant_topic_sink_options {
	const char *topic; /* Or a registered path. */
	brant_reach reach;
	uint32_t type; /* Of the messages, where they are not items with a type. */
} brant_topic_sink_options;

/**
 * brant_sink_topic(flow, "news", .type = BRANT_ID(headline)) publishes each element, obeying
 * brant_topic_has_room(). An element is confirmed once it is published.
 */
#define brant_sink_topic(flow, ...)                                                       \
	brant_sink_topic_sized(flow, &(brant_topic_sink_options){ .topic = __VA_ARGS__ }, \
			       sizeof(brant_topic_sink_options))
BRANT_API void brant_sink_topic_sized(brant_flow flow, const brant_topic_sink_options *options,
				      size_t size);

#endif
