/*
 * One worker's hottest actors. No delivery is counted for its actor as a rule, so this lookup
 * samples them until it is hurried. Then it looks at what waits, and names the actors.
 */
#ifndef ACTORS_DIAGNOSIS_HOTSPOTS_H
#define ACTORS_DIAGNOSIS_HOTSPOTS_H

#include "actors/diagnosis/frequent.h"
#include "actors/diagnosis/portrait.h"

#define HOT_ACTORS_MAX 50
#define HOT_SENDERS 3
#define HOT_MEASURES 3 /* Time, messages and backlog. */

struct hot_actor {
	uint64_t word;
	struct outline outline;
	double time_share;    /* Of its worker's time. */
	double message_share; /* Of its worker's messages. */
	uint64_t backlog;
	uint32_t message_type; /* The commonest, or 0. */
	size_t sender_count;
	struct hot_sender {
		brant_ref ref; /* Another worker's asks are one sender, whose `cell` is CELL_IS_ASK.
				*/
		uint64_t word; /* To name it by: its own, or one of those asks'. */
		double share;
	} senders[HOT_SENDERS];
};

/** Zero it, and set `limit`. */
struct hotspots {
	struct lookup lookup;
	size_t limit; /* For each measure. */

	/* Written by the watcher, until it hurries the lookup. */
	uint64_t looks;
	uint64_t busy_looks;
	struct frequent running;

	/* The results. */
	uint64_t in_lanes;
	uint64_t in_mailboxes;
	size_t count;
	struct hot_actor actors[HOT_MEASURES * HOT_ACTORS_MAX];

	enum {
		HOT_LISTENING,
		HOT_COUNTING,
		HOT_NAMING
	} stage;
	bool has_skipped; /* Some passes were not overheard. */
	uint64_t heard;
	uint64_t heard_and_paid;
	uint64_t paid_until_ns;
	uint32_t next_slot;
	size_t named;
	struct frequent handled;
	struct frequent waiting;
	struct frequent seen; /* The samples of either kind, of which the next two are parts. */
	struct frequent senders;
	struct frequent types;
};

void hotspots_post(struct hotspots *spots, struct host *host);
/** Note which actor the worker is running now. Thread: the watcher. */
void hotspots_look(struct hotspots *spots);
/** Take the lookup back, and free its paths. */
void hotspots_end(struct hotspots *spots);

#endif
