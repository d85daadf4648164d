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

struct paths {
	uint64_t look_ns;
	bool is_isolated;    /* At the last look some paths were dead, and none was sound. */
	uint64_t absence_ns; /* The last that isolation led to. */
	uint64_t return_ns;  /* Until then the node seeks no cluster. */
};

struct load {
	uint64_t incarnation; /* That it is stored under. */
	uint64_t sampled_ns;
	unsigned permille;
	struct {
		uint64_t busy_ns;
		uint64_t passes;
	} lcores[SYSTEM_LCORES_MAX];
};

struct cluster {
	brant_node *node;
	uint64_t address;
	char roles[MEMBER_ROLES_MAX + 1];
	char terms[MEMBERSHIP_TERMS_MAX + 1];
	uint64_t now_ns;

	struct membership
		*membership; /* The present incarnation's, once its modules have started. */
	uint64_t lease_ns;   /* As the workers were last given it. */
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

	struct paths paths;
	struct load load;
	struct envoy *envoy; /* NULL unless the strategy has a witness. */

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

/** Whether the membership behind the view still runs. */
bool view_is_live(const struct cluster *cluster);

/* paths.c */

/** Meet the neighbours, and pass on what remoting knows of members. @return When it is next due. */
uint64_t paths_tick(struct cluster *cluster);
/** Tell remoting of a view that has just been published, before anybody is quarantined. */
void paths_follow_view(struct cluster *cluster, const struct member_view *last);

/* load.c */

/** Measure this node's load. @return When it is next due. */
uint64_t load_tick(struct cluster *cluster);

/* envoy.c. All are harmless without an envoy. */

/** Give membership the witness's answer, if one has come. */
void envoy_collect(struct cluster *cluster);
/** Set out with membership's next question, if it has one. @return When to collect. */
uint64_t envoy_send(struct cluster *cluster);
/** Why the last call failed, or NULL. */
const char *envoy_failure(const struct envoy *envoy);
/** It waits for a call that is under way. */
void envoy_close(struct envoy *envoy);

/* complaints.c */

void complaints_note(void *argument, enum membership_problem problem, uint64_t address,
		     const char *detail);
/** Warn once if the node has long been in no cluster. */
void complaints_review(struct cluster *cluster);

#endif
