/* The descriptors that a host's actors watch. Thread: that host's. */
#ifndef ACTORS_THREADS_IO_H
#define ACTORS_THREADS_IO_H

#include "actors/host.h"

/** Between handlers, on a host that has `io`: tell actors what is ready. @return Nonzero if any. */
unsigned io_poll(struct host *host);
/** Turn a SIGNAL_IO into its message, unless the watch has ended. */
void io_deliver(struct host *host, uint32_t slot, const brant_msg *signal);
/** Call once the host's actors are gone. */
void io_close(struct host *host);

#endif
