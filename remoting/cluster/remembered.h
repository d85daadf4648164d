/* Entities that start with no message: remembered ones, and singletons. Thread: the region's lcore.
 */
#ifndef REMOTING_CLUSTER_REMEMBERED_H
#define REMOTING_CLUSTER_REMEMBERED_H

#include "remoting/cluster/region.h"

/** The shard has another role, or is in another move. @return Whether there is a roll to walk. */
bool remembered_follow_role(struct region *region, struct shard *shard);
/** Put a resident whose shard opens on the roll. @return false if it was only an id, and is freed.
 */
bool remembered_take_over(struct resident *resident);
/** Go on with the roll's part in the shard's duty, while @p effort lasts. @return Whether it is
 * done. */
bool remembered_walk_some(struct region *region, struct shard *shard, size_t *effort);
/** Its entity has been spawned. */
void remembered_note_start(struct resident *resident);
/** Its entity has stopped, and the resident is still as it was. */
void remembered_note_stop(struct resident *resident);
/** At each of the region's sweeps. */
void remembered_sweep(struct region *region);
/** The region is being freed. */
void remembered_close(struct region *region);

#endif
