/* The seam between a node's actors and sharding, which serves the paths under /sharded. */
#ifndef ACTORS_CLUSTER_SHARDED_H
#define ACTORS_CLUSTER_SHARDED_H

#include "actors/messaging/route.h"
#include "actors/naming/path.h"

#define PLACEMENT_NAME "placement"
#define PLACEMENT_PATH "/system/" PLACEMENT_NAME
#define RECEPTION_NAME "reception"
#define RECEPTION_PATH "/system/" RECEPTION_NAME

/* Control messages from a region to its entities. A full mailbox takes them. */
#define SHARDED_RETIRE_ID (BRANT_FIRST_CONTROL_ID + 0x10)
#define SHARDED_RESUME_ID (BRANT_FIRST_CONTROL_ID + 0x11)

static inline bool sharded_is_control(uint32_t type)
{
	return type == SHARDED_RETIRE_ID || type == SHARDED_RESUME_ID;
}

struct heirloom;

/** Where a message for an entity has gone. */
struct sharded_aim {
	uint64_t node; /* An incarnation, or 0 if the message waits. */
	uint32_t kind;
	uint32_t shard;
};

/** Thread: an lcore, but for the last three. */
struct sharded_hooks {
	/**
	 * As post_find_route(), for a path under /sharded that has lost its node. It starts
	 * nothing.
	 * @return Also POST_MUST_WAIT, for `admit`.
	 */
	brant_reason (*find)(struct host *host, struct parcel *parcel, struct route **route);
	/** Start its entity, or keep it until it can go on; or else make it a dead letter. */
	void (*admit)(struct host *host, const struct parcel *parcel, enum need need);
	/** Stands in for an entity's handler, for the two messages above. */
	void (*control)(struct host *host, const brant_msg *msg);
	/** The entity whose traits have this `resident` has stopped. */
	void (*stopped)(struct host *host, void *resident);
	/** The state that has moved here for that entity, or NULL. Ownership: free() it. */
	struct heirloom *(*inherit)(void *resident);
	/** Where @p parcel, with its parsed @p path, goes if it is sent now. */
	struct sharded_aim (*aim)(struct host *host, const struct parcel *parcel,
				  const struct path *path);
	/** Whether that shard has since gone to another node. */
	bool (*has_moved)(struct host *host, struct sharded_aim aim);
	/** As the system is destroyed, after its workers' memory. */
	void (*destroy)(brant_system *system);
};

#endif
