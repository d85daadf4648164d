/* The stages that keep time, ask or restart, each with its model. */
#include "tests/actors/streams/chain.h"

#define REQUEST_ID 0x1000

struct plan {
	size_t size;
	size_t capacity;
	size_t calls;
	size_t fails_at;
	unsigned failures; /* That are left. */
	bool dawdles;
};

static struct plan *plan_for(const struct chain *chain)
{
	struct plan *plan = scratch(sizeof(*plan));

	*plan = (struct plan){ chain->in.size,
			       .fails_at = below(3) ? NEVER : below(chain->in.count + 1) };
	return plan;
}

/* The model of a stage that passes @p count on, and fails with @p error if there are more. */
static void model_until(struct chain *chain, size_t count, int error, uint32_t type)
{
	for (size_t i = 0; i < MIN(count, chain->in.count); i++) {
		brant_item bytes = chain->in.elements[i].bytes;

		bytes.type = bytes.type ?: type;
		sequence_add(&chain->out, bytes, model_origin(chain, i, 1));
	}
	if (count < chain->in.count)
		model_end(chain, count, error);
}

static uint64_t any_cost(void *plan, const void *element)
{
	return hash_of(bytes_of(((struct plan *)plan)->size, element)) % 5;
}

ROW(throttle)
{
	chain->flow = brant_flow_throttle(chain->flow, 1 + below(50), .per_ns = BRANT_MS(1),
					  .burst = below(9), .cost = below(2) ? any_cost : NULL,
					  .context = plan_for(chain));
	model_pass(chain);
}

ROW(kill_switch)
{
	brant_kill_switch *kill_switch = brant_kill_switch_create(trial.ctx);

	chain->flow = brant_flow_kill_switch(chain->flow, kill_switch);
	brant_kill_switch_release(trial.ctx, kill_switch);
	model_pass(chain);
}

static int ungroup(brant_stage *stage, void *plan, const void *element, uint64_t index,
		   void *result)
{
	const size_t size = ((struct plan *)plan)->size;
	const brant_item *group = element;
	size_t cursor = 0;

	(void)stage;
	HOLDS(group->size > 0 && index <= ((struct plan *)plan)->capacity);
	if (size != BRANT_ITEMS && index * size == group->size)
		return 0;
	if (size != BRANT_ITEMS)
		memcpy(result, (const char *)group->data + index * size, size);
	for (uint64_t i = 0; size == BRANT_ITEMS && i <= index; i++)
		if (!brant_group_next(group, &cursor, result))
			return 0;
	return 1;
}

/* Wherever time cuts the groups, they make up the input. A failure would drop one by chance. */
ROW(grouped_within_and_back)
{
	struct plan *plan = plan_for(chain);

	plan->capacity = chain->in.error ? 1 : 1 + below(20);
	chain->flow =
		brant_flow_grouped_within(chain->flow, plan->capacity, BRANT_MS(1 + below(3)));
	chain->flow =
		brant_flow_map_concat(chain->flow, ungroup, .context = plan, .size = plan->size);
	model_pass(chain);
}

static void echo_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct plan *plan = *(struct plan **)state;
	brant_letter reply = { .to = msg->sender,
			       .type = msg->type,
			       .data = brant_msg_data(msg),
			       .size = msg->size,
			       .delay_ns = BRANT_MS(below(3)) };

	if (plan->calls++ == plan->fails_at)
		brant_unhandled(ctx);
	else if (plan->dawdles && reply.delay_ns)
		brant_schedule(ctx, &reply);
	else
		brant_send(ctx, &reply);
}

static void keeper_step(brant_stage *stage, void *state)
{
	const void *elements;
	size_t count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0));

	(void)state;
	brant_stage_emit(stage, 0, elements, count);
	brant_stage_consume(stage, 0, count);
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	brant_stage_pull(stage, 0, brant_stage_demand(stage, 0));
}

static void keeper_stop(brant_stage *stage, void *actor, const brant_stream_fault *fault)
{
	(void)fault;
	brant_stop(brant_stage_ctx(stage), *(brant_ref *)actor);
}

static brant_flow ask_echo(brant_flow flow, struct plan *plan, unsigned limit, size_t reply_size,
			   bool is_unordered)
{
	static const brant_actor_type echo_type = { "echo", sizeof(struct plan *),
						    .receive = echo_receive };
	static const brant_stage_type keeper = { "keeper", sizeof(brant_ref), keeper_step,
						 .stop = keeper_stop };
	brant_ref echo;

	HOLDS(brant_spawn(trial.ctx, &echo_type, &(brant_spawn_options){ .state = &plan }, &echo) ==
	      0);
	flow = brant_flow_ask(flow, .to = echo, .type = REQUEST_ID, .limit = limit,
			      .reply_size = reply_size, .is_unordered = is_unordered);
	return brant_flow_via(flow, &keeper, 0, &echo);
}

/* Unordered replies match the model only while the echo keeps their order. */
ROW(ask)
{
	struct plan *plan = plan_for(chain);
	bool is_unordered = below(2);
	unsigned limit = below(20);

	if (is_unordered && limit != 1)
		plan->fails_at = NEVER;
	else
		plan->dawdles = below(2);
	chain->out.size = below(2) ? BRANT_ITEMS : chain->in.size;
	chain->flow = ask_echo(chain->flow, plan, limit, chain->out.size, is_unordered);
	model_until(chain, plan->fails_at, -ECOMM, chain->out.size == BRANT_ITEMS ? REQUEST_ID : 0);
}

static int stumble(brant_stage *stage, void *state, const void *element)
{
	struct plan *plan = state;

	(void)stage, (void)element;
	if (plan->calls == plan->fails_at && plan->failures) {
		plan->failures--;
		return -EDOM;
	}
	plan->calls++;
	return 1;
}

static brant_flow build_stumbler(brant_flow flow, void *plan)
{
	return brant_flow_filter(flow, stumble, .context = plan);
}

/* Inner stages with no boundary confirm exactly, so nothing comes twice. */
ROW(restart)
{
	struct plan *plan = plan_for(chain);

	plan->failures = 1 + below(3);
	/* An upstream failure that is already there would end it for good. */
	if (chain->in.error || chain->is_cut)
		plan->fails_at = NEVER;
	chain->flow = brant_flow_restart(chain->flow, build_stumbler, .context = plan,
					 .backoff_min_ns = BRANT_MS(1), .jitter = 0.5,
					 .backoff_reset_ns = BRANT_SECONDS(999), .max_restarts = 2,
					 .window = below(9));
	model_until(chain, plan->failures > 2 ? plan->fails_at : NEVER, -EDOM, 0);
}

ROW(restart_that_drops)
{
	struct plan *plan = plan_for(chain);

	chain->flow =
		brant_flow_restart(chain->flow, build_stumbler, .context = plan, .drops = true);
	model_pass(chain);
}

static void try_replies_out_of_order(void)
{
	struct source *source;
	struct sink *sink;
	struct plan plan = { sizeof(uint64_t), .fails_at = NEVER, .dawdles = true };
	bool is_seen[60] = { 0 };

	trial_begin();
	source = source_create(plan.size, below(ARRAY_COUNT(is_seen)), below(3) ? 0 : -EIO);
	for (uint64_t i = 0; i < source->sequence.count; i++)
		source->sequence.elements[i].bytes.data = memcpy(scratch(sizeof(i)), &i, sizeof(i));
	sink = sink_create();
	if (!below(4) && source->sequence.count)
		sink->quits_at = 1 + below(source->sequence.count);
	sink_add(sink, maybe_cross(ask_echo(maybe_cross(source_add(source)), &plan, below(20),
					    plan.size, true)));
	trial_run();
	HOLDS(sink->got.count == MIN(source->sequence.count, sink->quits_at));
	HOLDS(sink->got.error == (sink->quits_at == NEVER ? source->sequence.error : 0));
	for (const struct element *got = sink->got.elements;
	     sink->got.count && got < sink->got.elements + sink->got.count; got++) {
		uint64_t index = *(const uint64_t *)got->bytes.data;

		HOLDS(index < source->sequence.count && !is_seen[index]);
		HOLDS(index >= source->confirmed ||
		      got->moment < source->sequence.elements[index].moment);
		is_seen[index] = true;
	}
	for (size_t i = 0; i < source->confirmed; i++)
		HOLDS(is_seen[i]);
}

TEST(replies_out_of_order_come_once_each_and_before_their_confirmation)
{
	trial_for_seeds(300, try_replies_out_of_order);
}

struct trigger {
	brant_kill_switch *kill_switch;
	size_t left; /* Before the element at which it is thrown. */
	int error;
};

static int throw_in_time(brant_stage *stage, void *state, const void *element)
{
	struct trigger *self = state;
	brant_ctx *ctx = brant_stage_ctx(stage);

	(void)element;
	if (self->left-- == 0)
		HOLDS((self->error ? brant_kill_switch_abort(ctx, self->kill_switch, self->error,
							     "planned")
				   : brant_kill_switch_shut_down(ctx, self->kill_switch)) == 0);
	return 1;
}

static void try_throw(void)
{
	const size_t thrown_at = below(60);
	struct trigger trigger = { .left = thrown_at, .error = below(2) ? -EDOM : 0 };
	struct source *source;
	struct sink *sink;
	brant_flow flow;

	trial_begin();
	trigger.kill_switch = brant_kill_switch_create(trial.ctx);
	source = source_create(any_size(), thrown_at + 1 + below(60), 0);
	flow = brant_flow_filter(maybe_cross(source_add(source)), throw_in_time,
				 .context = &trigger);
	flow = brant_flow_kill_switch(maybe_cross(flow), trigger.kill_switch);
	brant_kill_switch_release(trial.ctx, trigger.kill_switch);
	sink = sink_create();
	sink_add(sink, maybe_cross(flow));
	trial_run();
	HOLDS(sink->got.count <= thrown_at && source->confirmed <= sink->got.count);
	for (size_t i = 0; i < sink->got.count; i++)
		HOLDS(are_same(sink->got.elements[i].bytes, source->sequence.elements[i].bytes));
	HOLDS(sink->got.error == trigger.error && trial.ended.error == trigger.error);
	HOLDS(source->has_closed || (source->was_cancelled && source->cause == trigger.error));
}

TEST(nothing_passes_a_thrown_switch_and_both_ends_hear_of_it)
{
	trial_for_seeds(300, try_throw);
}
