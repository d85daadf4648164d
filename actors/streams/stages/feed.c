/* A journal's feed as a source. */
#include <brant/ends.h>
#include <brant/query.h>

#include "actors/streams/stages/mail.h"
#include "actors/streams/stages/ring.h"

#define AHEAD_MAX 32 /* Events asked for or waiting. Demand can fall after they are asked for. */
#define QUERY_NAME 1

struct feed {
	brant_feed_options given;
	struct ring ring;
	brant_item items[AHEAD_MAX];
	size_t requested;
	bool has_ended;
	brant_stream_fault fault;
};

static void feed_start(brant_stage *stage, void *state)
{
	struct feed *self = state;
	brant_query_options options = { QUERY_NAME, !self->given.is_finite, .is_on_demand = true };
	int rc = brant_query_feed(brant_stage_ctx(stage), self->given.tag, &self->given.after,
				  &options);

	self->ring.elements = (char *)self->items;
	if (rc < 0)
		brant_stage_fail(stage, rc, "the feed cannot be read: %s",
				 rc == -ENODEV   ? "the node has no journal"
				 : rc == -EINVAL ? "its tag is illegal"
						 : strerror(-rc));
}

static void keep(brant_stage *stage, struct feed *self, const brant_msg *msg,
		 const brant_recorded *recorded)
{
	brant_item item;
	struct brant_feed_event *event =
		brant_stage_item(stage, &item, BRANT_ID(brant_feed_event),
				 sizeof(*event) + msg->size + recorded->id.size);

	if (!event)
		return;
	*event = (struct brant_feed_event){ .offset = recorded->offset,
					    .sequence = recorded->sequence,
					    .time_ns = recorded->time_ns,
					    .version = recorded->version,
					    .type = msg->type,
					    .size = msg->size,
					    .id_size = recorded->id.size };
	memcpy(mempcpy(event->bytes, brant_msg_data(msg), msg->size), recorded->id.data,
	       recorded->id.size);
	if (brant_item_keep(stage, &item))
		ring_push(&self->ring, &item);
	self->requested--;
}

static void feed_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	const struct brant_query_ended *ended = BRANT_AS(msg, brant_query_ended);
	brant_ctx *ctx = brant_stage_ctx(stage);
	struct feed *self = state;

	if (brant_query_event(ctx)) {
		keep(stage, self, msg, brant_query_event(ctx));
	} else if (ended && brant_tag(ctx) == QUERY_NAME) {
		self->has_ended = true;
		self->fault.error = (int32_t)ended->error;
		memcpy(self->fault.text, ended->text,
		       strnlen(ended->text, sizeof(self->fault.text) - 1));
	} else {
		brant_unhandled(ctx);
	}
}

static void feed_step(brant_stage *stage, void *state)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	struct feed *self = state;
	size_t wanted;

	ring_drop(&self->ring, ctx, ring_emit(&self->ring, stage, 0));
	if (self->ring.count)
		return;
	if (self->fault.error)
		brant_stage_fail(stage, self->fault.error, "the feed cannot be read: %s",
				 self->fault.text);
	if (self->has_ended)
		brant_stage_complete(stage);
	wanted = MIN(brant_stage_demand(stage, 0), AHEAD_MAX);
	if (wanted > self->requested) {
		brant_query_request(ctx, QUERY_NAME, wanted - self->requested);
		self->requested = wanted;
	}
}

static void feed_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct feed *self = state;

	(void)fault;
	ring_drop(&self->ring, brant_stage_ctx(stage), self->ring.count);
}

static const brant_stage_type feed_type = { .name = "feed",
					    .state_size = sizeof(struct feed),
					    .step = feed_step,
					    .start = feed_start,
					    .stop = feed_stop,
					    .receive = feed_receive };

brant_flow brant_source_feed_sized(brant_graph *graph, const brant_feed_options *options,
				   size_t size)
{
	struct feed self = { .ring = ring_plan(BRANT_ITEMS, AHEAD_MAX) };

	stage_options_read(graph, "feed", &self.given, sizeof(self.given), options, size);
	if (!self.given.tag || !*self.given.tag)
		return brant_graph_fail(graph, -EINVAL, "feed needs a tag");
	self.given.tag = graph_copy_text(graph, self.given.tag);
	return brant_graph_add(graph, &feed_type,
			       &(brant_stage_options){ .size = BRANT_ITEMS, .state = &self });
}
