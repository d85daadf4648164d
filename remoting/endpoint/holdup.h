/* What keeps an lcore's messages for another node from leaving. Looking costs senders nothing. */
#ifndef REMOTING_ENDPOINT_HOLDUP_H
#define REMOTING_ENDPOINT_HOLDUP_H

#include <brant/context.h>

enum holdup {
	HOLDUP_NONE,   /* Nothing waits, or it may go. */
	HOLDUP_CREDIT, /* The receiver has yet to acknowledge all that it allowed. */
	HOLDUP_WINDOW, /* The congestion window is full. */
	HOLDUP_LINK,   /* The link had no room. */
	HOLDUP_KINDS,
};

/** Look at the channel from the calling lcore to that of @p target. Thread: that of @p ctx. */
enum holdup holdup_toward(brant_ctx *ctx, brant_ref target);

#endif
