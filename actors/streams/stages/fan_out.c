/* Broadcast, balance and partition. */
#include <errno.h>

#include <brant/junctions.h>

#include "actors/streams/stages/operator.h"
#include "dataplane/util.h"

struct fan {
	struct operation operation; /* Of a partition. */
	unsigned count;
	unsigned turn;   /* The outlet that is next. */
	bool has_chosen; /* The callback has said so, for the first element that waits. */
};

static bool can_fan_out(brant_flow flow, const char *name, const brant_flow *outputs,
			unsigned count)
{
	if (!outputs || !count)
		brant_graph_fail(flow.graph, -EINVAL, "%s needs an output", name);
	return outputs && count;
}

static void finish_adding(brant_flow first, brant_flow *outputs, unsigned count)
{
	struct fan *self = brant_flow_state(first);

	if (self)
		self->count = count;
	for (unsigned i = 0; i < count; i++)
		outputs[i] = brant_flow_outlet(first, i);
}

static void add_fan(brant_flow flow, const brant_stage_type *type, brant_flow *outputs,
		    unsigned count)
{
	brant_stage_options ports = { .inputs = &flow, .input_count = 1, .outlets = count };

	if (can_fan_out(flow, type->name, outputs, count))
		finish_adding(brant_graph_add(flow.graph, type, &ports), outputs, count);
}

/* Without this the others could run for ever, with the failure unreported and nothing confirmed. */
static void follow_failures(brant_stage *stage, const struct fan *self)
{
	for (unsigned i = 0; i < self->count; i++) {
		const brant_stream_fault *cause = brant_stage_cause(stage, i);

		if (cause)
			brant_stage_fail(stage, cause->error, "%s", cause->text);
	}
}

static void complete_or_pull(brant_stage *stage, size_t count)
{
	if (brant_stage_is_drained(stage, 0))
		brant_stage_complete(stage);
	brant_stage_pull(stage, 0, count);
}

static size_t least_demand(const brant_stage *stage, const struct fan *self)
{
	size_t least = SIZE_MAX;

	for (unsigned i = 0; i < self->count; i++)
		if (!brant_stage_is_cancelled(stage, i))
			least = MIN(least, brant_stage_demand(stage, i));
	return least;
}

static size_t total_demand(const brant_stage *stage, const struct fan *self)
{
	size_t total = 0;

	for (unsigned i = 0; i < self->count; i++)
		total += brant_stage_demand(stage, i);
	return total;
}

static void broadcast_step(brant_stage *stage, void *state)
{
	const struct fan *self = state;
	const void *elements;
	size_t count;

	follow_failures(stage, self);
	count = MIN(brant_stage_peek(stage, 0, &elements), least_demand(stage, self));
	for (unsigned i = 0; i < self->count; i++)
		if (!brant_stage_emit(stage, i, elements, count))
			return;
	brant_stage_consume(stage, 0, count);
	complete_or_pull(stage, least_demand(stage, self));
}

static const brant_stage_type broadcast_type = { .name = "broadcast",
						 .state_size = sizeof(struct fan),
						 .step = broadcast_step,
						 .outlets_are_copies = true };

void brant_flow_broadcast(brant_flow flow, brant_flow *outputs, unsigned count)
{
	add_fan(flow, &broadcast_type, outputs, count);
}

static void balance_step(brant_stage *stage, void *state)
{
	struct fan *self = state;

	follow_failures(stage, self);
	while (brant_stage_peek(stage, 0, NULL)) {
		unsigned asking = 0;
		size_t share;

		for (unsigned i = 0; i < self->count; i++)
			asking += brant_stage_demand(stage, i) > 0;
		if (!asking)
			break;
		share = MAX(1, brant_stage_peek(stage, 0, NULL) / asking);
		for (; asking && brant_stage_peek(stage, 0, NULL);
		     self->turn = (self->turn + 1) % self->count)
			asking -= stage_pass(stage, 0, self->turn, share) > 0;
	}
	complete_or_pull(stage, total_demand(stage, self));
}

static const brant_stage_type balance_type = { .name = "balance",
					       .state_size = sizeof(struct fan),
					       .step = balance_step };

void brant_flow_balance(brant_flow flow, brant_flow *outputs, unsigned count)
{
	add_fan(flow, &balance_type, outputs, count);
}

static bool choose(brant_stage *stage, struct fan *self, const void *element)
{
	int rc = self->operation.given.visit(stage, self->operation.state, element);

	if (rc < 0)
		operation_fail(stage, &self->operation, rc);
	else if ((unsigned)rc >= self->count)
		brant_stage_fail(stage, -ERANGE, "partition has %u outputs, and none numbered %d",
				 self->count, rc);
	else
		self->has_chosen = true;
	self->turn = rc;
	return self->has_chosen;
}

static void partition_step(brant_stage *stage, void *state)
{
	struct fan *self = state;
	const void *elements;
	size_t done = 0;

	follow_failures(stage, self);
	for (size_t count = brant_stage_peek(stage, 0, &elements); done < count; done++) {
		const char *element = (const char *)elements + done * self->operation.input_stride;

		if (!self->has_chosen && !choose(stage, self, element))
			break;
		if (!brant_stage_demand(stage, self->turn) &&
		    !brant_stage_is_cancelled(stage, self->turn))
			break;
		if (!brant_stage_emit(stage, self->turn, element, 1))
			break;
		self->has_chosen = false;
	}
	brant_stage_consume(stage, 0, done);
	complete_or_pull(stage, total_demand(stage, self));
}

static const brant_stage_type partition_type = { .name = "partition",
						 .state_size = sizeof(struct fan),
						 .step = partition_step };

void brant_flow_partition_sized(brant_flow flow, brant_flow *outputs, unsigned count,
				const brant_operator *choose, size_t size)
{
	brant_stage_options ports = { .inputs = &flow, .input_count = 1, .outlets = count };

	if (can_fan_out(flow, partition_type.name, outputs, count))
		finish_adding(
			operation_add_ports(flow.graph, &partition_type, ports, choose, size, 0),
			outputs, count);
}
