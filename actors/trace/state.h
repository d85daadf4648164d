/* What a system and a host keep for tracing. Zero is off. */
#ifndef ACTORS_TRACE_STATE_H
#define ACTORS_TRACE_STATE_H

#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>

struct trace_session;

struct tracing {
	_Atomic(struct trace_session *) session; /* Changed, and held, under the lock. */
	pthread_mutex_t lock;
};

/** Written by the worker. The numbers are marks, as in `struct parcel`. */
struct tracer {
	struct trace_session *session; /* Held. It follows the system's. */
	bool is_hunting;               /* For messages that match, so none takes a fast path. */
	uint64_t handled;              /* The message that a handler has. */
	uint64_t last_sent;
	uint64_t last_cut; /* The last message that caused more than is followed. */
};

#endif
