/* The journals of simulated machines: stores in memory, reached by a way that delays and fails. */
#ifndef MGMT_SIM_JOURNAL_H
#define MGMT_SIM_JOURNAL_H

#include <sys/queue.h>

#include <brant/sim.h>

#include "actors/testkit/faulty.h"

/** A store that lasts as long as the simulation. */
struct lasting_store {
	SLIST_ENTRY(lasting_store) in_sim;
	const brant_sim_node *owner; /* NULL for a database. */
	void *memory;
	char name[];
};

SLIST_HEAD(lasting_stores, lasting_store);

/** One machine's way to its store. Zero is a sound one. */
struct journal_way {
	brant_sim_journal faults;
	uint64_t random_state;
	brant_journal_backend backend; /* What the node sees. */
	struct faulty_store faulty;    /* What is behind that. */
	bool is_lasting;
};

/** The three calls of a simulated node's platform. */
struct journal_config sim_journal_config(void);
void lasting_stores_free(struct lasting_stores *stores);

#endif
