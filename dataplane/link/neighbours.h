/* A port's ARP cache: bounded, shared by its lcores, and off their fast path. It does no I/O. */
#ifndef DATAPLANE_LINK_NEIGHBOURS_H
#define DATAPLANE_LINK_NEIGHBOURS_H

#include "dataplane/link/frame.h"
#include "dataplane/link/latch.h"

#define NEIGHBOUR_SETS 256
#define NEIGHBOUR_WAYS 4
#define NEIGHBOUR_ASK_EVERY_NS BRANT_MS(100)

struct neighbour {
	uint32_t ip; /* 0 if the entry is free. */
	bool known;
	struct mac mac;
	uint64_t ask_due_ns;
};

/** All zeros is an empty cache. Thread: any. */
struct neighbours {
	/* Changes when an answer given earlier may have become wrong. */
	_Atomic unsigned version;
	struct latch latch;
	/* Each set runs from the most recently used entry to the least. */
	struct neighbour sets[NEIGHBOUR_SETS][NEIGHBOUR_WAYS];
};

enum neighbour_answer {
	NEIGHBOUR_KNOWN,
	NEIGHBOUR_ASK,  /* The caller should send a request. */
	NEIGHBOUR_WAIT, /* One was sent a moment ago. */
};

/** Look up @p ip, which is not 0, and write @p mac if it is known. */
enum neighbour_answer neighbours_find(struct neighbours *neighbours, uint32_t ip, uint64_t now_ns,
				      struct mac *mac);
void neighbours_learn(struct neighbours *neighbours, uint32_t ip, const struct mac *mac);
void neighbours_forget_all(struct neighbours *neighbours);

#endif
