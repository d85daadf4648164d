/*
 * A link joins two islands, on one node or two. Its receiver grants credit, and its sender sends
 * batches within that. All counts run from the start, so a message may be repeated. The sender's
 * last word is its end, and the receiver's, which follows that, is final.
 */
#ifndef ACTORS_STREAMS_LINK_H
#define ACTORS_STREAMS_LINK_H

#include "actors/streams/core.h"

#define LINK_ITEM_HEAD_BYTES 8 /* A size and a type. The bytes are padded to 8. */
#define LINK_BEAT_NS BRANT_SECONDS(1)
#define LINK_RETRY_NS BRANT_MS(10)

enum link_flag {
	LINK_ENDS = 1,     /* The sender's end, or the receiver's cancellation. */
	LINK_FINAL = 2,    /* The receiver will say no more. */
	LINK_REFUSAL = 4,  /* To one that is not the other end. It is never answered. */
	LINK_CONFIRMS = 8, /* The sender wants to hear of every confirmation. */
};

struct link_head {
	uint32_t flags;
	uint32_t size;  /* Of an element, or UINT32_MAX for items. */
	int32_t error;  /* With LINK_ENDS. Then the bytes are the failure's text. */
	uint32_t count; /* Of a batch's elements. One with LINK_ENDS has none. */
};

struct brant_stream_credit {
	struct link_head head;
	uint64_t elements;
	uint64_t element_bytes;
	uint64_t confirmed;
	char bytes[];
};
BRANT_MESSAGE(brant_stream_credit, 0x303, BRANT_TAIL(brant_stream_credit, bytes));

struct brant_stream_batch {
	struct link_head head;
	uint64_t first;
	uint64_t reserved; /* Aligns the elements. */
	char bytes[];
};
BRANT_MESSAGE(brant_stream_batch, 0x304, BRANT_TAIL(brant_stream_batch, bytes));

/** The start of either end's state. */
struct link_end {
	brant_ref peer;       /* Nobody, until one takes an offer. */
	brant_stage *partner; /* Within one graph. */
	uint64_t timeout_ns;
	uint64_t deadline_ns; /* To meet by. */
	uint64_t beat_ns;
	uint32_t size;
	uint32_t window;
	bool has_met;
	bool is_due; /* To say where it stands. */
};

extern const brant_stage_type link_sender_type;
extern const brant_stage_type link_receiver_type;

void link_start(brant_stage *stage, void *state);
/**
 * Deal with whatever is not a sound message of @p type from the other end.
 * @return The message's head if it is one, or else NULL.
 */
const struct link_head *link_admit(brant_stage *stage, struct link_end *end, const brant_msg *msg,
				   const brant_message_type *type);
/** Fail at the deadline, and make a word due at each beat. Call it first in a step. */
void link_keep_time(brant_stage *stage, struct link_end *end);
/** Send @p letter, with the text of @p fault if there is one. @return false if it must wait. */
bool link_send(brant_stage *stage, struct link_end *end, brant_letter letter,
	       const brant_stream_fault *fault);
/** Read the failure that a message with LINK_ENDS tells of. @return @p fault, or NULL. */
const brant_stream_fault *link_read_fault(const brant_msg *msg, size_t text_offset,
					  brant_stream_fault *fault);

#endif
