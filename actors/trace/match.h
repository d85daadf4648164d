/* Whether a message is one that a trace looks for. Thread: the host's worker. */
#ifndef ACTORS_TRACE_MATCH_H
#define ACTORS_TRACE_MATCH_H

#include "actors/trace/session.h"

/** The slot of the actor that @p ref names, if it lives on this host; or SLOT_NONE. */
uint32_t trace_slot_of(const struct host *host, brant_ref ref);

/** Only while the host is hunting. */
bool trace_matches(const struct host *host, const struct parcel *parcel);

/** Find the one actor of this node that has the session's target as its path. Thread: any. */
bool trace_resolve_target(brant_system *system, const struct trace_session *session,
			  brant_ref *ref);

#endif
