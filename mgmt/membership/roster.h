/* The members of a cluster in one epoch, and the amendments that lead from each to the next. */
#ifndef MGMT_MEMBERSHIP_ROSTER_H
#define MGMT_MEMBERSHIP_ROSTER_H

#include "actors/system.h"
#include "mgmt/membership/phi.h"

#define MEMBERS_MAX 1024
#define MEMBER_ROLES_MAX 127 /* Bytes, with the commas. */
#define ENTRIES_MAX_BYTES 900
#define ADDRESS_BYTES 6 /* An address here is what address_key() makes: the IP above the port. */

/* The numbers are on the wire. */
enum member_status {
	MEMBER_JOINING = 1,
	MEMBER_UP,
	MEMBER_LEAVING,
	MEMBER_EXITING,
	MEMBER_DOWN,
	MEMBER_REMOVED,
};

#define ACCUSED_MAX 8

/** What this node alone knows of a member. */
struct rapport {
	uint64_t met_ns;
	uint64_t sent; /* The last sequence number used toward it. */
	uint64_t highest;
	uint64_t seen; /* A bit for each of the 64 numbers up to `highest`. */

	struct phi phi; /* While it is monitored. */
	bool is_monitored;
	bool is_suspected;    /* By that detector. */
	bool has_dead_path;   /* For data. */
	bool is_said_accused; /* By the leader. */
	bool is_condemned;    /* By an operator, or by its successor at the address. */
	bool is_outcast;      /* It is in the ring of those. */
	bool is_dismissed;    /* By an operator at this node. */
	uint64_t
		complained_ns; /* When it was last known to be alive, and not to hear the leader. */
	uint64_t voted;        /* The attempt of this node's that it has agreed to. */

	/* For the leader. */
	uint64_t round_ns; /* The last round that it backed. */
	uint64_t stamp;    /* Its clock in its last acknowledgement, which came at `stamped_ns`. */
	uint64_t stamped_ns;
	uint64_t greeted_ns; /* When the first came. */
	uint64_t leased_until_ns;
	uint8_t wish;
	uint8_t accused_count;
	uint64_t accused[ACCUSED_MAX];
};

struct member {
	uint64_t address;
	uint64_t incarnation;
	uint64_t joined_epoch;
	enum member_status status;
	char name[SYSTEM_NAME_MAX + 1];
	char roles[MEMBER_ROLES_MAX + 1];
	struct rapport rapport;
};

/** Zero is empty. */
struct roster {
	uint64_t epoch;
	uint64_t leader; /* Its address. */
	unsigned count;
	unsigned capacity;
	struct member *members; /* By address, of which each has its own. */
};

/** Whole members, and changes of status, as on the wire. */
struct entries_block {
	size_t size;
	uint8_t bytes[ENTRIES_MAX_BYTES];
};

struct amendment {
	uint64_t leader;
	struct entries_block entries;
};

/* These return false, and add nothing, if there is no room. */
bool entries_add_member(struct entries_block *entries, const struct member *member);
bool entries_add_status(struct entries_block *entries, uint64_t address, enum member_status status);
/** Read a block that is one whole member. @return false if it is anything else. */
bool entries_read_member(const struct entries_block *entries, struct member *member);
bool entries_are_sound(const struct entries_block *entries);

/** Apply sound entries. @return false, with nothing changed, without memory. */
bool roster_apply(struct roster *roster, const struct entries_block *entries, uint64_t now_ns);
/** Make @p to, which is empty, a copy. @return false without memory. */
bool roster_copy(struct roster *to, const struct roster *from);
void roster_free(struct roster *roster);

/** @return NULL if there is none. */
struct member *roster_find(const struct roster *roster, uint64_t address);
/** The voter that joined first, or NULL. */
const struct member *roster_oldest(const struct roster *roster);

#define ROSTER_FOREACH(member_, roster)                  \
	for (struct member *member_ = (roster)->members; \
	     (member_) && (member_) < (roster)->members + (roster)->count; (member_)++)

static inline bool member_votes(const struct member *member)
{
	return member->status == MEMBER_UP || member->status == MEMBER_LEAVING;
}

/** Whether it has been told to go, and only its removal is left. */
static inline bool member_is_going(const struct member *member)
{
	return member->status >= MEMBER_EXITING;
}

uint64_t address_load(const uint8_t *from);
void address_store(uint8_t *to, uint64_t address);

#endif
