/*
 * Membership, for one incarnation of one node. It does no I/O: gossip and the time come in, and
 * effects go out. Thread: one.
 *
 * The members agree on each change to the roster by Paxos, so there is one history of it. A member
 * serves only under a lease from the leader, which has a quorum's backing for it, and the leader
 * removes nobody whose lease may still run. So the losing side of a partition has stopped before
 * the other takes over, as long as clocks run within 5% of each other.
 */
#ifndef MGMT_MEMBERSHIP_MEMBERSHIP_H
#define MGMT_MEMBERSHIP_MEMBERSHIP_H

#include "mgmt/membership/charter.h"
#include "mgmt/membership/gossip.h"
#include "mgmt/membership/quorum.h"

#define MEMBERSHIP_DEFAULT_BEAT_NS BRANT_MS(200)
#define MEMBERSHIP_DEFAULT_PAUSE_NS BRANT_MS(1300)
#define MEMBERSHIP_DEFAULT_THRESHOLD 8
#define MEMBERSHIP_SEEDS_MAX 64
#define MEMBERSHIP_TERMS_MAX 512

struct membership;

/** The voters of one roster, by address. */
struct electorate {
	unsigned count;
	bool has_others; /* The roster also had members who do not vote. */
	uint64_t oldest;
	uint64_t addresses[MEMBERS_MAX];
	uint64_t joined_epochs[MEMBERS_MAX];
};

/** What must outlive an incarnation, so that a restart founds no second cluster. Zero is nothing.
 */
struct recollection {
	struct rank rank;
	struct electorate committed;
	struct electorate proposed; /* What the accepted amendment would make of it. */
	struct pledge {
		uint64_t founder; /* The only one whose founding this node backs, or 0. */
		uint64_t attempt;
		struct rank rank; /* The founder's. */
		uint64_t former;  /* The founder's. */
	} pledge;
	uint64_t former; /* This node's address in those lists, if it has moved since; or 0. */
};

enum membership_problem {
	PROBLEM_MALFORMED,
	PROBLEM_STALE,       /* Replayed, or for another incarnation or another cluster. */
	PROBLEM_NAME_TAKEN,  /* The detail is the name. Both sides report it. */
	PROBLEM_OTHER_TERMS, /* The detail is the other's lines that differ. Both report it. */
	PROBLEM_RIVAL,       /* Another cluster lists this node as a seed. */
	PROBLEM_COUNT
};

/** None of them may call back in, but to read. */
struct membership_effects {
	/** Seal and send. It may be lost. */
	void (*send)(void *argument, uint64_t to, const void *data, size_t size);
	/** Store it durably before returning. */
	void (*remember)(void *argument, const struct recollection *recollection);
	/** The roster, a member's reachability or this node's standing has changed. */
	void (*changed)(void *argument);
	void (*complain)(void *argument, enum membership_problem problem, uint64_t address,
			 const char *detail);
};

/** Zero means the default. All is copied but the effects. */
struct membership_config {
	uint64_t address;
	uint64_t incarnation; /* Random, and not 0. */
	const char *name;
	const char *roles;
	const char *terms; /* Lines of "KEY = VALUE", on which all that know the key must agree. */
	const struct recollection *recollection;
	struct policy policy;
	uint64_t beat_ns;
	uint64_t pause_ns;
	double threshold;
	const struct membership_effects *effects;
	void *argument;
};

enum standing {
	STANDING_FREE,     /* It seeks a cluster, or others to found one with. */
	STANDING_ADMITTED, /* It is fetching the roster. */
	STANDING_MEMBER,
	/* These are final: the node stops serving, and may go on as a new incarnation. */
	STANDING_LEFT,
	STANDING_DOWNED,
	STANDING_CUT_OFF, /* Its lease ran out. */
};

/** @return NULL without memory. */
struct membership *membership_create(const struct membership_config *config, uint64_t now_ns);
/** NULL is harmless. */
void membership_destroy(struct membership *node);

/**
 * Until this is called it neither joins nor founds, and it founds only from a complete list. With
 * none, the node is its own seed.
 */
void membership_set_seeds(struct membership *node, const uint64_t *seeds, unsigned count,
			  bool is_complete);
/** Take gossip whose seal was sound. Call membership_tick() after this, and after those below. */
void membership_receive(struct membership *node, const void *data, size_t size, uint64_t now_ns);
/** Do what is due. @return When something next is, or TIME_NEVER. */
uint64_t membership_tick(struct membership *node, uint64_t now_ns);

/**
 * An operator's word: join through @p address or, if that is this node's, found a cluster now. A
 * member that is alone gives its own cluster up once the other has answered.
 */
void membership_join(struct membership *node, uint64_t address, uint64_t now_ns);
/** An operator's word. @return false if there is no such member. */
bool membership_down(struct membership *node, uint64_t address);
/** An operator's word: ask a member to leave. @return false if there is no such member. */
bool membership_dismiss(struct membership *node, uint64_t address);
/** Whether this node has been asked to. */
bool membership_is_dismissed(const struct membership *node);
/** Say whether the data path to a member is dead, which makes it unreachable. */
void membership_note_path(struct membership *node, uint64_t address, bool is_dead);

/* The witness, for STRATEGY_LEASE alone. Each question gets its answer before the next. */

/**
 * Call after membership_tick(). @return Whether to ask now: to replace the charter by @p wanted if
 * its stamp is @p expected or, with a wanted stamp of 0, only to read it.
 */
bool membership_ask_witness(struct membership *node, struct charter *wanted, uint64_t *expected);
/**
 * @p found is the charter after that call, or NULL if the call failed. Call membership_tick() next.
 * @return false if it is not this member's cluster's, which cuts the member off.
 */
bool membership_hear_witness(struct membership *node, const struct charter *found, uint64_t now_ns);

/* Leaving has three steps. */
/** Become `leaving`. */
void membership_leave(struct membership *node);
/** The node has handed its work over: become `exiting`, which is STANDING_LEFT. */
void membership_exit(struct membership *node);
/** The incarnation has ended for some other reason: take a final standing, if it has none. */
void membership_give_up(struct membership *node);
/** With a final standing, once the node has stopped serving: spare the others the wait for that. */
void membership_farewell(struct membership *node);

enum standing membership_standing(const struct membership *node);
/**
 * Until when this node may serve, or 0 if it is no member. One that is joining has a lease too,
 * since the others may see it up before it does.
 */
uint64_t membership_lease_ns(const struct membership *node);
/** Which cluster it is in or was in, or 0. */
uint64_t membership_cluster(const struct membership *node);
/** Borrowed until the next call that is given the time. */
const struct roster *membership_roster(const struct membership *node);

static inline bool member_is_reachable(const struct member *member)
{
	const struct rapport *rapport = &member->rapport;

	return !rapport->is_suspected && !rapport->has_dead_path && !rapport->is_said_accused;
}

#endif
