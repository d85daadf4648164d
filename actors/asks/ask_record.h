/* The insides of an ask, for ask.c, asking.c and bequest.c. Thread: its worker. */
#ifndef ACTORS_ASKS_ASK_RECORD_H
#define ACTORS_ASKS_ASK_RECORD_H

#include "actors/asks/ask.h"
#include "actors/cluster/sharded.h"
#include "actors/diagnosis/faults.h"
#include "actors/spawning/request.h"

/* What ends an ask well. */
enum goal {
	GOAL_REPLY,
	GOAL_RECEIPT,
	GOAL_END, /* Of the target. */
	GOAL_SPAWN,
};

struct ask {
	struct timer deadline;
	struct host *host;
	uint32_t slot;
	uint32_t retries;      /* That are left. */
	struct affairs *asker; /* NULL for the attached thread itself. */
	union {
		LIST_ENTRY(ask) in_asker;
		struct map_entry in_far_nodes;
	};
	enum goal goal;
	brant_reason expiry;    /* What the deadline will mean. */
	uint64_t node;          /* The incarnation of the target's, if that is known. */
	struct sharded_aim aim; /* If the target is an entity. */
	uint64_t tag;
	uint64_t mark; /* Of the request, if a trace follows it. */
	uint64_t timeout_ns;
	struct saved_parcel *request; /* If it may be sent again. */
	struct heir *heir;            /* Where its outcome goes, if its asker has gone. */
	brant_ref origin;             /* The ask that it stands in for, if it is inherited. */
	struct addressee addressee;
};

/** Room for the payload of a failure. */
union ask_failure {
	struct brant_ask_failed failed;
	struct brant_receipt receipt;
	struct brant_spawned spawned;
};

/** The outcome of an ask that has failed. It borrows from @p body. */
struct parcel ask_failure(const struct host *host, enum goal goal, brant_reason reason,
			  union ask_failure *body);
/** Make an ask with no deadline yet. @return Why it cannot, or none. */
brant_reason ask_open(struct host *host, struct affairs *asker, enum need need,
		      struct ask **opened);
/** Send its request, for the first time or again. @return 0, or an errno if it is refused. */
int ask_post(struct ask *ask, struct parcel *request);
/** Make @p asker the one whose ask it is. */
void ask_reassign(struct ask *ask, struct affairs *asker);
/** End it with no outcome. */
void ask_end(struct host *host, uint32_t slot);

/* bequest.c */

/** Send the outcome of an ask that has an heir. */
void bequest_pass_on(struct host *host, const struct ask *ask, const struct parcel *outcome);
/** The ask is being freed. */
void bequest_release(struct host *host, const struct ask *ask);

#endif
