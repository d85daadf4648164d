/*
 * One lookup of one seed, by c-ares on a libuv loop. Each has its own channel, so it follows
 * /etc/resolv.conf, uses a new source port and holds up no other. Thread: the loop's.
 */
#ifndef MGMT_DISCOVERY_RESOLVER_H
#define MGMT_DISCOVERY_RESOLVER_H

#include "mgmt/discovery/answer.h"

struct resolver;

typedef void resolver_done(void *argument, const struct answer *answer);

/**
 * @p done is called once, later, from the loop, and the resolver then frees itself. @p config and
 * @p seed are borrowed until then. @return NULL without memory.
 */
struct resolver *resolver_start(const struct seeds_config *config, const struct seed *seed,
				resolver_done *done, void *argument);
/** End one that is not done, with no callback. */
void resolver_cancel(struct resolver *resolver);

#endif
