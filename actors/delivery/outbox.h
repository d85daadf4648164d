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
	char data[];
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

	/* None of this is stored. */
	bool is_fresh; /* It has new messages, for courier_send_new(). */
	bool has_warned;
	uint64_t sent; /* How many, from the first. */
	struct outgoing *unsent;
	uint64_t confirmed[WINDOW_WORDS]; /* Out of turn. */
	unsigned attempts;
	uint64_t due_ns;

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

/* These return NULL if there is none. A NULL outbox is empty. */
struct stream *outbox_find_path(struct outbox *outbox, const char *path, size_t size);
struct stream *outbox_find_id(struct outbox *outbox, struct stream_id id);
/** Free the first message. */
void outbox_advance(struct host *host, struct outbox *outbox, struct stream *stream);
/** Add to the running hook's change a RECORD_OUTGOING or a RECORD_STREAM. @return false on failure.
 */
bool outbox_write(struct host *host, struct entity *entity, enum record_kind kind,
		  struct stored_outgoing head, const struct parcel *parcel);

#endif
