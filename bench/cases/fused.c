/* A source, a map, a filter and a fold in one actor, each with a callback for every element. */
#include <brant/stream.h>

#include "cases.h"

struct counter {
	uint64_t next;
	uint64_t end;
};

struct streamer {
	brant_flow (*build)(brant_graph *graph, struct counter *counter);
	struct counter counter;
	uint64_t sum;
};

struct fused {
	struct streamer initial;
	brant_ref streamer;
};

static int count_up(brant_stage *stage, void *state, void *result)
{
	struct counter *counter = state;

	(void)stage;
	if (counter->next == counter->end)
		return 0;
	*(uint64_t *)result = ++counter->next;
	return 1;
}

static int triple(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage, (void)state;
	*(uint64_t *)result = 3 * *(const uint64_t *)element;
	return 0;
}

static int is_even(brant_stage *stage, void *state, const void *element)
{
	(void)stage, (void)state;
	return *(const uint64_t *)element % 2 == 0;
}

static int add(brant_stage *stage, void *state, const void *element, void *result)
{
	(void)stage, (void)state;
	*(uint64_t *)result += *(const uint64_t *)element;
	return 0;
}

BRANT_INLINE(count_up)
BRANT_INLINE(triple)
BRANT_INLINE(is_even)
BRANT_INLINE(add)

static brant_flow build_plain(brant_graph *graph, struct counter *counter)
{
	brant_flow flow = brant_source_generate(graph, count_up, .size = sizeof(uint64_t),
						.context = counter);

	flow = brant_flow_map(flow, triple);
	flow = brant_flow_filter(flow, is_even);
	return brant_flow_fold(flow, add);
}

static brant_flow build_inlined(brant_graph *graph, struct counter *counter)
{
	brant_flow flow = brant_source_generate(graph, BRANT_INLINED(count_up),
						.size = sizeof(uint64_t), .context = counter);

	flow = brant_flow_map(flow, BRANT_INLINED(triple));
	flow = brant_flow_filter(flow, BRANT_INLINED(is_even));
	return brant_flow_fold(flow, BRANT_INLINED(add));
}

static int start_stream(brant_ctx *ctx, struct streamer *self, uint64_t count)
{
	brant_graph *graph = brant_graph_create(ctx);

	self->counter = (struct counter){ .end = count };
	self->sum = 0;
	brant_sink_array(self->build(graph, &self->counter), &self->sum, 1, NULL);
	return brant_graph_run(graph, &(brant_run_options){ .notify = brant_self(ctx) }, NULL);
}

static void streamer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct number *count = BRANT_AS(msg, number);
	struct streamer *self = state;

	if (!count || start_stream(ctx, self, count->value) < 0)
		stage_result(ctx, self->sum);
}

static const brant_actor_type streamer_type = {
	.name = "streamer",
	.state_size = sizeof(struct streamer),
	.receive = streamer_receive,
};

static int build_streamer(brant_ctx *ctx, void *subject, uint64_t lcore)
{
	struct fused *fused = subject;

	return spawn_on(ctx, lcore, &streamer_type, &fused->initial, &fused->streamer);
}

static int start_round(brant_ctx *ctx, void *subject, uint64_t count)
{
	return BRANT_TELL(ctx, ((struct fused *)subject)->streamer, number, count);
}

static void check_sum(struct stage *stage, void *subject, uint64_t count, uint64_t sum)
{
	(void)subject;
	stage_expect(stage, "the sum", sum, 6 * sum_up_to(count / 2));
}

static void measure(struct bench *bench, struct fused fused)
{
	struct stage stage;

	stage_open(&stage, bench, NULL);
	stage_run(&stage, build_streamer, &fused, 0, 0);
	stage_measure_rate(&stage, &(struct workload){ .subject = &fused,
						       .start = start_round,
						       .results = 1,
						       .steps_min = 10000,
						       .items_per_step = 1,
						       .check = check_sum });
	stage_close(&stage);
}

void case_fused(struct bench *bench)
{
	measure(bench, (struct fused){ .initial.build = build_plain });
}

void case_fused_inline(struct bench *bench)
{
	measure(bench, (struct fused){ .initial.build = build_inlined });
}
