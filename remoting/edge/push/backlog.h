/*
 * What a device and a room have in common: a window of numbered packets, the couriers' serials, and
 * one way to change their state, whether or not it is journalled.
 */
#ifndef PUSH_BACKLOG_H
#define PUSH_BACKLOG_H

#include <brant/persistence.h>

#include "compose.h"

enum change_kind {
	CHANGE_NOTED = 1, /* Only the order's serial. */
	CHANGE_KEPT,      /* A packet, whose kind is the `detail`. */
	CHANGE_TRIMMED,   /* Up to the packet `detail`. */
	CHANGE_OPENED,    /* The data is the namespace. */
	CHANGE_ATTACHED,  /* With a `detail` if the client has resumed. */
	CHANGE_DETACHED,
	CHANGE_ENDED,
	CHANGE_JOINED,  /* The data is the room. */
	CHANGE_LEFT,    /* Here and below, `detail` is the index of a seat. */
	CHANGE_SEATED,  /* `number` is the room's last post. */
	CHANGE_RELAYED, /* `number` is the post's. It has no body if the device is left out. */
};

/* The one event of both. A peer is a courier with a serial, or a gateway with a link. */
struct push_change {
	brant_ref peer;
	uint64_t number;
	uint64_t detail;
	char except[BRANT_PUSH_ID_SIZE];
	uint32_t kind;
	struct push_body body;
	char data[];
};
BRANT_MESSAGE(push_change, 0x430, BRANT_TAIL(push_change, data));

struct kept {
	uint32_t size;
	uint32_t kind; /* A push_packet_kind. */
	struct push_body body;
	char except[PUSH_SID_ROOM];
	char data[];
};

struct sender {
	brant_ref courier;
	uint64_t serial;
};

struct backlog {
	struct backlog_counts {
		uint64_t last;
		uint64_t lost; /* The last that was dropped, and that a client would miss. */
		uint32_t count;
		uint32_t sender_count;
	} counts;
	uint64_t bytes;
	struct kept **ring; /* Indexed by number. */
	uint32_t capacity;
	bool is_of_room;
	struct sender *senders; /* The latest first. */
};

/*
 * These are stored as they lie in memory, as version 0 of the events and snapshots. A change to
 * one, or to the numbers of the kinds, needs a higher version and a way to read this one.
 */
_Static_assert(sizeof(struct push_change) == 64 && sizeof(struct kept) == 40 &&
		       sizeof(struct sender) == 24 && sizeof(struct backlog_counts) == 24,
	       "the stored layout");

static inline uint64_t backlog_dropped(const struct backlog *backlog)
{
	return backlog->counts.last - backlog->counts.count;
}

static inline const struct kept *backlog_at(const struct backlog *backlog, uint64_t number)
{
	return backlog->ring[number & (backlog->capacity - 1)];
}

/** Keep the packet of a change, and drop the oldest past the limits. @return 0, -ENOBUFS or
 * -EBADMSG. */
int backlog_add(brant_ctx *ctx, struct backlog *backlog, const struct push_change *change,
		size_t size, enum push_packet_kind kind);
void backlog_trim(brant_ctx *ctx, struct backlog *backlog, uint64_t through);
void backlog_clear(brant_ctx *ctx, struct backlog *backlog);

enum turn {
	TURN_NOW,
	TURN_PAST,  /* It is a repeat. */
	TURN_LATER, /* An earlier one is missing. The courier will send both again. */
};

enum turn backlog_turn(const struct backlog *backlog, const struct push_order *order);
/** Remember the serial of a change. @return 0 or -ENOBUFS. */
int backlog_note(brant_ctx *ctx, struct backlog *backlog, const struct push_change *change);

static inline struct push_change change_for(const struct push_order *order, enum change_kind kind)
{
	return (struct push_change){
		.peer = order->courier, .number = order->serial, .kind = kind, .body = order->body
	};
}

static inline void confirm(brant_ctx *ctx, const struct push_order *order, int error)
{
	BRANT_TELL(ctx, order->courier, push_done, .serial = order->serial, .error = error);
}

static inline int persist_change(brant_ctx *ctx, const struct push_change *change, brant_bytes data)
{
	return brant_persist(ctx, &(brant_event){ BRANT_ID(push_change), change, sizeof(*change),
						  data.data, data.size, NULL });
}

/* Writes a snapshot if it has a context, and otherwise the state that moves with a shard. */
struct pen {
	brant_ctx *ctx;
	char *bytes;
	size_t capacity;
	size_t size;
	int rc;
};

struct reader {
	const char *at;
	size_t left;
};

void pen_write(struct pen *pen, const void *data, size_t size);
/** @return 0 or -EBADMSG. */
int reader_read(struct reader *reader, void *data, size_t size);
/** Set @p block to a copy that the actor owns, or NULL if it is empty. @return Also -ENOBUFS. */
int reader_copy(brant_ctx *ctx, struct reader *reader, void *block, size_t size);

void backlog_save(struct pen *pen, const struct backlog *backlog);
int backlog_load(brant_ctx *ctx, struct reader *reader, struct backlog *backlog);

/* With recovery on, and with it off. */
brant_entity_type device_entity_type(bool is_durable);
brant_entity_type room_entity_type(bool is_durable);

/* What the two persistent types share. Snapshots keep a history short. */
#define BACKLOG_PERSISTENCE                                                  \
	.snapshot_every = 1000, .snapshots_kept = 1, .deletes_events = true, \
	.backoff_max_ns = BRANT_SECONDS(2)

#endif
