/* Walking a host's lanes and calling handlers: the hot loop. */
#ifndef ACTORS_MESSAGING_DISPATCH_H
#define ACTORS_MESSAGING_DISPATCH_H

#include "actors/host.h"

/* A batch after a pause: small, in case its handlers turn out to be slow. */
#define PACE_COLD_BATCH 16

/** Run one batch from each lane to @p host. @return Nonzero if any had entries. */
unsigned dispatch_lanes(struct host *host);

/** Size the next batch, given that the last took @p took_ns. */
void pace_adapt(struct pace *pace, uint64_t took_ns, unsigned batch_max);

#endif
