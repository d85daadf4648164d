/* A node's metrics, for a module or a program that serves them to Prometheus. */
#ifndef BRANT_METRICS_H
#define BRANT_METRICS_H

#include <brant/system.h>

/** The Content-Type of the text. */
#define BRANT_METRICS_CONTENT_TYPE "text/plain; version=0.0.4; charset=utf-8"

/**
 * Write what `brantctl metrics` prints. The figures of peers and of the NIC are up to a second old.
 * Thread: any, even in a handler, until the node's modules have stopped. It waits for no worker.
 * Ownership: the caller passes `*text`, which is terminated, to free().
 * @return The text's length; -ENOTSUP if @p system is no node's, as in the test kit; or -ENOMEM.
 */
BRANT_API int brant_metrics_text(brant_system *system, char **text);

#endif
