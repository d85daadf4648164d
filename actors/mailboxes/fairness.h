/* Keeps a flooded actor from holding up the others whose messages share its lane. */
#ifndef ACTORS_MAILBOXES_FAIRNESS_H
#define ACTORS_MAILBOXES_FAIRNESS_H

#include <stdint.h>

struct host;
struct route;
struct lane_page;

/** The consumer's view of a lane that does not run empty. */
struct backlog {
	uint64_t since_ns; /* The start of this period, or 0 if the lane ran empty. */
	uint64_t taken;    /* Entries in this period. */
	/* Where the search for someone who waits has got to. */
	struct lane_page *page;
	const char *cursor;
	uint64_t page_number;
};

/**
 * Call after a batch of @p taken entries has left more in the lane. If others wait long behind a
 * flooded actor, that actor gets a mailbox, and its messages move out of their way.
 */
void fairness_note_backlog(struct host *host, struct route *route, unsigned taken);

#endif
