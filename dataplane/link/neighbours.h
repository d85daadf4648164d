/* A port's ARP cache: bounded, shared by its lcores, and off their fast path. It does no I/O. */
#ifndef DATAPLANE_LINK_NEIGHBOURS_H
#define DATAPLANE_LINK_NEIGHBOURS_H

#include "dataplane/link/frame.h"
#include "dataplane/link/latch.h"

#define NEIGHBOUR_SETS 256
#define NEIGHBOUR_WAYS 4
#define NEIGHBOUR_ASK_EVERY_NS BRANT_MS(100)
/* Soon enough that an association outlives a change of address that nobody announced. */
#define NEIGHBOUR_REFRESH_NS BRANT_SECONDS(1)
#define NEIGHBOUR_EXPIRY_NS BRANT_SECONDS(10)

struct neighbour {
	uint32_t ip;    /* 0 if the entry is free. */
	bool was_asked; /* Since it last answered. */
	struct mac mac;
	uint64_t ask_due_ns;
	uint64_t expiry_ns; /* `mac` holds until then. 0 if it never answered. */
};

/** All zeros is an empty cache. Thread: any. */
struct neighbours {
	/* Changes when an answer given earlier may have become wrong. */
	_Atomic unsigned version;
	struct latch latch;
	/* Each set runs from the most recently used entry to the least. */
	struct neighbour sets[NEIGHBOUR_SETS][NEIGHBOUR_WAYS];
};

/** The request that the caller should send. */
enum neighbour_question {
	NEIGHBOUR_ASK_NOBODY,
	NEIGHBOUR_ASK_DIRECTLY,
	NEIGHBOUR_ASK_EVERYONE,
};

struct neighbour_answer {
	bool is_known;
	struct mac mac;
	enum neighbour_question question;
};

/** Look up @p ip, which is not 0. To keep an answer fresh, look it up again now and then. */
struct neighbour_answer neighbours_find(struct neighbours *neighbours, uint32_t ip,
					uint64_t now_ns);
void neighbours_learn(struct neighbours *neighbours, uint32_t ip, const struct mac *mac,
		      uint64_t now_ns);
void neighbours_forget_all(struct neighbours *neighbours);

#endif
