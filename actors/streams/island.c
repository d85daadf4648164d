/* An island's actors: one that runs its stages in turn, and one for each stage that takes mail. */
#include <errno.h>

#include "actors/life/spawn.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/streams/link.h"

#define FIRST_BATCH 16
#define STEPS_PER_TURN_MAX 128
#define TURN_NS BRANT_US(200)
#define SLOW_STEP_NS BRANT_MS(1)
#define QUICK_STEP_NS BRANT_US(100)

struct islander {
	struct island *island;
	brant_stage *stage; /* NULL for the island's own actor. */
};

static const brant_stream_fault stopped = { -ECANCELED, "an actor of the stream was stopped" };

/* Hooks run as the stage's actor, with no message. */
static void act_as(brant_stage *stage)
{
	struct host *host = stage->island->host;

	host_set_running(host, stage->type->receive ? stage->actor.cell : stage->island->actor.cell,
			 &host->no_msg);
}

void island_wake(struct island *island)
{
	if (island->is_awake || !island->running_count)
		return;
	island->is_awake = true;
	counter_add(&island->host->tally.sent, 1);
	post_onward(island->host,
		    &(struct parcel){ .to = island->actor,
				      .sender = island->actor,
				      BRANT_BODY(brant_stream_wake) },
		    NEED_PROMISED);
}

static void ring(struct timer *alarm)
{
	stage_poke(CONTAINER_OF(alarm, brant_stage, alarm));
}

void brant_stage_wake_at(brant_stage *stage, uint64_t due_ns)
{
	struct worker *worker = &stage->island->host->worker;

	if (stage->has_ended)
		return;
	stage->alarm.fire = ring;
	timer_stop(&worker->timers, &stage->alarm);
	if (due_ns <= worker->now_ns)
		stage_rouse(stage);
	else if (due_ns != TIME_NEVER)
		timer_start(&worker->timers, &stage->alarm, due_ns);
}

/* A source may fail to acknowledge once its outlet is past carrying that to a sink. */
static bool is_left_acknowledging(const brant_stage *stage)
{
	return !stage->inlet_count && stage->outlet_count == 1 && stage->type->outlasts_cancel &&
	       stage->type->wants_confirmation && stage->type != &link_receiver_type &&
	       (stage->outlets[0].is_closed || stage->outlets[0].is_cancelled) &&
	       !stage->outlets[0].fault && !stage->outlets[0].cause;
}

static void stage_stop(brant_stage *stage)
{
	struct island *island = stage->island;
	bool is_last_word = (!stage->outlet_count && !stage->is_inner) ||
			    stage->fault == &stopped || is_left_acknowledging(stage);
	const brant_stream_fault *none = NULL;

	stage->has_stopped = true;
	timer_stop(&island->host->worker.timers, &stage->alarm);
	if (stage->type->stop)
		stage->type->stop(stage, stage->state, stage->fault);
	brant_buffer_release(&island->host->ctx, stage->made);
	for (unsigned i = 0; i < stage->outlet_count; i++)
		conduit_close(&stage->outlets[i], stage->fault);
	for (unsigned i = 0; i < stage->inlet_count; i++) {
		conduit_cancel(stage->inlets[i], stage->fault);
		conduit_free(stage->inlets[i]);
	}
	if (stage->fault && is_last_word)
		atomic_compare_exchange_strong(&island->graph->result, &none, stage->fault);
	if (stage->type->receive)
		brant_stop(&island->host->ctx, stage->actor);
	if (--island->running_count == 0)
		brant_stop(&island->host->ctx, island->actor);
}

static void end_with(brant_stage *stage, const brant_stream_fault *fault)
{
	if (!stage->has_ended)
		stage->fault = fault;
	stage->has_ended = true;
}

/* What ends a stage without its say. */
static void follow_ports(brant_stage *stage)
{
	const brant_stream_fault *cause = NULL;
	unsigned cancelled = 0;

	for (unsigned i = 0; i < stage->inlet_count && !stage->type->handles_failure; i++) {
		const struct conduit *inlet = stage->inlets[i];

		if (inlet->fault && !inlet->count && !inlet->is_cancelled)
			end_with(stage, inlet->fault);
	}
	for (unsigned i = 0; i < stage->outlet_count; i++) {
		stage->outlets[i].reserved = 0;
		cancelled += stage->outlets[i].is_cancelled;
		cause = cause ?: stage->outlets[i].cause;
	}
	if (cancelled && cancelled == stage->outlet_count && !stage->type->outlasts_cancel)
		end_with(stage, cause);
}

static void attend(brant_stage *stage)
{
	if (stage->needs_step && !stage->has_stopped) {
		stage->needs_step = false;
		act_as(stage);
		follow_ports(stage);
		if (!stage->has_ended) {
			stage->type->step(stage, stage->state);
			follow_ports(stage);
		}
		if (stage->has_ended)
			stage_stop(stage);
	}
	if (stage->checkpoints)
		confirmation_pass_on(stage);
}

static void take_turn(struct island *island)
{
	uint64_t began_ns = host_clock_ns(island->host);
	uint64_t now_ns = began_ns;
	uint64_t longest_ns = 0;

	for (unsigned i = 0;
	     i < STEPS_PER_TURN_MAX && now_ns - began_ns < TURN_NS && !STAILQ_EMPTY(&island->ready);
	     i++) {
		brant_stage *stage = STAILQ_FIRST(&island->ready);
		uint64_t before_ns = now_ns;

		STAILQ_REMOVE_HEAD(&island->ready, in_ready);
		stage->is_ready = false;
		island->step_elements = 0;
		attend(stage);
		/* A step that moved nothing was quick, and says nothing of the batch. */
		if (!island->step_elements)
			continue;
		now_ns = host_clock_ns(island->host);
		longest_ns = MAX(longest_ns,
				 (now_ns - before_ns) * island->batch / island->step_elements + 1);
	}
	if (longest_ns > SLOW_STEP_NS)
		island->batch = MAX(1, island->batch * SLOW_STEP_NS / 2 / longest_ns);
	else if (longest_ns && longest_ns < QUICK_STEP_NS)
		island->batch = MIN(CONDUIT_BATCH_MAX, island->batch * 4);
}

static void abort_island(struct island *island)
{
	brant_stage *stage;

	STAILQ_FOREACH(stage, &island->stages, in_island) {
		if (stage->has_stopped)
			continue;
		end_with(stage, &stopped);
		act_as(stage);
		stage_stop(stage);
	}
}

static void begin(struct island *island, struct host *host)
{
	brant_stage *stage;

	island->host = host;
	island->batch = FIRST_BATCH;
	island->has_begun = island->is_awake = true;
	STAILQ_FOREACH(stage, &island->stages, in_island)
		island->running_count++;
	if (island->is_broken) {
		abort_island(island);
		return;
	}
	STAILQ_FOREACH(stage, &island->stages, in_island) {
		act_as(stage);
		if (stage->type->start)
			stage->type->start(stage, stage->state);
		if (stage->type->receive)
			brant_unstash_all(&host->ctx);
		stage_rouse(stage);
	}
}

static void island_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct island *island = ((struct islander *)state)->island;
	struct host *host = host_of(ctx);
	uint64_t tag = host->tag;
	bool begins = msg->type == BRANT_ID(brant_stream_begin) && !island->has_begun;

	if (!begins && (msg->type != BRANT_ID(brant_stream_wake) || !island->has_begun)) {
		brant_unhandled(ctx);
		return;
	}
	host->tag = 0;
	if (begins)
		begin(island, host);
	take_turn(island);
	host_set_running(host, island->actor.cell, msg);
	host->tag = tag;
	island->is_awake = false;
	if (!STAILQ_EMPTY(&island->ready))
		island_wake(island);
}

static void stage_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct islander *self = state;
	brant_stage *stage = self->stage;

	if (!self->island->has_begun) {
		brant_stash(ctx);
	} else if (stage->has_ended) {
		/* Notices that its stop is about to withdraw are no loss. */
		if (msg->type != BRANT_ID(brant_terminated) && msg->type != BRANT_ID(brant_room))
			dead_letter_being_handled(host_of(ctx), BRANT_REASON_STALE_REF);
	} else {
		stage->type->receive(stage, stage->state, msg);
		stage_rouse(stage);
		island_wake(self->island);
	}
}

static void islander_stop(brant_ctx *ctx, void *state)
{
	struct islander *self = state;
	struct island *island = self->island;
	struct host *host = host_of(ctx);
	uint64_t own = ctx->self.cell;

	if (!island)
		return;
	if (!island->has_begun) {
		island->is_broken = true;
		if (!self->stage)
			island_meet(island, host);
	} else if (!self->stage) {
		abort_island(island);
	} else if (!self->stage->has_stopped) {
		end_with(self->stage, &stopped);
		stage_stop(self->stage);
		stage_queue(self->stage);
		island_wake(island);
	}
	host_set_running(host, own, ctx->msg);
	graph_release(island->graph, host);
}

/* A stream has no state to start again from. */
static int refuse_restart(brant_ctx *ctx, void *state, const brant_failure *cause)
{
	(void)ctx, (void)state, (void)cause;
	return -ECANCELED;
}

static brant_directive always_stop(brant_ctx *ctx, void *state, const brant_failure *failure)
{
	(void)ctx, (void)state, (void)failure;
	return BRANT_STOP;
}

static const brant_supervision supervision = { .decide = always_stop };

static const brant_actor_type island_type = { .name = "stream",
					      .state_size = sizeof(struct islander),
					      .receive = island_receive,
					      .post_stop = islander_stop,
					      .post_restart = refuse_restart };

static const brant_actor_type stage_type = { .name = "stream_stage",
					     .state_size = sizeof(struct islander),
					     .receive = stage_receive,
					     .post_stop = islander_stop,
					     .post_restart = refuse_restart };

brant_graph *islander_take_graph(struct host *host, uint32_t slot)
{
	enum phase phase = cell_phase(&host->cells, slot);
	struct cell *cell = cell_at(&host->cells, slot);
	const struct island *island;
	struct islander *self;

	if (phase < PHASE_STARTING || phase > PHASE_STOPPING ||
	    (cell->type != &island_type && cell->type != &stage_type))
		return NULL;
	self = cell_state(cell);
	island = self->island;
	self->island = NULL;
	return island ? island->graph : NULL;
}

static int spawn_islander(struct island *island, struct host *host, brant_stage *stage)
{
	brant_spawn_options options = stage ? (brant_spawn_options){ 0 } : island->place;
	int rc;

	options.state = &(struct islander){ island, stage };
	options.supervision = &supervision;
	if (stage && stage->mailbox_capacity) {
		options.mailbox = BRANT_MAILBOX_BOUNDED;
		options.mailbox_capacity = stage->mailbox_capacity;
	}
	atomic_fetch_add_explicit(&island->graph->holders, 1, memory_order_relaxed);
	rc = stage ? spawn_beside(host, island->actor, &stage_type, &options, &stage->actor)
		   : spawn_actor(host, &island_type, &options, NULL, &island->actor);
	if (rc == 0)
		return 0;
	atomic_fetch_sub_explicit(&island->graph->holders, 1, memory_order_relaxed);
	*(stage ? &stage->actor : &island->actor) = BRANT_NOBODY;
	return rc;
}

int island_spawn(struct island *island, struct host *host)
{
	brant_stage *stage;
	int rc;

	tenure_catch_up(host);
	rc = spawn_islander(island, host, NULL);
	STAILQ_FOREACH(stage, &island->stages, in_island)
		if (rc == 0 && stage->type->receive)
			rc = spawn_islander(island, host, stage);
	return rc;
}

void island_dismiss(struct island *island, struct host *host)
{
	brant_stage *stage;

	STAILQ_FOREACH(stage, &island->stages, in_island)
		if (!brant_is_nobody(stage->actor))
			brant_stop(&host->ctx, stage->actor);
	if (!brant_is_nobody(island->actor))
		brant_stop(&host->ctx, island->actor);
}

void island_meet(struct island *island, struct host *host)
{
	/* The run's writes of the refs come before their use. Pairs with itself. */
	if (atomic_exchange_explicit(&island->is_spawned_or_lost, true, memory_order_acq_rel))
		island_dismiss(island, host);
}
