/* Topics as a source and as a sink. */
#include <brant/topic_streams.h>

#include "actors/streams/stages/inbox.h"
#include "actors/streams/stages/mail.h"
#include "actors/streams/stages/outbox.h"
#include "remoting/cluster/topics/key.h"

#define SOURCE_NAME "the topic source"
#define SINK_NAME "the topic sink"

struct topic_source {
	struct inbox inbox;
	brant_topic_source_options given;
};

struct topic_sink {
	struct outbox outbox;
	brant_topic_sink_options given;
};

/* @return The graph's own copy. */
static const char *keep_name(brant_graph *graph, const char *stage, const char *what,
			     const char *name)
{
	int rc = name ? topic_check_name(name, strlen(name)) : -EINVAL;

	if (rc < 0)
		brant_graph_fail(graph, rc, "%s needs a %s of 1 to %d bytes of UTF-8", stage, what,
				 BRANT_TOPIC_NAME_MAX);
	return graph_copy_text(graph, name);
}

static void source_start(brant_stage *stage, void *state)
{
	const brant_topic_source_options *given = &((struct topic_source *)state)->given;
	int rc = brant_topic_subscribe(brant_stage_ctx(stage),
				       &(brant_subscription){
					       .topic = given->topic,
					       .group = given->group,
					       .is_quiet = brant_is_nobody(given->notify),
					       .hears_of_loss = given->fails_on_loss,
					       .tag = given->tag,
				       });

	if (rc < 0)
		brant_stage_fail(stage, rc, SOURCE_NAME " cannot subscribe: %s",
				 rc == -ENOSPC
					 ? "there are too many topics, groups or subscriptions"
					 : strerror(-rc));
}

static void source_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	static const char loss[] = SOURCE_NAME " was too slow, and has missed publications";
	brant_ctx *ctx = brant_stage_ctx(stage);
	struct topic_source *self = state;

	if (brant_topic_of(ctx))
		inbox_admit(stage, &self->inbox, msg);
	else if (BRANT_AS(msg, brant_subscribed))
		brant_forward(ctx, self->given.notify);
	else if (BRANT_AS(msg, brant_topic_missed))
		inbox_close(&self->inbox, -EOVERFLOW, loss, sizeof(loss));
	else
		brant_unhandled(ctx);
}

static const brant_stage_type source_type = { .name = SOURCE_NAME,
					      .state_size = sizeof(struct topic_source),
					      .step = inbox_step,
					      .start = source_start,
					      .stop = inbox_stop,
					      .receive = source_receive };

brant_flow brant_source_topic_sized(brant_graph *graph, const brant_topic_source_options *options,
				    size_t size)
{
	struct topic_source self = { 0 };
	brant_topic_source_options *given = &self.given;

	stage_options_read(graph, SOURCE_NAME, given, sizeof(*given), options, size);
	given->topic = keep_name(graph, SOURCE_NAME, "topic", given->topic);
	if (given->group)
		given->group = keep_name(graph, SOURCE_NAME, "group", given->group);
	self.inbox.given = (brant_actor_source_options){ .type = given->type,
							 .size = given->size,
							 .capacity = given->capacity,
							 .overflow = given->overflow };
	return inbox_add(graph, &source_type, &self.inbox, NULL);
}

static const brant_topic_sink_options *given_of(const struct outbox *outbox)
{
	return &((const struct topic_sink *)outbox)->given;
}

static bool has_room(brant_ctx *ctx, const struct outbox *outbox)
{
	return brant_topic_has_room(ctx, given_of(outbox)->reach, given_of(outbox)->topic);
}

static int await_room(brant_ctx *ctx, const struct outbox *outbox)
{
	return brant_topic_await_room(ctx, given_of(outbox)->reach, given_of(outbox)->topic);
}

static int publish(brant_ctx *ctx, const struct outbox *outbox, brant_letter *letter)
{
	return brant_topic_send(ctx, given_of(outbox)->reach, given_of(outbox)->topic, letter);
}

static const brant_stage_type sink_type = { .name = SINK_NAME,
					    .state_size = sizeof(struct topic_sink),
					    .step = outbox_step,
					    .receive = outbox_receive,
					    .is_sink = true };

void brant_sink_topic_sized(brant_flow flow, const brant_topic_sink_options *options, size_t size)
{
	static const struct outbox_way way = { SINK_NAME, has_room, await_room, publish };
	struct topic_sink self = { .outbox.way = &way };

	stage_options_read(flow.graph, SINK_NAME, &self.given, sizeof(self.given), options, size);
	if ((unsigned)self.given.reach > BRANT_TO_OTHER_PATHS)
		brant_graph_fail(flow.graph, -EINVAL, SINK_NAME " has no such reach");
	self.given.topic = keep_name(flow.graph, SINK_NAME, "topic", self.given.topic);
	self.outbox.type = self.given.type;
	outbox_add_sink(flow, &sink_type, &self.outbox);
}
