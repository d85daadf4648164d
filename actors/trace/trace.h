/*
 * The hooks by which a message's steps are recorded. A message that is followed has a mark, which
 * travels in its parcel, its letter and its record on the wire. No plain envelope has one, so the
 * fast paths never meet it. Thread: the host's worker.
 */
#ifndef ACTORS_TRACE_TRACE_H
#define ACTORS_TRACE_TRACE_H

#include "actors/host.h"
#include "actors/trace/event.h"

#define TRACE_COLD __attribute__((cold))

static inline bool trace_is_on(const struct host *host)
{
	return atomic_load_explicit(&host->system->tracing.session, memory_order_relaxed);
}

/** Whether every delivery must come through deliver_here(), to be looked at. */
static inline bool trace_is_hunting(const struct host *host)
{
	return host->tracer.is_hunting;
}

/** Whether every send must come through post_new(). */
static inline bool trace_shuts_outlets(const struct host *host)
{
	return host->tracer.is_hunting | host->tracer.handled;
}

/* The work behind the inline hooks below. */
TRACE_COLD void trace_follow_session(struct host *host);
TRACE_COLD bool trace_record(struct host *host, uint64_t mark, enum trace_step step,
			     uint64_t value);
TRACE_COLD uint64_t trace_mark_effect(struct host *host, const struct parcel *parcel,
				      uint64_t cause, enum trace_step step);

/** Call in each pass before anything is delivered. */
static inline void trace_check(struct host *host)
{
	if (UNLIKELY(trace_is_on(host) | !!host->tracer.session))
		trace_follow_session(host);
}

/** Record a step of the message with @p mark, which may be 0. @return Whether it was recorded. */
static inline bool trace_note(struct host *host, uint64_t mark, enum trace_step step,
			      uint64_t value)
{
	return UNLIKELY(mark) && trace_record(host, mark, step, value);
}

/** Record a step of a message, which may turn out to match if it has no mark. @return Its mark. */
TRACE_COLD uint64_t trace_record_parcel(struct host *host, const struct parcel *parcel,
					enum trace_step step, uint64_t value);

/** Whether that has anything to do. */
static inline bool trace_looks_at(const struct host *host, const struct parcel *parcel)
{
	return parcel->mark || trace_is_hunting(host);
}

/** A mark for @p parcel, which the message marked @p cause has led to; or 0. */
static inline uint64_t trace_effect(struct host *host, const struct parcel *parcel, uint64_t cause,
				    enum trace_step step)
{
	return UNLIKELY(cause) ? trace_mark_effect(host, parcel, cause, step) : 0;
}

/** Give one of the copies of a message for a wildcard a mark of its own. */
static inline void trace_copy(struct host *host, struct parcel *copy)
{
	uint64_t original = copy->mark;

	copy->mark = trace_effect(host, copy, original, TRACE_SENT);
	if (copy->mark)
		trace_record(host, original, TRACE_COPIED, 0);
}

/** A mark for a new send, or 0. Its cause is the mark that it has, or the message being handled. */
TRACE_COLD uint64_t trace_mark_send(struct host *host, const struct parcel *parcel);

/** Call these round a handler, once the host says who runs, if there is a mark or a hunt. */
TRACE_COLD void trace_enter_handler(struct host *host, uint64_t mark);
TRACE_COLD void trace_leave_handler(struct host *host);

/** Let go of the sessions of a system whose workers have ended. */
void trace_close(brant_system *system);

#endif
