/*
 * The entries of a lane. A plain one is a brant_envelope and its payload. Anything else is
 * wrapped, and the rest of the code sees it as a parcel.
 */
#ifndef ACTORS_MESSAGING_ENVELOPE_H
#define ACTORS_MESSAGING_ENVELOPE_H

#include <brant/context.h>

#include "actors/ref.h"
#include "dataplane/pool.h"

#define PARCEL_MARK_BITS 46

/** A message or a signal with its whole address. It owns nothing. */
struct parcel {
	brant_ref to;     /* Unless there is a path. */
	const char *path; /* Not terminated. Between nodes, only the part from the first '/'. */
	uint16_t path_size;
	bool is_signal : 1; /* Brant's own: outside the ledger, and never over 256 bytes. */
	bool is_owed : 1;   /* An ask's outcome, which a full mailbox takes. Never in a lane. */
	uint64_t mark : PARCEL_MARK_BITS; /* Not 0 if a trace follows it. */
	uint32_t type;
	uint32_t size;
	brant_ref sender;
	const void *data;
	struct buffer *buffer; /* Holds `data`, or NULL. A queue shares it instead of copying. */
	brant_ref receipt;     /* Who is to hear that it was delivered, if anybody. */
	uint64_t author;       /* For parcel_author(), where `sender` is somebody else. */
};
_Static_assert(sizeof(struct parcel) <= 96,
	       "GCC clears a larger one with a slow string instruction");

/**
 * A number for an actor, or for a worker that sends when no actor does. It is never 0, and its low
 * bits are the worker's number.
 */
static inline uint64_t author_of(brant_ref actor)
{
	const uint64_t mixer = UINT64_C(0x9e3779b97f4a7c15);
	uint64_t place = actor.place & ~PLACE_IS_ORIGIN_ONLY;

	return place_make(((place * mixer ^ actor.cell) * mixer) >> 16 | 1, place_worker(place));
}

/**
 * Who made the send, on its way out of this node. That is whose order it must keep, though an ask
 * or a forward names another sender.
 */
static inline uint64_t parcel_author(const struct parcel *parcel)
{
	return parcel->author ?: author_of(parcel->sender);
}

/* In place of a size: values that no plain envelope has. */
#define ENVELOPE_WRAPPED UINT32_MAX
#define ENVELOPE_PAGE_END (UINT32_MAX - 1)

static inline bool envelope_is_plain(const struct brant_envelope *envelope)
{
	return envelope->msg.size <= BRANT_INLINE_MAX;
}

static inline size_t envelope_plain_bytes(size_t payload_size)
{
	return sizeof(struct brant_envelope) + align_up(payload_size, 8);
}

/**
 * Read an entry of either kind from the lane to @p place. The parcel borrows from the entry.
 * @return The entry's length.
 */
size_t envelope_read(const struct brant_envelope *envelope, uint64_t place, struct parcel *parcel);

/** What follows a brant_msg in place of a payload over BRANT_INLINE_MAX. */
struct large_payload {
	const void *data;
	struct buffer *buffer;
};

/** A message as a handler sees it, on the stack. */
struct msg_copy {
	brant_msg msg;
	char payload[BRANT_INLINE_MAX];
};

/** The length of a brant_msg with a payload of @p size bytes. */
size_t msg_bytes(uint32_t size);
/** Write @p parcel as a handler sees it. A large payload is only pointed to. */
void msg_write(brant_msg *msg, const struct parcel *parcel);

/** The parcel for a message that is being handled or queued. It borrows from @p msg. */
struct parcel parcel_of(const brant_msg *msg, brant_ref to);
/**
 * Make a large parcel safe to queue: hold its buffer, or copy it to a new one. A small one is left
 * with none. The caller releases `buffer`. @return false if the budget refuses.
 */
bool parcel_hold(struct parcel *parcel, struct pool *pool, enum need need);

/** The length of the entry for @p parcel in the lane to @p place. */
size_t envelope_bytes(const struct parcel *parcel, uint64_t place);
/** Write that entry. Over BRANT_INLINE_MAX the entry takes over a hold on its buffer. */
void envelope_write(struct brant_envelope *envelope, const struct parcel *parcel, uint64_t place);

#endif
