/*
 * One run of `brantctl trace` on one node: what it looks for, and a log that every worker appends
 * to. A node has at most one. Thread: any, unless it says otherwise.
 */
#ifndef ACTORS_TRACE_SESSION_H
#define ACTORS_TRACE_SESSION_H

#include "actors/host.h"
#include "actors/naming/path.h"
#include "actors/trace/event.h"

#define TRACE_LOG_BYTES MIB(4)
#define TRACE_FAMILIES 1024

struct trace_session {
	uint64_t id;
	uint64_t epoch_ns; /* The time since 1970, less the workers' clock. */
	bool has_target;
	struct path target;
	char target_text[TRACE_TARGET_MAX];

	/* Written once, before `wanted` rises above 0. */
	bool has_started;
	uint32_t type; /* 0 for any. */
	unsigned ref_count;
	brant_ref refs[TRACE_REFS_MAX];

	/* The reader's. A page of events is given again until the next is asked for. */
	size_t page_offset;
	size_t next_page_offset;

	_Atomic unsigned holders;
	_Atomic uint64_t expires_ns;
	_Atomic int wanted; /* How many more messages that match are to be followed. */
	_Atomic uint64_t next_serial;
	_Atomic unsigned family_sizes[TRACE_FAMILIES];
	_Atomic uint64_t dropped; /* Events that found the log full. */
	_Atomic size_t used_bytes;
	alignas(8) char log[TRACE_LOG_BYTES];
};

/**
 * Have the node record what happens to the messages that other nodes mark for @p id, until
 * TRACE_LEASE_NS after the last trace_session_find(). @p target may be NULL.
 * @return 0; -EBUSY if another session is open; -EINVAL if the target is no path; or -ENOMEM.
 */
int trace_session_open(struct host *host, uint64_t id, const char *target);
/** Renew the lease. @return The session, to be released; or NULL if it is not the open one. */
struct trace_session *trace_session_find(struct host *host, uint64_t id);
/** The system's session, to be released; or NULL. */
struct trace_session *trace_session_hold(brant_system *system);
/** NULL is harmless. */
void trace_session_release(struct trace_session *session);
/** Harmless if it has ended already. */
void trace_session_end(brant_system *system, struct trace_session *session);

/**
 * Follow the next @p count messages that match. @p refs count as the target. Only the first call
 * does anything. Thread: the one that opened it.
 */
void trace_session_start(struct trace_session *session, unsigned count, uint32_t type,
			 const brant_ref *refs, unsigned ref_count);
/** Mark no more messages for matching. Those that are marked are still followed. */
void trace_session_stop_hunting(struct trace_session *session);

/** Whether the log is down to the room that is kept for the messages that are on their way. */
bool trace_session_is_crowded(const struct trace_session *session);
/** Never waits. @return false if the log is full. */
bool trace_session_append(struct trace_session *session, const struct trace_event *event);
/**
 * Read the next event, which borrows from the session. `*cursor` starts at 0.
 * @return false if there is none yet. Thread: the one that opened it.
 */
bool trace_session_read(const struct trace_session *session, size_t *cursor,
			struct trace_event *event);

#endif
