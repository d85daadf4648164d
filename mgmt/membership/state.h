/* What the parts of membership share. */
#ifndef MGMT_MEMBERSHIP_STATE_H
#define MGMT_MEMBERSHIP_STATE_H

#include "dataplane/random.h"
#include "mgmt/membership/membership.h"

#define HISTORY_EPOCHS 64
#define EARLY_EPOCHS 4
#define ROUNDS_KEPT 8
#define RECENT_BEATS 3
#define APPLICANTS_MAX 64
#define OUTCASTS_KEPT 256
#define CHARGE_BYTES (2 * ADDRESS_BYTES) /* In an acknowledgement: an accuser and an accused. */

/* The numbers are on the wire. */
enum wish {
	WISH_STAY,
	WISH_LEAVE,
	WISH_EXIT,
	WISH_GONE, /* It has said farewell. */
};

/** An address that a free node probes. */
struct contact {
	uint64_t address;
	uint64_t answered_ns; /* As a free node on the same terms, or 0. */
	struct rank rank;
	uint64_t former;
	uint64_t pledged; /* The attempt of this node's that it backs. */
};

struct forming {
	bool has_seeds;
	bool has_all_seeds;
	bool is_seedless; /* It was given none, and so is its own. */
	unsigned seed_count;
	uint64_t seeds[MEMBERSHIP_SEEDS_MAX];
	uint64_t hint;             /* A leader, or where an operator pointed. */
	uint64_t courting_ends_ns; /* Until then a member that is alone probes the hint. */
	uint64_t abandoned;        /* The cluster that it last gave up. */
	unsigned contact_count;
	struct contact *contacts; /* By address. */
	uint64_t nonces[2];       /* Of this round of probes, and the one before. */
	uint64_t due_ns;
	uint64_t quiet_until_ns; /* No founding before this. */
	uint64_t attempt;        /* To found, or 0. */
	uint64_t attempt_ends_ns;
	uint64_t backed_ns; /* Since when that has had its pledges, or 0. */
	uint64_t ripe;      /* The last attempt that lacked only the witness's consent. */
	bool is_ordered;    /* By an operator, so that it needs no pledges. */
	uint64_t opens_ns;  /* The cluster that it founded lets nobody in before this. */
};

struct catching_up {
	struct amendment *history; /* What led to each of the last epochs, as a ring. */
	uint64_t history_from;     /* The first epoch that it has. */
	struct roster lent;        /* A copy that stands still while others read it. */
	uint64_t lent_ns;
	struct roster borrowed; /* As much of another's as has come. */
	uint64_t due_ns;        /* No new request before this. */
	struct early_commit {
		uint64_t cluster;
		uint64_t epoch; /* That it leads to. */
		struct amendment amendment;
	} early[EARLY_EPOCHS];
};

/** This epoch's Paxos. Ballot 0 is the leader's, and needs no promises. */
struct consensus {
	uint64_t promised;
	bool has_accepted;
	uint64_t accepted_ballot;
	struct amendment accepted;
	uint64_t highest; /* Of the ballots seen. */

	enum {
		PROPOSER_IDLE,
		PROPOSER_PREPARING,
		PROPOSER_ACCEPTING,
	} stage;
	uint64_t polled_ns; /* When that stage began. */
	uint64_t ballot;
	uint64_t inherited; /* 1 more than the ballot that `proposal` was accepted under, or 0. */
	struct amendment proposal;
	uint64_t last_backed_ns; /* The latest that any who promised has backed a leader. */
	uint64_t due_ns;         /* To ask again, or to stand. */
};

struct leading {
	uint64_t rounds_ns[ROUNDS_KEPT]; /* Newest first. */
	uint64_t backed_round_ns;        /* The newest that a quorum has backed, or 0. */
	uint64_t began_ns;
	uint64_t others_leases_end_ns; /* Those that earlier leaders gave. */
	uint64_t removed_ns;
	uint64_t lingers_until_ns; /* As the last voter, for the others' farewells; or 0. */
	uint64_t strife_digest;
	uint64_t strife_began_ns;
	uint64_t strife_changed_ns;
	bool has_news;
	unsigned applicant_count;
	struct member applicants[APPLICANTS_MAX];
};

struct witness {
	bool has_answered;
	struct charter charter; /* As it last did. */
	uint64_t asked_ns;
	uint64_t asked_stamp;
	uint64_t asked_cluster; /* That this node was in, or 0. */
	uint64_t rest_ends_ns;  /* After a failure. */
	uint64_t renewed_ns;    /* When this node sent the last write that it knows was stored. */
	uint64_t claimed_epoch; /* The last in which it has asked to be the tiebreaker. */
	uint64_t sided_epoch;   /* The last for which it has stored a tiebreaker. */
};

struct membership {
	struct membership_config config;
	struct member profile;
	char terms[MEMBERSHIP_TERMS_MAX + 1];
	struct phi_config phi;
	uint64_t lease_length_ns;
	uint64_t random_state;
	uint64_t now_ns;

	enum standing standing;
	enum wish wish;
	bool is_dismissed;
	uint64_t cluster;
	struct roster roster;
	struct member *self; /* In the roster, or NULL. */
	const struct member *oldest;
	struct recollection recollection;
	uint64_t entered_ns; /* Its present standing. */
	uint64_t lease_ns;
	uint64_t beat_due_ns;
	uint64_t beat_heard_ns; /* From a leader that had a quorum. */
	bool leader_is_lame;    /* It is heard, but has long had no quorum. */
	uint64_t backed_ns;     /* When it last backed a round or began an epoch. */
	uint64_t downing_seen_ns;
	uint64_t planned_leader;          /* As of the last monitoring_plan(). */
	uint64_t outcasts[OUTCASTS_KEPT]; /* The last incarnations that it saw go, as a ring. */
	unsigned outcast_count;
	uint64_t polls; /* Counts this node's calls for votes. */

	struct forming forming;
	struct catching_up catching_up;
	struct consensus consensus;
	struct leading leading;
	struct witness witness;
};

static inline bool is_leader(const struct membership *node)
{
	return node->standing == STANDING_MEMBER && node->roster.leader == node->config.address;
}

static inline bool is_alone(const struct membership *node)
{
	return is_leader(node) && node->roster.count == 1;
}

static inline bool is_manual(const struct membership *node)
{
	return node->config.policy.strategy == STRATEGY_MANUAL;
}

static inline bool has_witness(const struct membership *node)
{
	return node->config.policy.strategy == STRATEGY_LEASE;
}

/** 0 is never. */
static inline bool is_recent(const struct membership *node, uint64_t time_ns)
{
	return time_ns && node->now_ns - time_ns < RECENT_BEATS * node->config.beat_ns;
}

/** A lease as its giver must reckon it, in case the holder's clock is slow. */
static inline uint64_t with_margin(const struct membership *node, uint64_t lease_end_ns)
{
	return lease_end_ns + node->lease_length_ns / 20;
}

static inline uint64_t random_below(struct membership *node, uint64_t limit)
{
	return random_next(&node->random_state) % limit;
}

/* membership.c */

/** Fill in the head of @p gossip, and send it. */
void membership_say(struct membership *node, uint64_t to, uint64_t incarnation,
		    struct gossip *gossip);
void membership_tell(struct membership *node, struct member *member, struct gossip *gossip);
void membership_complain(struct membership *node, enum membership_problem problem, uint64_t address,
			 const char *detail);
void membership_enter(struct membership *node, enum standing standing);
void membership_return_to_free(struct membership *node);
typedef bool voter_test(const struct member *member, uint64_t argument);
struct ballot_box membership_count(const struct membership *node, voter_test *agrees,
				   uint64_t argument);
/** Whether the voters for which @p agrees holds are a quorum. */
bool membership_is_quorum(const struct membership *node, voter_test *agrees, uint64_t argument);

/* epoch.c */

void electorate_of(const struct roster *roster, struct electorate *electorate);
void epoch_remember(struct membership *node);
/** Whether this node has lately seen @p incarnation go. */
bool epoch_is_outcast(const struct membership *node, uint64_t incarnation);
/** Move on by one epoch. @return false without memory. */
bool epoch_amend(struct membership *node, const struct amendment *amendment);
/** Move on to @p roster, and take it over. */
void epoch_replace(struct membership *node, struct roster *roster);

/* contacts.c */

/** Call when the seeds or the hint have changed. */
void contacts_list(struct membership *node);
/** @return NULL if there is none. */
struct contact *contacts_find(const struct forming *forming, uint64_t address);
/** Probe a node that has moved as well, until the next contacts_list(). Any number is safe. */
void contacts_learn(struct membership *node, uint64_t address);
/** The address of a random one that has moved, or 0. */
uint64_t contacts_pick_moved(struct membership *node);
/** Its place in @p list, or -1. */
int contact_seat(const struct contact *contact, const struct electorate *list);

/* forming.c */

void forming_receive(struct membership *node, const struct gossip *gossip);
void forming_take_invitation(struct membership *node, const struct gossip *gossip);
uint64_t forming_tick(struct membership *node);
void forming_found(struct membership *node, uint64_t epoch);
/** Found a cluster on an operator's word. */
void forming_obey(struct membership *node);
/** Whether only the witness's consent is lacking. */
bool forming_is_ripe(const struct membership *node);

bool forming_is_seed(const struct membership *node, uint64_t address);

/* terms.c */

void terms_write(const struct membership *node, struct entries_block *body);
/** Whether those in a probe or an answer agree with this node's. It complains if not. */
bool terms_agree(struct membership *node, const struct gossip *gossip);

/* merging.c */

/** As the leader, once a beat. */
void merging_beat(struct membership *node);
/** Whether that has anyone to call. */
bool merging_has_calls(const struct membership *node);
/** As any other member, once a beat. */
void merging_call_late_leader(struct membership *node);
void merging_take_invitation(struct membership *node, const struct gossip *probe);
void merging_take_answer(struct membership *node, const struct gossip *answer);

/* catching_up.c */

/** Ask the sender of @p gossip for what this node lacks, unless it has just asked. */
void catching_up_ask(struct membership *node, const struct gossip *gossip);
/** Compare epochs with a leader whose beat is late. */
void catching_up_prompt_leader(struct membership *node);
/** Send what follows the epoch that the sender of @p gossip is in. */
void catching_up_offer(struct membership *node, const struct gossip *gossip);
void catching_up_receive(struct membership *node, const struct gossip *gossip);

/* monitoring.c */

/** Choose whom to monitor, after the roster has changed. */
void monitoring_plan(struct membership *node);
/** After a time in which this node was not listening. */
void monitoring_forgive(struct membership *node);
void monitoring_receive(struct membership *node, struct member *from, const struct gossip *gossip);
/** Once a beat. */
void monitoring_beat(struct membership *node);
/** Spare the leader the wait for the next acknowledgement. */
void monitoring_tell_wish(struct membership *node);
/** Write whom this node accuses, and what it has heard, for the leader. */
void monitoring_write_charges(const struct membership *node, struct entries_block *charges);

/* consensus.c */

/** As the leader, with no proposal under way. */
void consensus_propose(struct membership *node, const struct amendment *amendment);
void consensus_receive(struct membership *node, struct member *from, const struct gossip *gossip);
uint64_t consensus_tick(struct membership *node);
/** The votes so far in this node's poll. */
struct ballot_box consensus_count(const struct membership *node);

/* leading.c */

/** This node has just become the leader. No earlier one's lease runs past @p leases_end_ns. */
void leading_begin(struct membership *node, uint64_t leases_end_ns);
/** Renew its own lease from the rounds that a quorum has backed. */
void leading_count_backing(struct membership *node);
void leading_beat(struct membership *node);
void leading_take_ack(struct membership *node, struct member *from, const struct gossip *ack);

/* actions.c */

void actions_take_join(struct membership *node, const struct gossip *join);
/** Propose whatever changes are due. */
void actions_take(struct membership *node);

/* downing.c */

/** Flag the members whom anyone accuses. @return A digest of the accusations, or 0 for none. */
uint64_t downing_survey(struct membership *node);
/** Mark in @p is_doomed, by their place in the roster, the fewest whose going ends the strife. */
void downing_choose(const struct membership *node, bool is_doomed[MEMBERS_MAX]);

/* witness.c */

/** As membership_hear_witness(), but it cuts nobody off. */
bool witness_hear(struct membership *node, const struct charter *found);
/** This epoch's, as far as this node knows, or 0. */
uint64_t witness_tiebreaker(const struct membership *node);
/** Whether a joining member, which the leader has heard, may become a voter. */
bool witness_has_listed(const struct membership *node, const struct member *member);
/** Whether the leader has claimed a tie that is over. The next may have to go the other way. */
bool witness_wants_new_epoch(const struct membership *node);

#endif
