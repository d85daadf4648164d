/* What the parts of the cluster share. */
#ifndef MGMT_CLUSTER_STATE_H
#define MGMT_CLUSTER_STATE_H

#include "mgmt/cluster/cluster.h"
#include "mgmt/node/node.h"
#include "remoting/directory.h"

#define LOG_SOURCE "cluster"

/** How far the thread that stops the node wants it to go. */
enum departure {
	DEPARTURE_NONE,
	DEPARTURE_LEAVE,
	DEPARTURE_EXIT,
};

struct cluster {
	brant_node *node;
	uint64_t address;
	char roles[MEMBER_ROLES_MAX + 1];
	char terms[MEMBERSHIP_TERMS_MAX + 1];
	uint64_t now_ns;

	struct membership
		*membership; /* The present incarnation's, once its modules have started. */
	uint64_t lease_ns; /* As the workers were last given it. */
	bool has_said_farewell;
	bool is_dismissed;
	_Atomic enum departure departure;
	_Atomic bool is_out; /* It has departed. */

	bool has_seeds;
	bool seeds_are_complete;
	unsigned seed_count;
	uint64_t seeds[MEMBERSHIP_SEEDS_MAX];

	struct recollection recollection;
	uint64_t save_due_ns; /* To try again, or 0 if that is stored. */

	struct member_view *view;
	bool view_is_old;
	_Atomic brant_member_status own_status;
	member_visitor *observer;
	void *observer_argument;

	uint64_t free_since_ns;
	bool has_explained;
	struct cluster_complaint complaints[PROBLEM_COUNT];
	uint64_t quiet_until_ns[PROBLEM_COUNT];
};

/* profile.c */

/** Work out the address, the roles and the terms from the config. */
int profile_read(struct cluster *cluster, brant_error *error);

/* view.c */

/** Publish the roster, log what has changed, and quarantine those who have gone. */
void view_update(struct cluster *cluster);
/** Where that incarnation listens, or 0 if it is no member. */
uint64_t view_address_of(const struct cluster *cluster, uint64_t incarnation);

/* complaints.c */

void complaints_note(void *argument, enum membership_problem problem, uint64_t address,
		     const char *detail);
/** Warn once if the node has long been in no cluster. */
void complaints_review(struct cluster *cluster);

#endif
