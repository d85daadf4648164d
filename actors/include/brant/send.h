/*
 * Sending: tell, reply, ask and backpressure.
 *
 * Thread: the context's own. Ownership: payloads and paths are copied before the call returns.
 * Errors: a send returns 0 once the message is queued, and from then on the ledger accounts for
 * it. Otherwise nothing was sent:
 *   -ENOBUFS    the memory budget is spent, or nearly spent and the target is congested
 *   -EMSGSIZE   the payload is over the size limit
 *   -EINVAL     the path is malformed
 *   -ETIMEDOUT  an attached thread waited too long for a congested target
 *   -EPERM      the context belongs to another thread
 * An actor never waits. An attached thread waits while its target is congested.
 */
#ifndef BRANT_SEND_H
#define BRANT_SEND_H

#include <brant/buffer.h>
#include <brant/ledger.h>

/** Send @p size bytes of @p type to @p to, with the calling actor as the sender. */
static inline __attribute__((always_inline)) int
brant_tell(brant_ctx *ctx, brant_ref to, uint32_t type, const void *data, size_t size)
{
	if (__builtin_expect(brant_tell_fast_(ctx, to.place, to.cell, type, data, size), 1))
		return 0;
	/* With a copy for this call, the payload itself need never be in memory. */
	if (BRANT_IS_SMALL_(size)) {
		uint64_t copy[BRANT_SMALL_WORDS_];

		brant_copy_small_(copy, data, size);
		return brant_tell_slow_(ctx, to.place, to.cell, type, copy, size);
	}
	return brant_tell_slow_(ctx, to.place, to.cell, type, data, size);
}

/** Tell the sender of the message being handled. With no sender it is a dead letter. */
static inline __attribute__((always_inline)) int brant_reply(brant_ctx *ctx, uint32_t type,
							     const void *data, size_t size)
{
	return brant_tell(ctx, __atomic_load_n(&ctx->msg, __ATOMIC_RELAXED)->sender, type, data,
			  size);
}

/** BRANT_TELL(ctx, desk, greet, .name = "world") */
#define BRANT_TELL(ctx, to, tag, ...) \
	brant_tell(ctx, to, BRANT_ID(tag), &(struct tag){ __VA_ARGS__ }, BRANT_HEAD_SIZE_(tag))
/** BRANT_REPLY(ctx, total, .value = 7) */
#define BRANT_REPLY(ctx, tag, ...) \
	brant_reply(ctx, BRANT_ID(tag), &(struct tag){ __VA_ARGS__ }, BRANT_HEAD_SIZE_(tag))

#define BRANT_HEAD_SIZE_(tag) \
	(brant_type_##tag.tail_element_size ? brant_type_##tag.tail_offset : sizeof(struct tag))

/** A message and its address, for every send beyond a plain tell. Zero means the default. */
typedef struct brant_letter {
	brant_ref to;
	/*
	 * Instead of `to`: "/user/a", "brant://NODE/user/a", or "../b" from the caller's own path.
	 * With '*' or '?' in its names, every actor that matches gets a copy. With "#INCARNATION"
	 * at its end, only that incarnation will do.
	 */
	const char *path;

	uint32_t type;
	const void *data;
	size_t size;
	const void *tail; /* Appended to `data`. */
	size_t tail_size;

	brant_buffer *buffer; /* Instead of `data` and `tail`: shared, not copied. */

	const brant_ref *sender; /* Instead of the calling actor; `&BRANT_NOBODY` for none. */
	/*
	 * Instead of a sender, a path such as ".": a reply goes to whoever lives there by then, if
	 * it comes within `timeout_ns`.
	 */
	const char *reply_to;

	/* For asks. */
	uint64_t timeout_ns; /* For each attempt; 5 s by default. */
	unsigned retries;    /* How often to send it again when an attempt's time is up. */
	uint64_t tag;        /* What brant_tag() returns with the outcome, or a timer's message. */

	/* For brant_schedule(). */
	uint64_t delay_ns;
	uint64_t period_ns;
} brant_letter;

/** In a letter: `BRANT_BODY(greet, .name = "world")`. Add `.tail` for a type that has one. */
#define BRANT_BODY(tag, ...) \
	.type = BRANT_ID(tag), .data = &(struct tag){ __VA_ARGS__ }, .size = BRANT_HEAD_SIZE_(tag)

/** brant_send(ctx, &(brant_letter){ .path = "/user/desk", BRANT_BODY(greet, .name = "you") }) */
#define brant_send(ctx, ...) brant_send_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_send_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size);

/**
 * Pass the message being handled on to @p to, with its sender, so that a reply skips the caller.
 * @return As a send; also -EALREADY if there is no such message, or it is stashed or unhandled.
 */
BRANT_API int brant_forward(brant_ctx *ctx, brant_ref to);

/** Any actor answers this with `brant_identity`. No handler sees it. */
BRANT_EMPTY_MESSAGE(brant_identify, BRANT_FIRST_CONTROL_ID + 2);

struct brant_identity {
	brant_ref actor;
	char path[]; /* "brant://NODE/user/a#INCARNATION", with its NUL. */
};
BRANT_MESSAGE(brant_identity, 8, BRANT_TAIL(brant_identity, path),
	      BRANT_FIELDS(BRANT_FIELD(brant_identity, actor),
			   BRANT_TAIL_FIELD(brant_identity, path)));

/** Arrives instead of a reply when an ask has failed. */
struct brant_ask_failed {
	uint32_t reason; /* A brant_reason. */
};
BRANT_MESSAGE(brant_ask_failed, 2, BRANT_FIELDS(BRANT_FIELD(brant_ask_failed, reason)));

/**
 * Send a letter from an actor, which then receives exactly one outcome: the first reply, or
 * `brant_ask_failed` as soon as the last attempt is a dead letter, its node is lost or its time is
 * up.
 * @return As a send; also -EAGAIN if it has too many asks pending, and -EPERM outside an actor.
 */
#define brant_ask(ctx, ...) brant_ask_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_ask_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size);

/** What became of a message that was sent with a receipt. */
struct brant_receipt {
	/* A brant_reason: none once the actor or its mailbox has it; `timeout` if nobody knows. */
	uint32_t reason;
};
BRANT_MESSAGE(brant_receipt, 9, BRANT_FIELDS(BRANT_FIELD(brant_receipt, reason)));

/**
 * brant_send_with_receipt(ctx, letter) is a send, with the usual sender, after which the calling
 * actor receives exactly one `brant_receipt` under the letter's tag. An attached thread blocks.
 * With `retries`, the message may be delivered more than once.
 * @return As brant_ask() or brant_ask_wait(); -EINVAL for a wildcard path.
 */
#define brant_send_with_receipt(ctx, ...) \
	brant_send_with_receipt_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_send_with_receipt_sized(brant_ctx *ctx, const brant_letter *letter,
					    size_t letter_size);

/** The tag of the ask or the timer that the message being handled is from, or 0. */
BRANT_API uint64_t brant_tag(const brant_ctx *ctx);

/** Arrives once for each brant_await_room(). */
struct brant_room {
	brant_ref target; /* Nobody, if the target was a path. */
};
BRANT_MESSAGE(brant_room, 3, BRANT_FIELDS(BRANT_FIELD(brant_room, target)));

/**
 * Whether nothing on the way to the target is known to be past its high mark. It is advice: a
 * producer asks between bursts, and calls brant_await_room() when the answer is no.
 */
BRANT_API bool brant_has_room(brant_ctx *ctx, brant_ref target);
BRANT_API bool brant_path_has_room(brant_ctx *ctx, const char *path);

/**
 * Have `brant_room` sent to the calling actor when the target has room, or soon if it has now.
 * @return 0, -ENOBUFS, -EINVAL for a malformed path, or -EPERM outside an actor.
 */
BRANT_API int brant_await_room(brant_ctx *ctx, brant_ref target);
BRANT_API int brant_path_await_room(brant_ctx *ctx, const char *path);

#endif
