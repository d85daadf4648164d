/* The stages that keep time, ask or restart, each with its model. */
#include "tests/actors/streams/chain.h"

#define REQUEST_ID 0x1000

struct plan {
	size_t size;
	size_t calls;
	size_t fails_at;
	unsigned failures; /* That are left. */
	bool dawdles;
};

static struct plan *plan_for(const struct chain *chain)
{
	struct plan *plan = trial_alloc(sizeof(*plan));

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

/* Unordered replies match the model only while the echo keeps their order. */
ROW(ask)
{
	static const brant_actor_type echo_type = { "echo", sizeof(struct plan *),
						    .receive = echo_receive };
	static const brant_stage_type keeper = { "keeper", sizeof(brant_ref), keeper_step,
						 .stop = keeper_stop };
	struct plan *plan = plan_for(chain);
	bool is_unordered = below(2);
	unsigned limit = below(20);
	brant_ref echo;

	if (is_unordered && limit != 1)
		plan->fails_at = NEVER;
	else
		plan->dawdles = below(2);
	HOLDS(brant_spawn(trial.ctx, &echo_type, &(brant_spawn_options){ .state = &plan }, &echo) ==
	      0);
	chain->out.size = below(2) ? BRANT_ITEMS : chain->in.size;
	chain->flow = brant_flow_ask(chain->flow, .to = echo, .type = REQUEST_ID, .limit = limit,
				     .reply_size = chain->out.size, .is_unordered = is_unordered);
	chain->flow = brant_flow_via(chain->flow, &keeper, 0, &echo);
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
