/* One node's writes to its replica, each of which also goes into a delta. */
#ifndef REMOTING_CLUSTER_DATA_TYPES_WRITING_H
#define REMOTING_CLUSTER_DATA_TYPES_WRITING_H

#include "remoting/cluster/data/types/shape.h"
#include "remoting/cluster/data/types/store.h"

struct crdt_writing {
	struct crdt_edit state;
	struct crdt_edit delta;
	struct crdt_dot last;     /* The node's latest. */
	struct crdt_record *span; /* That ended with it at the beginning, or NULL. */
	bool is_ending; /* The owner's promise: a next write that adds no bytes will be kept. */
	bool is_overwritten;
};

/** @p delta may be NULL. */
void writing_begin(struct crdt_writing *writing, struct crdt *crdt, uint64_t node,
		   struct crdt *delta);
/** As edit_end(). */
int writing_end(struct crdt_writing *writing, int rc);

/* These return 0, -ENOMEM, or -ESTALE if the node has been pruned. */

/** Remove every entry whose name begins with @p path. */
int writing_remove(struct crdt_writing *writing, brant_bytes path);
int writing_remove_entry(struct crdt_writing *writing, const struct crdt_record *entry);
/** Put one entry in the place of all that have its name. */
int writing_put(struct crdt_writing *writing, brant_bytes name, brant_bytes head, brant_bytes tail);
/** Add to the node's share of a counter, which is @p old or NULL. Or -EOVERFLOW. */
int writing_count(struct crdt_writing *writing, brant_bytes name, const struct crdt_record *old,
		  crdt_share amount);

#endif
