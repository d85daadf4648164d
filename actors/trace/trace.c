#include "actors/trace/trace.h"

#include "actors/naming/names.h"
#include "actors/supervision/recovery.h"
#include "actors/trace/match.h"

/*
 * A mark, from the top: 8 bits for its session, so that one from an earlier trace means nothing;
 * 10 for the matching message that it descends from; 4 of depth; and a serial number.
 */
#define SERIAL_BITS 24
#define DEPTH_SHIFT SERIAL_BITS
#define FAMILY_SHIFT (DEPTH_SHIFT + 4)
#define SESSION_SHIFT (FAMILY_SHIFT + 10)
static_assert(SESSION_SHIFT + 8 == PARCEL_MARK_BITS, "a parcel holds no more");
static_assert(TRACE_FAMILIES == 1 << (SESSION_SHIFT - FAMILY_SHIFT), "each has a count");

static uint64_t session_bits(const struct trace_session *session)
{
	return 1 + session->id % 0xff;
}

static uint64_t make_mark(const struct trace_session *session, uint64_t family, uint64_t depth,
			  uint64_t serial)
{
	return session_bits(session) << SESSION_SHIFT | family << FAMILY_SHIFT |
	       depth << DEPTH_SHIFT | serial % (UINT64_C(1) << SERIAL_BITS);
}

static void shut_outlets(struct host *host)
{
	struct route *route;

	LIST_FOREACH(route, &host->open_routes, in_open)
		route_close_outlet(route);
}

void trace_follow_session(struct host *host)
{
	struct tracer *tracer = &host->tracer;
	bool was_hunting = tracer->is_hunting;

	if (tracer->session && host->worker.now_ns >= tracer->session->expires_ns)
		trace_session_end(host->system, tracer->session);
	if (tracer->session != host->system->tracing.session) {
		trace_session_release(tracer->session);
		tracer->session = trace_session_hold(host->system);
	}
	/* Pairs with the store in trace_session_start(). */
	tracer->is_hunting = tracer->session && tracer->session->wanted > 0;
	if (tracer->is_hunting && !was_hunting)
		shut_outlets(host);
}

/* The message may have come from a worker that learnt of the session sooner. */
static bool is_followed(struct host *host, uint64_t mark)
{
	trace_follow_session(host);
	return host->tracer.session && mark >> SESSION_SHIFT == session_bits(host->tracer.session);
}

/* @p slot is that of the event's actor, or SLOT_NONE. */
static bool append(struct host *host, struct trace_event event, uint32_t slot)
{
	struct trace_session *session = host->tracer.session;
	char path[BRANT_PATH_MAX];

	event.time_ns = session->epoch_ns + host_clock_ns(host);
	event.worker = host->index;
	if (slot != SLOT_NONE)
		event.actor = (brant_bytes){ path, names_local_path(host, slot, path) };
	return trace_session_append(session, &event);
}

bool trace_record(struct host *host, uint64_t mark, enum trace_step step, uint64_t value)
{
	return is_followed(host, mark) &&
	       append(host, (struct trace_event){ .mark = mark, .step = step, .value = value },
		      SLOT_NONE);
}

static uint64_t introduce(struct host *host, const struct parcel *parcel, uint64_t mark,
			  uint64_t cause, enum trace_step step)
{
	struct trace_event event = { .mark = mark,
				     .step = step,
				     .value = cause,
				     .type = parcel->type,
				     .size = parcel->size };

	if (parcel->path)
		event.text = (brant_bytes){ parcel->path, parcel->path_size };
	else
		event.to = parcel->to;
	if (parcel->size <= TRACE_PAYLOAD_MAX && (parcel->data || !parcel->size))
		event.payload = (brant_bytes){ parcel->data ?: "", parcel->size };
	append(host, event, step == TRACE_SENT ? host_caller(host) : SLOT_NONE);
	return mark;
}

static uint64_t mark_if_wanted(struct host *host, const struct parcel *parcel, enum trace_step step)
{
	struct trace_session *session = host->tracer.session;
	uint64_t serial;

	if (!trace_is_hunting(host) || !trace_matches(host, parcel))
		return 0;
	if (trace_session_is_crowded(session))
		trace_session_stop_hunting(session);
	if (session->wanted-- <= 0)
		return 0;
	serial = session->next_serial++;
	session->family_sizes[serial % TRACE_FAMILIES] = 0;
	return introduce(host, parcel,
			 make_mark(session, serial % TRACE_FAMILIES, 0, serial / TRACE_FAMILIES), 0,
			 step);
}

uint64_t trace_mark_effect(struct host *host, const struct parcel *parcel, uint64_t cause,
			   enum trace_step step)
{
	uint64_t family = (cause >> FAMILY_SHIFT) % TRACE_FAMILIES;
	uint64_t depth = (cause >> DEPTH_SHIFT) % (1 << (FAMILY_SHIFT - DEPTH_SHIFT));
	struct trace_session *session;

	if (!is_followed(host, cause) || cause == host->tracer.last_cut)
		return 0;
	session = host->tracer.session;
	if (depth >= TRACE_DEPTH_MAX || trace_session_is_crowded(session) ||
	    session->family_sizes[family]++ >= TRACE_FAMILY_MAX) {
		host->tracer.last_cut = cause;
		trace_record(host, cause, TRACE_CUT, 0);
		return 0;
	}
	return introduce(host, parcel,
			 make_mark(session, family, depth + 1, session->next_serial++), cause,
			 step);
}

uint64_t trace_mark_send(struct host *host, const struct parcel *parcel)
{
	return trace_mark_effect(host, parcel, parcel->mark ?: host->tracer.handled, TRACE_SENT)
		       ?: mark_if_wanted(host, parcel, TRACE_SENT);
}

uint64_t trace_record_parcel(struct host *host, const struct parcel *parcel, enum trace_step step,
			     uint64_t value)
{
	uint64_t mark = is_followed(host, parcel->mark) ? parcel->mark
							: mark_if_wanted(host, parcel, TRACE_SEEN);

	if (mark)
		append(host, (struct trace_event){ .mark = mark, .step = step, .value = value },
		       parcel->path ? SLOT_NONE : trace_slot_of(host, parcel->to));
	return mark;
}

void trace_enter_handler(struct host *host, uint64_t mark)
{
	struct parcel parcel = parcel_of(host->ctx.msg, host->ctx.self);

	parcel.mark = mark;
	host->tracer.handled = trace_record_parcel(host, &parcel, TRACE_HANDLING, 0);
	if (host->tracer.handled)
		shut_outlets(host);
}

void trace_leave_handler(struct host *host)
{
	uint32_t slot = slot_of(&host->cells, host->ctx.self.cell);
	struct trace_event event = { .mark = host->tracer.handled, .step = TRACE_FAILED };

	host->tracer.handled = 0;
	if (!is_followed(host, event.mark))
		return;
	if (recovery_has_failed(host, slot)) {
		const struct recovery *recovery = cell_at(&host->cells, slot)->side->recovery;
		const char *text = recovery->cause.text;

		event.text = (brant_bytes){ text, strnlen(text, sizeof(recovery->cause.text)) };
		append(host, event, slot);
	}
	/* Otherwise it has been stashed, or made a dead letter. */
	if (host_has_msg(host))
		trace_record(host, event.mark, TRACE_HANDLED, 0);
}

void trace_close(brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++)
		trace_session_release(system->hosts[i]->tracer.session);
	trace_session_release(system->tracing.session);
	pthread_mutex_destroy(&system->tracing.lock);
}
