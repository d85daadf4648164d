/* How busy each member says that it is, in thousandths of what it can do. */
#ifndef ACTORS_CLUSTER_LOADS_H
#define ACTORS_CLUSTER_LOADS_H

#include <brant/cluster.h>

#include "actors/system.h"

/** Over BRANT_LOAD_MAX counts as that. Without memory the last report stays. Thread: management. */
void member_load_set(brant_system *system, uint64_t incarnation, unsigned permille);
/** Forget the report, if there is one. Thread: management. */
void member_load_drop(brant_system *system, uint64_t incarnation);
/** @return The last report, or -ENODATA. Thread: any. */
int member_load(const brant_system *system, uint64_t incarnation);

#endif
