/*
 * Hooks into a graceful stop. The node goes through the phases in order before any actor stops.
 * The hooks of a phase run at once, and the next begins when all are done or after
 * `shutdown.timeout`. No phase runs on a node that crashes, is downed or is cut off, nor any more
 * once it is: there, only `post_stop` may.
 *
 * Thread: the context's own.
 */
#ifndef BRANT_LEAVE_H
#define BRANT_LEAVE_H

#include <brant/send.h>

/** A lower one comes first. Later versions may add phases between these. */
typedef enum brant_leave_phase {
	BRANT_LEAVE_STOP_ACCEPTING = 100,  /* Take no more work from outside the cluster. */
	BRANT_LEAVE_FINISH_REQUESTS = 200, /* Finish what was taken. The member is still `up`. */
	BRANT_LEAVE_HAND_OVER = 300,       /* The member is `leaving`: give its work to others. */
} brant_leave_phase;

/** The node has reached a phase that the receiver registered for. A full mailbox takes this. */
struct brant_leave {
	uint32_t phase; /* A brant_leave_phase. */
	uint32_t reserved;
	uint64_t deadline_ns; /* By brant_now(). Then the node goes on regardless. */
};
BRANT_MESSAGE(brant_leave, 0x48,
	      BRANT_FIELDS(BRANT_FIELD(brant_leave, phase), BRANT_FIELD(brant_leave, deadline_ns)));

/**
 * Have `brant_leave` sent to the calling actor at @p phase, and the node wait until the actor calls
 * brant_leave_done() or stops. If that phase has begun or passed, it is sent now, as long as any
 * phase runs. A hook outlasts restarts. Registering twice changes nothing, except that a message
 * that was sent is sent again, so that a restarted actor does not miss it.
 * @return 0, -ENOBUFS, -EINVAL for an unknown phase, or -EPERM if no actor is calling.
 */
BRANT_API int brant_on_leave(brant_ctx *ctx, brant_leave_phase phase);

/**
 * End the calling actor's hook, in any handler: after the message, or before it to withdraw.
 * Without a hook for @p phase it does nothing. @return 0, or -EPERM if no actor is calling.
 */
BRANT_API int brant_leave_done(brant_ctx *ctx, brant_leave_phase phase);

#endif
