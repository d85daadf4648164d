/*
 * A value or a delta that takes several pieces is gathered, and merged only once it is whole. Part
 * of one could show half of an update, or a folded share beside the one that it replaces.
 */
#ifndef REMOTING_CLUSTER_DATA_STAGING_H
#define REMOTING_CLUSTER_DATA_STAGING_H

#include "remoting/cluster/data/keys.h"
#include "remoting/cluster/data/records.h"

/** Zero is empty. A peer sends one value at a time. */
struct staging {
	struct crdt *value;
	uint64_t key_hash;
	size_t charged_bytes;
};

/**
 * Take a RECORD_PIECE that has flags. One whose predecessor was lost is passed over.
 * @return 1 if @p whole is now the caller's to destroy; 0; -EBADMSG or -ENOBUFS.
 */
int staging_take(struct replicator *self, struct staging *staging, const struct data_record *piece,
		 struct crdt **whole);
void staging_clear(struct replicator *self, struct staging *staging);

#endif
