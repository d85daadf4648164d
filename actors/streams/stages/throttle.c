/* A token bucket. It counts cost times `per_ns`, so that no rate is rounded. */
#include <brant/timing.h>

#include "actors/streams/stages/mail.h"

#define DEFAULT_BURST_NS BRANT_MS(10)

typedef unsigned __int128 tokens_t;

struct throttle {
	brant_throttle_options given;
	size_t stride;
	tokens_t tokens;
	tokens_t price; /* Of the element that waits for tokens, or 0. */
	uint64_t filled_ns;
};

static tokens_t tokens_for(const struct throttle *self, uint64_t cost)
{
	return (tokens_t)cost * self->given.per_ns;
}

static void throttle_start(brant_stage *stage, void *state)
{
	struct throttle *self = state;

	self->tokens = tokens_for(self, self->given.burst);
	self->filled_ns = brant_now(brant_stage_ctx(stage));
}

static void fill(struct throttle *self, uint64_t now_ns)
{
	tokens_t brim = MAX(tokens_for(self, self->given.burst), self->price);
	tokens_t added = (tokens_t)(now_ns - self->filled_ns) * self->given.rate;

	self->tokens += MIN(added, brim - self->tokens);
	self->filled_ns = now_ns;
}

/* @return How many of them it has paid for. */
static size_t pay(struct throttle *self, const char *element, size_t count)
{
	const brant_throttle_options *given = &self->given;
	size_t paid = 0;

	for (; paid < count; paid++, element += self->stride) {
		if (!self->price)
			self->price = tokens_for(
				self, given->cost ? given->cost(given->context, element) : 1);
		if (self->price > self->tokens)
			break;
		self->tokens -= self->price;
		self->price = 0;
	}
	return paid;
}

static void throttle_step(brant_stage *stage, void *state)
{
	struct throttle *self = state;
	uint64_t now_ns = brant_now(brant_stage_ctx(stage));
	const void *elements;
	size_t count = MIN(brant_stage_peek(stage, 0, &elements), brant_stage_demand(stage, 0));

	fill(self, now_ns);
	count = pay(self, elements, count);
	brant_stage_emit(stage, 0, elements, count);
	brant_stage_consume(stage, 0, count);
	if (self->price > self->tokens) {
		tokens_t wait_ns = (self->price - self->tokens - 1) / self->given.rate + 1;

		brant_stage_wake_at(stage, now_ns + MIN(wait_ns, UINT64_MAX - now_ns));
	}
	operation_follow_demand(stage);
}

static const brant_stage_type throttle_type = { .name = "throttle",
						.state_size = sizeof(struct throttle),
						.step = throttle_step,
						.start = throttle_start };

brant_flow brant_flow_throttle_sized(brant_flow flow, const brant_throttle_options *options,
				     size_t size)
{
	struct throttle self = { .stride = stride_of(brant_flow_size(flow)) };
	brant_throttle_options *given = &self.given;
	tokens_t burst;

	stage_options_read(flow.graph, "throttle", given, sizeof(*given), options, size);
	if (!given->rate)
		return brant_graph_fail(flow.graph, -EINVAL, "throttle needs a rate");
	given->per_ns = given->per_ns ?: BRANT_SECONDS(1);
	burst = (tokens_t)given->rate * DEFAULT_BURST_NS / given->per_ns;
	given->burst = given->burst ?: MAX(1, MIN(burst, UINT64_MAX));
	return brant_flow_via(flow, &throttle_type, 0, &self);
}
