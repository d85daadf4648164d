/* The end that sends the load, and leads the run through its steps. One order is open at a time. */
#include <errno.h>

#include "mgmt/bench/state.h"

#define PRELUDE_MAX_NS BRANT_MS(500) /* For the idle round trips, and again for warming up. */
#define RENEW_NS BRANT_MS(250)
#define SENDERS_PER_STREAM 2

static void enter(struct bench_station *station, enum step step, enum load_phase phase,
		  uint64_t now_ns)
{
	station->sending.step = step;
	station->sending.step_began_ns = now_ns;
	atomic_store(&station->load.phase, phase);
}

static bool has_lasted(const struct bench_station *station, uint64_t duration_ns, uint64_t now_ns)
{
	return now_ns - station->sending.step_began_ns >= duration_ns;
}

/* These return false once the run has failed. */

static bool give_order(brant_ctx *ctx, struct bench_station *station, const char *order,
		       uint64_t now_ns)
{
	struct sending *self = &station->sending;
	struct canvass_plan plan = {
		.topic = "bench",
		.question = json_pack(
			"{s:s, s:I, s:s, s:I, s:I, s:i}", "order", order, "run", station->run,
			"from", brant_system_name(station->node->system), "size_bytes",
			(json_int_t)self->plan.size_bytes, "lcores", (json_int_t)self->plan.lcores,
			"lcores_max", station_lcores(station->node)),
		.only = station->peer,
		.timeout_ns = station_patience_ns(station),
	};
	int rc = canvass_start(station->node, ctx, &plan, &self->canvass);

	self->asked_ns = now_ns;
	self->is_asked_for_figures = !strcmp(order, "read");
	if (rc == -ENOENT)
		return outcome_fail(&self->result,
				    self->step == STEP_OPEN ? "unknown_node" : "peer_lost",
				    "no member or peer has the name or address '%s'; 'brantctl "
				    "peers' lists them, and brantd's --peer adds one",
				    station->peer);
	return rc == 0 || outcome_fail(&self->result, "no_memory", "out of memory");
}

static bool check_spawn(struct bench_station *station, int rc)
{
	return rc == 0 ||
	       outcome_fail(&station->sending.result, "no_room",
			    "%s cannot run the load (%s); lower --size or --lcores, or raise its "
			    "memory.budget",
			    brant_system_name(station->node->system), strerror(-rc));
}

static bool take_targets(brant_ctx *ctx, struct bench_station *station, const json_t *answer,
			 uint64_t now_ns)
{
	const size_t per_stream = STREAM_SINKS + 1;
	const json_t *targets = json_object_get(answer, "targets");
	size_t count = json_array_size(targets) / per_stream;
	struct load *load = &station->load;

	if (!targets)
		return true;
	if (!count || count > station_lcores(station->node))
		return outcome_fail(&station->sending.result, "malformed",
				    "%s named the wrong number of actors", station->peer);
	load->stream_count = count;
	for (size_t i = 0; i < count * per_stream; i++) {
		const json_t *ref = json_array_get(targets, i);

		load->streams[i / per_stream].targets[i % per_stream] =
			(brant_ref){ json_integer_value(json_array_get(ref, 0)),
				     json_integer_value(json_array_get(ref, 1)) };
	}
	station->sending.peer_facts = json_incref(json_object_get(answer, "facts"));
	enter(station, STEP_CONNECT, LOAD_CONNECTING, now_ns);
	return check_spawn(station, brant_watch(ctx, load->streams[0].targets[STREAM_ECHO])
					    ?: load_spawn_pingers(ctx, load));
}

static bool has_stopped_sending(const struct load *load)
{
	for (unsigned i = 0; i < load->stream_count; i++)
		if (atomic_load(&load->streams[i].senders_done) < SENDERS_PER_STREAM)
			return false;
	return true;
}

static bool check_delivery(struct bench_station *station, const json_t *sent,
			   const json_t *received)
{
	struct bench_outcome *result = &station->sending.result;

	if (integer_at(received, "messages") != integer_at(sent, "messages"))
		return outcome_fail(result, "undelivered",
				    "%s received %lld of %lld messages; 'brantctl ledger "
				    "--cluster' shows where the rest went",
				    station->peer, integer_at(received, "messages"),
				    integer_at(sent, "messages"));
	if (integer_at(received, "disordered"))
		return outcome_fail(result, "out_of_order",
				    "%s received %lld messages out of order", station->peer,
				    integer_at(received, "disordered"));
	if (integer_at(received, "checksum") != integer_at(sent, "checksum"))
		return outcome_fail(result, "bad_checksum", "what %s received is not what was sent",
				    station->peer);
	return true;
}

static bool take_last_figures(struct bench_station *station, const json_t *figures, uint64_t now_ns)
{
	struct sending *self = &station->sending;
	json_int_t received = integer_at(figures, "messages");
	json_t *own = read_figures(station);
	bool is_sound = true;

	if (received >= integer_at(own, "messages") ||
	    has_lasted(station, station_patience_ns(station), now_ns)) {
		is_sound = check_delivery(station, own, figures);
		if (is_sound && json_array_size(self->peer_readings) == 2)
			self->result.report = report_make(station, received);
		enter(station, STEP_CLOSE, LOAD_OVER, now_ns);
	}
	json_decref(own);
	return is_sound;
}

static bool take_answer(brant_ctx *ctx, struct bench_station *station, json_t *answer,
			uint64_t now_ns)
{
	struct sending *self = &station->sending;

	if (*text_at(answer, "refusal"))
		return outcome_fail(&self->result, text_at(answer, "refusal"), "%s",
				    text_at(answer, "detail"));
	if (self->step == STEP_OPEN)
		return take_targets(ctx, station, answer, now_ns);
	if (!self->is_asked_for_figures)
		return true;
	if (json_array_size(self->peer_readings) == json_array_size(self->own_readings))
		return take_last_figures(station, answer, now_ns);
	json_array_append(self->peer_readings, answer);
	return true;
}

/* The peer has no part in the run any more, or cannot be told to give it up. */
static void lose_peer(struct bench_station *station, const char *error)
{
	struct bench_outcome *result = &station->sending.result;

	station->is_ending = true;
	if (station->sending.step == STEP_CLOSE)
		return;
	if (!strcmp(error, "unknown_topic"))
		outcome_fail(result, "unsupported", "%s runs a version with no benchmark",
			     station->peer);
	else if (*error)
		outcome_fail(result, "peer_lost", "%s is out of reach (%s); see 'brantctl peers'",
			     station->peer, error);
	else
		outcome_fail(result, "peer_lost", "%s has left the benchmark; see its log",
			     station->peer);
}

static bool hear_peer(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	json_t *rows = canvass_finish(station->sending.canvass), *row = json_array_get(rows, 0);
	json_t *answer = json_object_get(row, "answer");
	bool is_sound = true;

	station->sending.canvass = NULL;
	if (!answer || json_object_get(answer, "is_over"))
		lose_peer(station, text_at(row, "error"));
	else if (station->sending.step != STEP_CLOSE)
		is_sound = take_answer(ctx, station, answer, now_ns);
	json_decref(rows);
	return is_sound;
}

static bool read_both_ends(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	json_array_append_new(station->sending.own_readings, read_figures(station));
	return give_order(ctx, station, "read", now_ns);
}

static bool fail_for_silence(struct bench_station *station)
{
	return outcome_fail(&station->sending.result, "no_data_path",
			    "%s answers on its management socket, but messages do not get there "
			    "and back; see 'brantctl status' and 'brantctl stalls' on both nodes",
			    station->peer);
}

static bool await_path(struct bench_station *station, uint64_t now_ns)
{
	for (unsigned i = 0; i < station->load.stream_count; i++)
		if (!counter_read(&station->load.streams[i].round_trips))
			return !has_lasted(station, station_patience_ns(station), now_ns) ||
			       fail_for_silence(station);
	enter(station, STEP_IDLE, LOAD_IDLE, now_ns);
	return true;
}

static bool drain(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	if (has_stopped_sending(&station->load))
		return give_order(ctx, station, "read", now_ns);
	return !has_lasted(station, station_patience_ns(station), now_ns) ||
	       fail_for_silence(station);
}

static bool take_step(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	struct sending *self = &station->sending;
	uint64_t prelude_ns = MIN(self->plan.duration_ns / 5, PRELUDE_MAX_NS);

	switch (self->step) {
	case STEP_OPEN:
		return give_order(ctx, station, "open", now_ns);
	case STEP_CONNECT:
		return await_path(station, now_ns);
	case STEP_IDLE:
		if (!has_lasted(station, prelude_ns, now_ns))
			return true;
		enter(station, STEP_WARM, LOAD_WARMING, now_ns);
		return check_spawn(station, load_spawn_producers(ctx, &station->load));
	case STEP_WARM:
		if (!has_lasted(station, prelude_ns, now_ns))
			return true;
		enter(station, STEP_MEASURE, LOAD_MEASURED, now_ns);
		return read_both_ends(ctx, station, now_ns);
	case STEP_MEASURE:
		if (json_array_size(self->peer_readings) == 2)
			enter(station, STEP_DRAIN, LOAD_OVER, now_ns);
		else if (has_lasted(station, self->plan.duration_ns, now_ns))
			return read_both_ends(ctx, station, now_ns);
		return true;
	case STEP_DRAIN:
		return drain(ctx, station, now_ns);
	case STEP_CLOSE:
		station->is_ending |= has_lasted(station, station_patience_ns(station), now_ns) ||
				      !give_order(ctx, station, "close", now_ns);
	}
	return true;
}

static bool check_actors(struct bench_station *station)
{
	for (unsigned i = 0; i < station->load.stream_count; i++)
		if (!check_spawn(station, atomic_load(&station->load.streams[i].error)))
			return false;
	return true;
}

/* A load that nobody waits for is drained too, so that it leaves no dead letters. */
static void wind_down(struct bench_station *station, uint64_t now_ns)
{
	enum step step = station->sending.step;

	if (step == STEP_WARM || step == STEP_MEASURE)
		enter(station, STEP_DRAIN, LOAD_OVER, now_ns);
}

static bool advance(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	struct sending *self = &station->sending;

	if (!self->outcome)
		wind_down(station, now_ns);
	if (self->canvass && !canvass_is_done(self->canvass))
		return true;
	if (self->canvass && !hear_peer(ctx, station, now_ns))
		return false;
	if (station->is_ending)
		return true;
	if ((self->step != STEP_CLOSE && !check_actors(station)) ||
	    !take_step(ctx, station, now_ns))
		return false;
	return self->canvass || now_ns - self->asked_ns < RENEW_NS ||
	       give_order(ctx, station, "renew", now_ns);
}

static void hand_over_outcome(struct sending *self)
{
	self->result.is_ready = true;
	if (self->outcome)
		*self->outcome = self->result;
	else
		json_decref(self->result.report);
	self->outcome = NULL;
	self->result.report = NULL;
}

static bool tick(brant_ctx *ctx, struct bench_station *station, uint64_t now_ns)
{
	struct sending *self = &station->sending;

	if (station->has_lost_target && self->step != STEP_CLOSE)
		lose_peer(station, station->loss ? brant_reason_name(station->loss) : "");
	else if (!advance(ctx, station, now_ns) && self->step != STEP_CLOSE)
		enter(station, STEP_CLOSE, LOAD_OVER, now_ns);
	/* An lcore that is stuck here would not let the actors stop either. */
	if (station->is_ending && !strcmp(self->result.reason, "no_data_path"))
		hand_over_outcome(self);
	return !station->is_ending;
}

static void end(struct bench_station *station)
{
	struct sending *self = &station->sending;

	if (!self->result.report)
		outcome_fail(&self->result, "stopped",
			     "this node has stopped the benchmark's actors");
	hand_over_outcome(self);
	json_decref(canvass_finish(self->canvass));
	json_decref(self->peer_facts);
	json_decref(self->own_readings);
	json_decref(self->peer_readings);
}

void bench_start(brant_node *node, brant_ctx *ctx, const struct bench_plan *plan,
		 struct bench_outcome *outcome)
{
	struct bench_station *station = NULL;

	if (strlen(plan->peer) > SYSTEM_NAME_MAX)
		outcome_fail(outcome, "unknown_node", "no node has a name of over %d bytes",
			     SYSTEM_NAME_MAX);
	else
		station = station_open(node, ctx, plan, outcome);
	outcome->is_ready = !station;
	if (!station)
		return;
	node_random(node, &station->run, sizeof(station->run));
	station->tick = tick;
	station->end = end;
	station->sending = (struct sending){ .plan = *plan,
					     .outcome = outcome,
					     .own_readings = json_array(),
					     .peer_readings = json_array() };
	station->sending.plan.peer = station->peer;
}

void bench_abandon(brant_node *node)
{
	node->bench->sending.outcome = NULL;
}
