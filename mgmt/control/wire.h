/*
 * The control protocol, for both ends. A connection carries one command, in frames: a 32-bit
 * size and a 32-bit kind in the machine's byte order, then that many bytes.
 *
 * The client sends a REQUEST, and the daemon answers with a RESULT or a FAILURE. After the RESULT
 * of tell or ask, the client sends ITEMs, and gets an ITEM or a FAILURE for each, in order.
 * pub is like tell. After the RESULT of sub, the daemon sends an ITEM or a FAILURE for each
 * message, and another RESULT at their end, for which the client may ask with an empty RESULT.
 * That client sends PROGRESS while its reader takes lines.
 * After the RESULT of events, the daemon sends an ITEM for each, and another RESULT at their end.
 * The journal's commands do the same, or end with a FAILURE. An export's items are the frames from
 * HISTORY on. The client of an import sends those and an empty RESULT, while it gets PROGRESS.
 */
#ifndef MGMT_CONTROL_WIRE_H
#define MGMT_CONTROL_WIRE_H

#include <sys/types.h>

#include <jansson.h>

#include <brant/base.h>

#include "dataplane/util.h"
#include "mgmt/control/json.h"

#define CONTROL_VERSION 1
#define CONTROL_REQUEST_MAX_BYTES KIB(32)
#define JOURNAL_FRAME_MAX_BYTES MIB(257) /* The largest snapshot fits. */
#define WIRE_BUFFER_BYTES KIB(64)        /* What a buffer holds unless a frame needs more. */

#define ACTORS_LIMIT_MAX 10000
#define TOP_LIMIT_MAX 50
#define TOP_INTERVAL_MIN_NS BRANT_MS(100)
#define TOP_INTERVAL_MAX_NS BRANT_SECONDS(3600)

enum frame_kind {
	FRAME_REQUEST = 1, /* {"version":1,"command":NAME,...} */
	FRAME_RESULT,      /* JSON. */
	FRAME_FAILURE,     /* A one-word reason, a space and a sentence. */
	FRAME_ITEM,        /* A message's or an event's JSON text. */
	FRAME_OVERSIZED,   /* Empty; it keeps the place of an item that was too large to send. */
	FRAME_NOTE,        /* A sentence for standard error. */
	FRAME_PROGRESS,    /* Empty; the sender is still at work. */
	FRAME_HISTORY,     /* struct history_head, and the id. */
	FRAME_RECORD,      /* A 64-bit sequence number, and the last history's record as stored. */
	FRAME_SNAPSHOT,    /* The same. They follow its records. */
	FRAME_RETRACT,     /* Empty; forget the last history, which has changed and comes again. */
	FRAME_MISSED,      /* A 64-bit count of the messages that a subscriber has lost here. */
	FRAME_IN_FORCE,    /* The same of the members that may not know of the subscription. */
};

struct history_head {
	uint64_t last;
	uint64_t trimmed;
};

struct frame {
	uint32_t kind;
	uint32_t size;
	const char *data;
};

/** A queue of bytes. All zeros is an empty one. */
struct bytes {
	char *data;
	size_t begin;
	size_t end;
	size_t capacity;
};

static inline size_t bytes_size(const struct bytes *bytes)
{
	return bytes->end - bytes->begin;
}

void bytes_free(struct bytes *bytes);
/** Add @p size bytes to the end. @return Them, or NULL without memory. */
void *bytes_extend(struct bytes *bytes, size_t size);
/** Remove @p size bytes from the front. Pointers into the queue are dead afterwards. */
void bytes_consume(struct bytes *bytes, size_t size);
/** Append one read() of @p fd. @return How many bytes, 0 at the end, or a negative errno. */
ssize_t bytes_read(struct bytes *bytes, int fd);
/** Give the socket what it takes without blocking. @return 0 or a negative errno. */
int bytes_send(struct bytes *bytes, int fd);

/** @return 0 or -ENOMEM. */
int frame_put(struct bytes *bytes, enum frame_kind kind, const void *data, size_t size);
/** The same with @p head in front of @p data. */
int frame_put_parts(struct bytes *bytes, enum frame_kind kind, const void *head, size_t head_size,
		    const void *data, size_t size);
/** The same for @p value, which it takes, and which may be NULL after a failure to make it. */
int frame_put_json(struct bytes *bytes, enum frame_kind kind, json_t *value);
/** Look at the first frame. @return 1, 0 if it is not all there yet, or -EMSGSIZE. */
int frame_peek(const struct bytes *bytes, size_t max_bytes, struct frame *frame);
void frame_consume(struct bytes *bytes, const struct frame *frame);

#endif
