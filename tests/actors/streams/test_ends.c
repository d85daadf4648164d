/* Each end carries a source's elements to a sink that takes them at random, or quits. */
#include <stdio.h>

#include <brant/persistence.h>
#include <brant/topic_streams.h>

#include "tests/actors/streams/trial.h"

#define ELEMENT_ID 0x1000

/** @return A flow of the model's elements and end, which it may first change. */
typedef brant_flow way_fn(struct source *source, struct sequence *model);

static void give_types(struct sequence *model)
{
	for (size_t i = 0; model->size == BRANT_ITEMS && i < model->count; i++)
		model->elements[i].bytes.type = ELEMENT_ID;
}

static brant_flow until_the_last(brant_flow flow, struct sequence *model)
{
	model->error = 0;
	return brant_flow_take(flow, model->count);
}

static brant_flow by_tick(struct source *source, struct sequence *model)
{
	(void)source;
	/* Every tick finds demand in the buffer. */
	model->size = sizeof(uint64_t);
	for (uint64_t i = 0; i < model->count; i++)
		model->elements[i].bytes =
			(brant_item){ .data = memcpy(scratch(sizeof(i)), &i, sizeof(i)),
				      .size = sizeof(i) };
	return until_the_last(
		brant_flow_buffer(brant_source_tick(trial.graph, below(9), BRANT_MS(2)), 99, 0),
		model);
}

static brant_flow by_queue(struct source *source, struct sequence *model)
{
	brant_queue *queue;
	brant_flow flow = brant_source_queue(trial.graph, &queue, model->size,
					     .capacity = model->count, .overflow = below(5));

	(void)source;
	for (size_t i = 0; i < model->count; i++) {
		const brant_item *bytes = &model->elements[i].bytes;

		HOLDS(brant_queue_offer(trial.ctx, queue,
					model->size == BRANT_ITEMS ? bytes : bytes->data, 0) == 0);
	}
	if (model->error)
		HOLDS(brant_queue_fail(trial.ctx, queue, model->error, "planned") == 0);
	brant_queue_release(trial.ctx, queue);
	return flow;
}

/* A graph's own refs are not known while it is built, so this stands between its two ends. */
static void relay_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	brant_ref target = **(brant_ref **)state;

	brant_watch(ctx, target);
	if (!BRANT_AS(msg, brant_terminated))
		brant_forward(ctx, target);
	if (msg->type != ELEMENT_ID)
		brant_stop(ctx, brant_self(ctx));
}

static brant_flow by_actors(struct source *source, struct sequence *model)
{
	static const brant_actor_type type = { "relay", sizeof(brant_ref *),
					       .receive = relay_receive };
	brant_ref *inlet = scratch(sizeof(*inlet));
	unsigned window = below(2) * below(9);
	brant_ref relay;

	HOLDS(brant_spawn(trial.ctx, &type, &(brant_spawn_options){ .state = &inlet }, &relay) ==
	      0);
	brant_sink_actor(maybe_cross(source_add(source)), relay, .type = ELEMENT_ID,
			 .window = window, .timeout_ns = window ? BRANT_SECONDS(999) : 0);
	give_types(model);
	return brant_source_actor(trial.graph, inlet, .size = model->size, .capacity = below(9),
				  .acknowledges = window);
}

static brant_flow by_topic(struct source *source, struct sequence *model)
{
	brant_flow flow =
		brant_source_topic(trial.graph, "t", .size = model->size, .capacity = below(9));

	brant_sink_topic(maybe_cross(source_add(source)), "t", .type = ELEMENT_ID);
	give_types(model);
	return until_the_last(flow, model);
}

struct scribe {
	char unused;
};

static char feed_tag[32];

static void scribe_decide(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	(void)state;
	if (command->type != ELEMENT_ID)
		brant_stop(ctx, brant_self(ctx));
	else
		brant_persist(ctx,
			      &(brant_event){ .type = ELEMENT_ID,
					      .data = brant_msg_data(command),
					      .size = command->size,
					      .tags = (const char *const[]){ feed_tag, NULL } });
}

static int scribe_apply(brant_ctx *ctx, void *state, const brant_msg *event)
{
	(void)ctx, (void)state, (void)event;
	return 0;
}

BRANT_PERSISTENT(scribe, scribe_decide, scribe_apply);

static int unwrap(brant_stage *stage, void *model, const void *element, void *result)
{
	(void)stage;
	give(((struct sequence *)model)->size, result,
	     brant_feed_payload(BRANT_ITEM_AS(element, brant_feed_event)));
	return 0;
}

static brant_flow by_feed(struct source *source, struct sequence *model)
{
	brant_flow flow;
	brant_ref ref;

	snprintf(feed_tag, sizeof(feed_tag), "%zx", below(SIZE_MAX));
	HOLDS(brant_spawn(trial.ctx, &scribe.actor,
			  &(brant_spawn_options){ .id = feed_tag, .id_size = strlen(feed_tag) },
			  &ref) == 0);
	brant_sink_actor(source_add(source), ref, .type = ELEMENT_ID);
	give_types(model);
	flow = brant_source_feed(trial.graph, feed_tag);
	return until_the_last(brant_flow_map(flow, unwrap, .context = model, .size = model->size),
			      model);
}

static brant_flow build_source(brant_graph *graph, void *context)
{
	struct source *source = context;
	brant_graph *outer = trial.graph;
	brant_flow flow;

	*source = (struct source){ .sequence = source->sequence };
	trial.graph = graph;
	flow = maybe_cross(source_add(source));
	trial.graph = outer;
	return flow;
}

/* If it fails, the second attempt emits it all again. */
static brant_flow by_restart(struct source *source, struct sequence *model)
{
	for (size_t i = 0; model->error && i < source->sequence.count; i++)
		sequence_add(model, source->sequence.elements[i].bytes, i);
	return brant_source_restart(trial.graph, build_source, .context = source,
				    .size = model->size, .backoff_reset_ns = BRANT_SECONDS(999),
				    .max_restarts = 1);
}

static void try_way(const char *name, way_fn *way)
{
	struct source *source;
	struct sequence model;
	struct sink *sink;

	trial_begin();
	trial_tell(" %s", name);
	source = source_create(any_size(), below(60), below(3) ? 0 : -EIO);
	model = (struct sequence){ .size = source->sequence.size, .error = source->sequence.error };
	for (size_t i = 0; i < source->sequence.count; i++)
		sequence_add(&model, source->sequence.elements[i].bytes, i);
	sink = sink_create();
	if (!below(4) && model.count)
		sink->quits_at = 1 + below(model.count);
	sink_add(sink, maybe_cross(way(source, &model)));
	/* Topics and the journal keep actors and tables of their own. */
	(way == by_topic || way == by_feed ? trial_run_to_end : trial_run)();
	HOLDS(sink->got.count == MIN(model.count, sink->quits_at) && sink->stops == 1);
	for (size_t i = 0; i < sink->got.count; i++)
		HOLDS(are_same(sink->got.elements[i].bytes, model.elements[i].bytes));
	HOLDS(sink->got.error == (sink->quits_at == NEVER ? model.error : 0));
}

static void try_each_way(void)
{
	try_way("tick", by_tick);
	try_way("queue", by_queue);
	try_way("actors", by_actors);
	try_way("restart", by_restart);
	try_way("topic", by_topic);
	try_way("feed", by_feed);
}

TEST(each_end_matches_its_model)
{
	trial_for_seeds(100, try_each_way);
}
