/* A persistent actor's unconfirmed messages. All of it is the actor's own memory. */
#ifndef ACTORS_DELIVERY_OUTBOX_H
#define ACTORS_DELIVERY_OUTBOX_H

#include <bsd/sys/tree.h>

#include "actors/delivery/delivery.h"
#include "actors/delivery/window.h"

struct outgoing {
	struct outgoing *next;
	uint32_t flags;
	uint32_t type;
	uint32_t size;
	bool is_sent; /* And not thought to be lost. */
	char data[];
};

/** How the sending of a stream goes. None of it is stored. */
struct flow {
	struct outgoing *next; /* To be sent. */
	uint64_t passed;       /* How many come before that. */
	uint64_t passed_bytes;
	uint64_t sent_end;                /* No message from this number on has been sent. */
	uint64_t doubted_end;             /* The same, at the last probe or refusal. */
	uint64_t confirmed[WINDOW_WORDS]; /* Out of turn. */
	uint64_t narrowed_by;             /* Of the window, after losses. */
	uint64_t slowness_ns;             /* The longest that a confirmation has lately taken. */
	bool is_unordered;                /* The last to answer takes messages in any order. */
	bool is_spread;                   /* Among several receivers, so a gap means nothing. */

	/* Since the first message became the first. */
	uint64_t moved_ns;
	uint64_t acted_ns; /* That, or the last probe. */
	unsigned probes;
	unsigned refusals;
	bool wants_probe;
	bool has_hurried;
	bool has_overflowed;
};

struct stream {
	RB_ENTRY(stream) by_path;
	RB_ENTRY(stream) by_id;
	LIST_ENTRY(stream) in_busy; /* While it has messages. */
	LIST_ENTRY(stream) in_fresh;
	struct stream_id id;
	uint64_t base; /* The number of `first`. */
	uint64_t count;
	struct outgoing *first;
	struct outgoing *last;
	uint64_t stored_base;

	bool is_fresh; /* It may have something for courier_send_new(). */
	bool has_warned;
	struct flow flow;

	const char *path; /* Terminated. */
	size_t path_size;
};

struct outbox {
	RB_HEAD(stream_paths, stream) paths;
	RB_HEAD(stream_ids, stream) ids;
	LIST_HEAD(, stream) busy;
	LIST_HEAD(, stream) fresh;
	uint64_t count;
};

static inline const struct delivery_config *delivery_settings(const struct host *host)
{
	return &host->system->config.delivery;
}

/* outbox.c */

/* These return NULL if there is none. A NULL outbox is empty. */
struct stream *outbox_find_path(struct outbox *outbox, const char *path, size_t size);
struct stream *outbox_find_id(struct outbox *outbox, struct stream_id id);
/** Have courier_send_new() visit it. */
void outbox_refresh(struct outbox *outbox, struct stream *stream);
/** Free the first message. */
void outbox_advance(struct host *host, struct outbox *outbox, struct stream *stream);
/** Add to the running hook's change a RECORD_OUTGOING or a RECORD_STREAM. @return false on failure.
 */
bool outbox_write(struct host *host, struct entity *entity, enum record_kind kind,
		  struct stored_outgoing head, const struct parcel *parcel);

/* flow.c */

/** Send a probe if one is wanted, and what the window allows. */
void flow_send(struct host *host, struct stream *stream);
/** Want a probe if the receiver has been silent for too long. */
void flow_check_silence(const struct host *host, struct stream *stream);
/** @p answer is about a message in the window. */
void flow_take_answer(struct host *host, struct outbox *outbox, struct stream *stream,
		      const struct brant_confirmation *answer);

#endif
