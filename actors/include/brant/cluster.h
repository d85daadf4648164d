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

/**
 * Have the calling actor sent the present members, each as a `brant_member_changed`, then
 * `brant_members_listed`, and then every change once and in order, until it unsubscribes, restarts
 * or stops. Events take no room in its mailbox and do not wait behind other mail. Only a subscriber
 * that falls 1,024 views or 16 MiB of them behind gets changes merged. Doing either call twice
 * changes nothing. @return 0, -ENOBUFS, -ENOMEM, or -EPERM if no actor is calling.
 */
BRANT_API int brant_subscribe_members(brant_ctx *ctx);
BRANT_API int brant_unsubscribe_members(brant_ctx *ctx);

typedef enum brant_member_change {
	BRANT_STATUS_CHANGED = 1,   /* A member's first event, and as `removed` its last. */
	BRANT_REACHABILITY_CHANGED, /* Also follows the first, if the member is unreachable. */
	BRANT_LEADER_CHANGED, /* It leads in place of any other; without `is_leader`, nobody does.
			       */
} brant_member_change;

struct brant_member_changed {
	brant_member member; /* As it is after the change. */
	uint32_t change;     /* A brant_member_change. Ignore one that you do not know. */
	uint32_t reserved;
};
BRANT_MESSAGE(brant_member_changed, 0x42,
	      BRANT_FIELDS(BRANT_FIELD(brant_member_changed, change),
			   BRANT_ARRAY_FIELD(brant_member, name), BRANT_FIELD(brant_member, status),
			   BRANT_FIELD(brant_member, is_reachable),
			   BRANT_FIELD(brant_member, is_leader), BRANT_FIELD(brant_member, is_self),
			   BRANT_ARRAY_FIELD(brant_member, address),
			   BRANT_ARRAY_FIELD(brant_member, roles),
			   BRANT_FIELD(brant_member, incarnation),
			   BRANT_FIELD(brant_member, joined)));

/** Ends the list of members: after subscribing, and again when this node has joined a cluster. */
struct brant_members_listed {
	uint32_t count; /* 0 while the node is in no cluster. */
};
BRANT_MESSAGE(brant_members_listed, 0x43, BRANT_FIELDS(BRANT_FIELD(brant_members_listed, count)));

/** This node is out of its cluster. Forget every member: they were not removed, and may live on. */
BRANT_EMPTY_MESSAGE(brant_cluster_left, 0x44);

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
