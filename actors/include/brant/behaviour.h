/*
 * Changing what an actor does and when: become, stash, timers and the receive timeout. A restart
 * undoes all of it, and puts stashed messages back in front of the mail.
 *
 * Thread: the context's own. Errors: -EPERM if no actor is calling, and -ENOBUFS if the memory
 * budget is spent.
 */
#ifndef BRANT_BEHAVIOUR_H
#define BRANT_BEHAVIOUR_H

#include <brant/send.h>

/** Handles one message. It must not keep @p msg, and on an lcore it must not block. */
typedef void brant_receive_fn(brant_ctx *ctx, void *state, const brant_msg *msg);

#define BRANT_BEHAVIOURS_MAX 64

/** Handle later messages with @p receive instead. @return 0, or -EINVAL for NULL. */
BRANT_API int brant_become(brant_ctx *ctx, brant_receive_fn *receive);
/** The same, keeping the present handler. @return Also -EOVERFLOW past BRANT_BEHAVIOURS_MAX. */
BRANT_API int brant_become_stacked(brant_ctx *ctx, brant_receive_fn *receive);
/** Go back to the handler that was kept last or, if there is none, to the type's own. */
BRANT_API int brant_unbecome(brant_ctx *ctx);

/**
 * Set the message being handled aside, with its sender and its tag.
 * @return 0; -EALREADY if there is none, or it is stashed or unhandled already; -ENOSPC if the
 *         stash is full, or -ENOBUFS, and then the message is a dead letter.
 */
BRANT_API int brant_stash(brant_ctx *ctx);
/** Put the @p count oldest stashed messages in front of all other mail. @return How many. */
BRANT_API int brant_unstash(brant_ctx *ctx, unsigned count);
#define brant_unstash_all(ctx) brant_unstash(ctx, ~0U)

/** Tags from this one up belong to Brant's own timers, and to publications. */
#define BRANT_FIRST_RESERVED_TAG (UINT64_C(1) << 63)

/**
 * brant_schedule(ctx, letter) sends the letter after its `delay_ns`, and then every `period_ns`
 * if that is set; a timer that falls behind skips. With no address it goes to the calling actor,
 * under its tag, and even into a full mailbox. A tag that is not 0 names the timer, and replaces
 * any other of that name. Timers end with their actor.
 * @return As brant_send().
 */
#define brant_schedule(ctx, ...) brant_schedule_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_schedule_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size);

/**
 * End a timer. The calling actor then gets no message from it, not even one that was due, but
 * for any that it has stashed.
 * @return 0, or -ENOENT if there is no such timer.
 */
BRANT_API int brant_cancel(brant_ctx *ctx, uint64_t tag);
BRANT_API bool brant_is_scheduled(const brant_ctx *ctx, uint64_t tag);

BRANT_EMPTY_MESSAGE(brant_receive_timeout, 5);

/** Get `brant_receive_timeout` after each @p timeout_ns without a message. 0 turns it off. */
BRANT_API int brant_set_receive_timeout(brant_ctx *ctx, uint64_t timeout_ns);

#endif
