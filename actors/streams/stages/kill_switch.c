#include <stdarg.h>
#include <stdio.h>

#include <brant/lifetime.h>

#include "actors/streams/core.h"
#include "actors/streams/stages/mail.h"

struct gate {
	brant_kill_switch *kill_switch;
	LIST_ENTRY(gate) in_switch; /* Under the switch's lock, like the next. */
	bool is_listed;
	brant_ref actor;
	bool is_told; /* Of the throw. */
};

struct brant_kill_switch {
	brant_system *system;
	_Atomic unsigned holders;
	_Atomic bool is_thrown;
	pthread_mutex_t lock; /* Held for a few stores. */
	LIST_HEAD(, gate) gates;
	brant_stream_fault fault; /* Fixed once it is thrown. */
};

brant_kill_switch *brant_kill_switch_create(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	brant_kill_switch *self =
		host_is_mine(host) ? pool_alloc(host_pool(host), sizeof(*self), NEED_ORDINARY)
				   : NULL;

	if (self)
		*self = (brant_kill_switch){ host->system, 1, .lock = PTHREAD_MUTEX_INITIALIZER };
	return self;
}

void brant_kill_switch_release(brant_ctx *ctx, brant_kill_switch *kill_switch)
{
	/* Every holder's use comes before the free. Pairs with itself on the other threads. */
	if (kill_switch && host_serves(host_of(ctx), kill_switch->system) &&
	    atomic_fetch_sub_explicit(&kill_switch->holders, 1, memory_order_acq_rel) == 1)
		pool_free(host_pool(host_of(ctx)), kill_switch, sizeof(*kill_switch));
}

static void unlist(struct gate *gate)
{
	if (gate->is_listed)
		LIST_REMOVE(gate, in_switch);
	gate->is_listed = false;
}

/* @return Nobody if none is left. */
static brant_ref take_gate(brant_kill_switch *self)
{
	brant_ref actor = BRANT_NOBODY;

	pthread_mutex_lock(&self->lock);
	if (!LIST_EMPTY(&self->gates)) {
		actor = LIST_FIRST(&self->gates)->actor;
		unlist(LIST_FIRST(&self->gates));
	}
	pthread_mutex_unlock(&self->lock);
	return actor;
}

static int throw_switch(brant_ctx *ctx, brant_kill_switch *self, const brant_stream_fault *fault)
{
	bool was_thrown;
	brant_ref actor;

	if (!self)
		return -EINVAL;
	if (!host_serves(host_of(ctx), self->system))
		return -EPERM;
	pthread_mutex_lock(&self->lock);
	was_thrown = self->is_thrown;
	if (!was_thrown)
		self->fault = *fault;
	self->is_thrown = true;
	pthread_mutex_unlock(&self->lock);
	while (!was_thrown && !brant_is_nobody(actor = take_gate(self)))
		stream_nudge(host_of(ctx), actor);
	return was_thrown ? -EALREADY : 0;
}

int brant_kill_switch_shut_down(brant_ctx *ctx, brant_kill_switch *kill_switch)
{
	return throw_switch(ctx, kill_switch, &(brant_stream_fault){ 0 });
}

int brant_kill_switch_abort(brant_ctx *ctx, brant_kill_switch *kill_switch, int error,
			    const char *format, ...)
{
	brant_stream_fault fault = { .error = error < 0 ? error : -EINVAL };
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(fault.text, sizeof(fault.text), format, arguments);
	va_end(arguments);
	return throw_switch(ctx, kill_switch, &fault);
}

static void gate_start(brant_stage *stage, void *state)
{
	struct gate *self = state;
	brant_kill_switch *kill_switch = self->kill_switch;

	self->actor = brant_self(brant_stage_ctx(stage));
	pthread_mutex_lock(&kill_switch->lock);
	self->is_told = kill_switch->is_thrown;
	self->is_listed = !self->is_told;
	if (self->is_listed)
		LIST_INSERT_HEAD(&kill_switch->gates, self, in_switch);
	pthread_mutex_unlock(&kill_switch->lock);
}

static void gate_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct gate *self = state;

	(void)fault;
	pthread_mutex_lock(&self->kill_switch->lock);
	unlist(self);
	pthread_mutex_unlock(&self->kill_switch->lock);
	brant_kill_switch_release(brant_stage_ctx(stage), self->kill_switch);
}

static void gate_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	struct gate *self = state;

	if (msg->type == BRANT_ID(brant_stream_wake))
		self->is_told = self->kill_switch->is_thrown;
	else
		brant_unhandled(brant_stage_ctx(stage));
}

static void gate_step(brant_stage *stage, void *state)
{
	const struct gate *self = state;
	const brant_stream_fault *fault = &self->kill_switch->fault;

	if (self->is_told && fault->error)
		brant_stage_fail(stage, fault->error, "%s", fault->text);
	else if (self->is_told)
		brant_stage_complete(stage);
	/* It shuts at once, but ends only when told, or the telling would be a dead letter. */
	if (self->kill_switch->is_thrown)
		return;
	stage_pass(stage, 0, 0, SIZE_MAX);
	operation_follow_demand(stage);
}

static const brant_stage_type gate_type = { .name = "kill switch",
					    .state_size = sizeof(struct gate),
					    .step = gate_step,
					    .start = gate_start,
					    .stop = gate_stop,
					    .receive = gate_receive };

brant_flow brant_flow_kill_switch(brant_flow flow, brant_kill_switch *kill_switch)
{
	if (!kill_switch || !flow.graph || kill_switch->system != flow.graph->builder->system)
		return brant_graph_fail(flow.graph, -EINVAL,
					"the kill switch is NULL, or of another system");
	flow = brant_flow_via(flow, &gate_type, 0, &(struct gate){ .kill_switch = kill_switch });
	if (brant_flow_state(flow))
		atomic_fetch_add_explicit(&kill_switch->holders, 1, memory_order_relaxed);
	return flow;
}
