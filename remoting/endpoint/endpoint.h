/* One lcore's share of remoting: its transport, and its stage of the worker loop. */
#ifndef REMOTING_ENDPOINT_ENDPOINT_H
#define REMOTING_ENDPOINT_ENDPOINT_H

#include "remoting/counters.h"
#include "remoting/directory.h"

struct endpoint;

/** What a node's endpoints share. It outlives them and does not change. */
struct endpoint_config {
	struct remoting_config node;
	struct profile profile;
	const struct aead *aead;
	struct directory *directory;
};

/** @return NULL without memory. */
struct endpoint *endpoint_create(const struct endpoint_config *config, unsigned lcore);
/** Join the lcore's loop, which is not yet running. */
void endpoint_install(struct endpoint *endpoint);
/** Settle every message and free it, once the lcore has stopped. NULL is harmless. */
void endpoint_destroy(struct endpoint *endpoint);

/** Thread: any. */
const struct counts *endpoint_counts(const struct endpoint *endpoint);

#endif
