/*
 * Descriptors, for actors that serve sockets and pipes off the lcores. Many such actors share one
 * thread, which sleeps until a descriptor or a message is ready, so their handlers must not block.
 *
 * Thread: the context's own. Ownership: a descriptor stays its caller's.
 */
#ifndef BRANT_IO_H
#define BRANT_IO_H

#include <brant/actor.h>

/** A dispatcher that every node has, of one thread unless its config says more. */
#define BRANT_IO "io"

typedef enum brant_io_event {
	BRANT_READABLE = 1,
	BRANT_WRITABLE = 2,
	BRANT_HUNG_UP = 4,   /* The peer sends no more. Always reported once neither side can. */
	BRANT_IO_FAILED = 8, /* Always reported. */
} brant_io_event;

/** It comes again for as long as it holds, but never while one waits, nor after the watch's end. */
struct brant_io_ready {
	int32_t descriptor;
	uint32_t events;
};
BRANT_MESSAGE(brant_io_ready, 0x340,
	      BRANT_FIELDS(BRANT_FIELD(brant_io_ready, descriptor),
			   BRANT_FIELD(brant_io_ready, events)));

/**
 * Have the calling actor told of @p events, in the place of those asked for before. With none the
 * watch ends, which it must before the descriptor is closed. It also ends when the actor stops or
 * restarts. A notice may be out of date, so the descriptor should be non-blocking.
 * @return 0; -EPERM on an lcore or outside an actor; -ENOTSUP with a simulated clock; -EEXIST if
 *         another actor of the thread watches it; -ENOBUFS; or as epoll_ctl().
 */
BRANT_API int brant_watch_io(brant_ctx *ctx, int descriptor, unsigned events);

#endif
