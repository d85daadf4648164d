/* The set of routees, which knows nothing of how one is chosen. Thread: the router's worker. */
#ifndef ACTORS_ROUTERS_ROUTEES_H
#define ACTORS_ROUTERS_ROUTEES_H

#include "actors/mailboxes/gauge.h"

/** What the adaptive logic knows of a routee. */
struct share {
	uint64_t member; /* Its incarnation. */
	float load;      /* Smoothed. */
	bool has_load;
	uint32_t end; /* The sum of the weights, up to and with its own. */
};

struct routee {
	brant_ref ref; /* Nobody, if messages go by path. */
	struct gauge *gauge;
	uint64_t sent;         /* On the scale of the gauge's `finished`. */
	size_t unprobed_bytes; /* See flow.c. */
	uint64_t identity;     /* The hash of its path or ref, or of its posting in a pool. */
	unsigned number;       /* In its name, if the pool spawned it; otherwise 0. */
	LIST_ENTRY(routee) in_retiring;
	struct share share;
	uint32_t path_size;
	char path[]; /* Terminated. Empty if it is known only by ref. */
};

/** Zero is empty. */
struct routees {
	struct routee **all; /* The oldest first. */
	unsigned count;
	unsigned capacity;
};

/** A backlog that cannot be seen from here, and that of a routee that is not running. */
#define BACKLOG_UNKNOWN (UINT64_MAX - 1)
#define BACKLOG_STALLED UINT64_MAX

/** Either @p ref or @p path may be empty. @return NULL if the budget refuses. */
struct routee *routee_create(struct host *host, brant_ref ref, const char *path, size_t path_size);
void routee_free(struct host *host, struct routee *routee);

/** Address @p parcel to the routee. */
static inline void routee_address(const struct routee *routee, struct parcel *parcel)
{
	bool is_by_path = brant_is_nobody(routee->ref);

	parcel->to = routee->ref;
	parcel->path = is_by_path ? routee->path : NULL;
	parcel->path_size = is_by_path ? routee->path_size : 0;
}

/** Its ref, or whoever lives at its path on this node, or nobody. */
brant_ref routee_resolve(struct host *host, const struct routee *routee);

/** Start to measure its backlog, if it is on this node and the budget allows. */
void routee_measure(struct host *host, struct routee *routee);
/** How many messages a measured routee has yet to finish. Recovering from a failure is one more. */
uint64_t routee_load(const struct routee *routee);
/** The same for choosing a routee, or one of the values above. */
uint64_t routee_backlog(struct host *host, struct routee *routee);

/** Call before each send to it, since its gauge does not see what is in a lane. */
static inline void routee_count_send(struct routee *routee)
{
	/* Others may send to it too, and then it finishes more than it was sent from here. */
	if (routee->gauge)
		routee->sent = MAX(routee->sent, counter_read(&routee->gauge->finished)) + 1;
}

/** @return false if the budget refuses. */
bool routees_append(struct host *host, struct routees *routees, struct routee *routee);
/** Take a member out, without freeing it. */
void routees_remove(struct routees *routees, const struct routee *routee);
/** Find one by @p ref or, if that is nobody, by path. @return NULL if there is none. */
struct routee *routees_find(const struct routees *routees, brant_ref ref, const char *path,
			    size_t path_size);
/** Free the set and its members. */
void routees_close(struct host *host, struct routees *routees);

#endif
