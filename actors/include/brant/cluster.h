/*
 * The cluster's members, as this node sees them. Their text is terminated.
 *
 * Thread: the context's own.
 */
#ifndef BRANT_CLUSTER_H
#define BRANT_CLUSTER_H

#include <brant/send.h>

/** A member only moves down this list, and may skip steps. */
typedef enum brant_member_status {
	BRANT_MEMBER_JOINING = 1,
	BRANT_MEMBER_UP,
	BRANT_MEMBER_LEAVING, /* It hands its work over. */
	BRANT_MEMBER_EXITING,
	BRANT_MEMBER_DOWN, /* It has failed, and is removed once it has surely stopped. */
	BRANT_MEMBER_REMOVED,
} brant_member_status;

/** One incarnation of a node. */
typedef struct brant_member {
	uint64_t incarnation;
	uint64_t joined; /* Less for a member that joined earlier. */
	uint32_t status; /* A brant_member_status. */
	bool is_reachable;
	bool is_leader;
	bool is_self;
	uint8_t reserved[25];
	char name[64];
	char address[64]; /* Where it listens, as "IP:PORT". */
	char roles[128];  /* With commas between them. */
} brant_member;

/**
 * Copy up to @p max members, the oldest first. None is removed, and there are none while the node
 * is in no cluster. @return How many there are.
 */
BRANT_API int brant_members(brant_ctx *ctx, brant_member *members, unsigned max);

#define BRANT_LOAD_MAX 1000

/**
 * How busy a member last said that it was, from 0 to BRANT_LOAD_MAX. Members that exchange messages
 * with this one say so about once a second. @return That, or -ENODATA.
 */
BRANT_API int brant_member_load(brant_ctx *ctx, uint64_t incarnation);

/** Every member has the role NULL. Thread: any. */
BRANT_API bool brant_member_has_role(const brant_member *member, const char *role);
/** Such as "up", or NULL if there is no such status. Thread: any. Static. */
BRANT_API const char *brant_member_status_name(brant_member_status status);

#endif
