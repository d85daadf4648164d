/*
 * The node's event stream: what Brant reports, and what actors publish, by message type. It is
 * best effort: an event for a congested subscriber is counted as refused.
 *
 * Thread: the context's own.
 */
#ifndef BRANT_EVENTS_H
#define BRANT_EVENTS_H

#include <brant/send.h>

/**
 * Have the calling actor sent every event of @p type, until it unsubscribes or stops. Doing either
 * twice changes nothing. @return 0, -ENOBUFS, -ENOMEM, or -EPERM if no actor is calling.
 */
BRANT_API int brant_subscribe(brant_ctx *ctx, uint32_t type);
BRANT_API int brant_unsubscribe(brant_ctx *ctx, uint32_t type);

/**
 * brant_publish(ctx, letter) sends a copy to each subscriber of its type, and needs no address.
 * @return As brant_send(), but an attached thread does not wait.
 */
#define brant_publish(ctx, ...) brant_publish_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_publish_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size);

/** A message became a dead letter. There is no such event about an event. */
struct brant_dead_letter {
	brant_ref sender;
	brant_ref target; /* Nobody, if the message had only a path. */
	uint32_t reason;  /* A brant_reason; `unhandled` for a message that its actor declined. */
	uint32_t type;
	uint32_t size;
	char path[]; /* Not terminated, and empty if the target is not known by path. */
};
BRANT_MESSAGE(brant_dead_letter, 6, BRANT_TAIL(brant_dead_letter, path),
	      BRANT_FIELDS(BRANT_FIELD(brant_dead_letter, sender),
			   BRANT_FIELD(brant_dead_letter, target),
			   BRANT_FIELD(brant_dead_letter, reason),
			   BRANT_FIELD(brant_dead_letter, type),
			   BRANT_FIELD(brant_dead_letter, size),
			   BRANT_TAIL_FIELD(brant_dead_letter, path)));

typedef enum brant_life_step {
	BRANT_STARTED = 1,
	BRANT_FAILED,
	BRANT_RESUMED,
	BRANT_RESTARTED,
	BRANT_STOPPED,
} brant_life_step;

struct brant_life_cycle {
	brant_ref actor;
	uint32_t step; /* A brant_life_step. */
	char path[];   /* "/user/a", not terminated. */
};
BRANT_MESSAGE(brant_life_cycle, 7, BRANT_TAIL(brant_life_cycle, path),
	      BRANT_FIELDS(BRANT_FIELD(brant_life_cycle, actor),
			   BRANT_FIELD(brant_life_cycle, step),
			   BRANT_TAIL_FIELD(brant_life_cycle, path)));

#endif
