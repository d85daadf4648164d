/*
 * A node's place in its cluster. It runs membership for each incarnation, and turns what that
 * decides into the workers' view, their lease, quarantines and new starts. It does no I/O but
 * through the platform.
 *
 * Thread: management, unless a call says otherwise.
 */
#ifndef MGMT_CLUSTER_CLUSTER_H
#define MGMT_CLUSTER_CLUSTER_H

#include <brant/node.h>

#include "actors/cluster/members.h"
#include "dataplane/link/link.h"
#include "mgmt/membership/membership.h"

struct cluster;

/** Set `node->cluster`, before the management plane starts. Close it even on failure. */
int cluster_open(brant_node *node, brant_error *error);
/** For `membership.strategy = lease`: call once the journal is open. */
int cluster_open_witness(brant_node *node, brant_error *error);
/** Call once the management plane has stopped. NULL is harmless. */
void cluster_close(struct cluster *cluster);

/** Replace the seeds. An incomplete list is good for joining, but founds no cluster. */
void cluster_set_seeds(struct cluster *cluster, const uint64_t *addresses, unsigned count,
		       bool is_complete);
/** Take gossip whose seal was sound. Call cluster_tick() after. */
void cluster_receive(struct cluster *cluster, const void *data, size_t size, uint64_t now_ns);
/** Do what is due. @return When something next is, or TIME_NEVER. */
uint64_t cluster_tick(struct cluster *cluster, brant_ctx *ctx, uint64_t now_ns);
/** No handler of this incarnation will run again: tell the others, who need not wait for that. */
void cluster_end_incarnation(struct cluster *cluster);
/** Say whether the data path to a member is dead, which makes it unreachable. */
void cluster_note_path(struct cluster *cluster, uint64_t incarnation, bool is_dead);

/** What the workers see. Borrowed until the management thread's next turn. */
const struct member_view *cluster_view(const struct cluster *cluster);
/** Where the other members reach this node. */
struct net_address cluster_address(const struct cluster *cluster);
/** This node's status in the view, or 0 while it is in no cluster. Thread: any. */
brant_member_status cluster_own_status(const struct cluster *cluster);
/** For people: why this node is not up, and what to do about it. */
void cluster_explain(const struct cluster *cluster, brant_error *why);
/** Have @p visit called for each change of the view, in place of any earlier one. */
void cluster_observe(struct cluster *cluster, member_visitor *visit, void *argument);

/** The last time that gossip was refused for one reason. */
struct cluster_complaint {
	const char *problem; /* Such as "duplicate_name". Static. */
	uint64_t count;      /* 0 if it never was. */
	uint64_t at_ns;
	struct net_address from;
	char text[256]; /* The cause and the remedy. */
};

struct cluster_complaint cluster_read_complaint(const struct cluster *cluster,
						enum membership_problem problem);

/* An operator's word. Each returns at once, and the view shows what comes of it. */

/**
 * Join the cluster of the node at @p address or, if that is this node's, found one now.
 * @return 0; -EALREADY if this node is in a cluster with others; -EAGAIN while it starts or stops.
 */
int cluster_join(struct cluster *cluster, struct net_address address);
/** @return 0, or -ENOENT if there is no such member. */
int cluster_down(struct cluster *cluster, uint64_t incarnation);
/** Ask a member, which may be this node, to leave. @return 0 or -ENOENT. */
int cluster_dismiss(struct cluster *cluster, uint64_t incarnation);

/* Leaving. Thread: the one that stops the node. Each waits up to `shutdown.timeout`. */

/** Become `leaving`, so that the others send no new work. */
void cluster_leave(struct cluster *cluster);
/** With the actors stopped: become `exiting`, and say farewell. */
void cluster_exit(struct cluster *cluster);

#endif
