/* Entities that start with no message: remembered ones, and singletons. Thread: the region's lcore.
 */
#ifndef REMOTING_CLUSTER_REMEMBERED_H
#define REMOTING_CLUSTER_REMEMBERED_H

#include "remoting/cluster/region.h"

/** The shard's role has changed, from @p before. */
void remembered_follow_role(struct region *region, struct shard *shard, enum shard_role before);
/** Its entity has been spawned. */
void remembered_note_start(struct resident *resident);
/** Its entity has stopped, and the resident is still as it was. */
void remembered_note_stop(struct resident *resident);
/** At each of the region's sweeps. */
void remembered_sweep(struct region *region);
/** The region is being freed. */
void remembered_close(struct region *region);

#endif
