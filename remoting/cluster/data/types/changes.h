/* What an update must satisfy, whichever value it is for. */
#ifndef REMOTING_CLUSTER_DATA_TYPES_CHANGES_H
#define REMOTING_CLUSTER_DATA_TYPES_CHANGES_H

#include "remoting/cluster/data/types/crdt.h"

/** @return 0, -EINVAL or -EMSGSIZE. */
int changes_check(const brant_change *changes, size_t count, brant_error *error);
/** The verb of a change that passed the check, as a word. */
const char *change_verb_name(const brant_change *change);

#endif
