#include "tests/actors/streams/stand.h"

#include <inttypes.h>
#include <stdio.h>

brant_error why;
brant_kit *kit;
brant_ctx *outside;
brant_graph *graph;
struct spring spring;
struct basin basin;
struct outcome outcome;

static brant_probe *probes[8];
static unsigned probe_count;

struct basin_state {
	struct basin *own;
	size_t size;
};

void check_ok(int rc, const char *call, const char *file, unsigned line)
{
	suite_check_text(rc == 0       ? ""
			 : why.text[0] ? why.text
				       : strerror(-rc),
			 "", call, file, line);
}

void note(char story[256], uint64_t value)
{
	size_t used = strlen(story);

	if (used < 200)
		snprintf(story + used, 256 - used, "%s%" PRIu64, used ? " " : "", value);
}

static void spring_step(brant_stage *stage, void *state)
{
	struct spring *own = *(struct spring **)state;
	const brant_stream_fault *cause = brant_stage_cause(stage, 0);

	while (own->emitted < own->count && brant_stage_demand(stage, 0)) {
		uint64_t value = ++own->emitted;
		brant_item item = { &value, sizeof(value), .type = BRANT_ID(number) };

		brant_stage_emit(stage, 0, own->has_items ? (void *)&item : &value, 1);
	}
	if (own->emitted == own->count && !own->stays_open)
		brant_stage_close(stage, 0,
				  own->error
					  ? &(brant_stream_fault){ own->error, "the spring is dry" }
					  : NULL);
	own->confirmed = brant_stage_confirmed(stage, 0);
	own->cause = cause ? cause->error : 0;
	if (brant_stage_is_settled(stage, 0))
		brant_stage_complete(stage);
}

static void spring_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	(void)stage, (void)fault;
	(*(struct spring **)state)->has_stopped = true;
}

brant_flow source_spring(brant_graph *into, struct spring *own)
{
	static const brant_stage_type type = { "spring",
					       sizeof(struct spring *),
					       spring_step,
					       .stop = spring_stop,
					       .outlasts_cancel = true,
					       .wants_confirmation = true };

	return brant_graph_add(
		into, &type,
		&(brant_stage_options){ .size = own->has_items ? BRANT_ITEMS : NUMBERS,
					.state = &own });
}

static void basin_step(brant_stage *stage, void *state)
{
	const struct basin_state *self = state;
	struct basin *own = self->own;
	const void *element;

	while (own->count < own->allowed && brant_stage_peek(stage, 0, &element)) {
		own->last = value_of(element, self->size == BRANT_ITEMS);
		own->has_gaps |= own->last != ++own->count;
		note(own->story, own->last);
		note(own->times_ms,
		     (brant_now(brant_stage_ctx(stage)) - own->began_ns) / BRANT_MS(1));
		brant_stage_consume(stage, 0, 1);
	}
	brant_stage_hold(stage, 0, own->held);
	if (brant_stage_is_drained(stage, 0) && !own->held)
		brant_stage_complete(stage);
	brant_stage_pull(stage, 0, own->allowed - own->count);
}

static void basin_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct basin *own = ((struct basin_state *)state)->own;

	(void)stage;
	own->has_stopped = true;
	if (fault)
		own->fault = *fault;
}

static void basin_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	(void)stage, (void)state, (void)msg;
}

void sink_basin(brant_flow flow, struct basin *own)
{
	static const brant_stage_type type = { "basin",
					       sizeof(struct basin_state),
					       basin_step,
					       .stop = basin_stop,
					       .receive = basin_receive,
					       .is_sink = true };
	struct basin_state state = { own, brant_flow_size(flow) };

	own->began_ns = brant_now(brant_graph_ctx(flow.graph));
	brant_graph_add(flow.graph, &type,
			&(brant_stage_options){ &flow, 1, .state = &state, .actor = &own->actor });
}

void basin_allow(brant_ctx *ctx, struct basin *own, uint64_t count)
{
	own->allowed += MIN(count, ALL - own->allowed);
	OK(BRANT_TELL(ctx, own->actor, go));
}

static void witness_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_stream_ended *ended = BRANT_AS(msg, brant_stream_ended);
	struct outcome *own = *(struct outcome **)state;

	CHECK_EQUAL(own->has_ended, false);
	own->has_ended = true;
	own->error = ended->error;
	memcpy(own->text, ended->text, sizeof(own->text));
	brant_stop(ctx, brant_self(ctx));
}

int run_for(brant_graph *built, struct outcome *own)
{
	static const brant_actor_type type = { "witness", sizeof(struct outcome *),
					       .receive = witness_receive };
	brant_run_options options = { 0 };

	*own = (struct outcome){ 0 };
	OK(brant_spawn(brant_graph_ctx(built), &type, &(brant_spawn_options){ .state = &own },
		       &options.notify));
	return brant_graph_run(built, &options, &why);
}

void begin_with(brant_kit_options options)
{
	REQUIRE(brant_kit_create(&options, &kit, NULL) == 0);
	outside = brant_kit_ctx(kit);
	graph = brant_graph_create(outside);
}

void begin(uint64_t seed)
{
	begin_with((brant_kit_options){ .workers = 2, .seed = seed });
}

void finish(void)
{
	brant_graph_discard(graph);
	while (probe_count)
		brant_probe_destroy(probes[--probe_count]);
	OK(brant_kit_finish(kit, &why));
}

int try_run(void)
{
	int rc = run_for(graph, &outcome);

	graph = brant_graph_create(outside);
	return rc;
}

void run(void)
{
	OK(try_run());
	pass(0);
}

void run_into_basin(brant_flow flow, uint64_t allowed)
{
	basin = (struct basin){ .allowed = allowed };
	sink_basin(flow, &basin);
	run();
}

void allow(uint64_t count)
{
	basin_allow(outside, &basin, count);
	pass(0);
}

void pass(uint64_t duration_ns)
{
	OK(brant_kit_advance(kit, duration_ns, &why));
}

uint64_t dead(brant_reason reason)
{
	brant_ledger ledger;

	brant_ledger_read(brant_system_of(outside), &ledger);
	CHECK_EQUAL(brant_ledger_balances(&ledger), true);
	return ledger.dead_letters[reason];
}

brant_probe *new_probe(void)
{
	REQUIRE(probe_count < ARRAY_COUNT(probes));
	REQUIRE(brant_probe_create(outside, NULL, &probes[probe_count]) == 0);
	return probes[probe_count++];
}
