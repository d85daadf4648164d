/*
 * A cluster of whole simulated nodes. An actor ticks on each, and the test fails at once if it runs
 * on a member that another has seen removed, or while two clusters serve. There is one at a time.
 */
#ifndef TESTS_MGMT_SIM_FLEET_H
#define TESTS_MGMT_SIM_FLEET_H

#include "mgmt/sim/state.h"
#include "tests/support/suite.h"

#define FLEET_MAX 500

enum {
	A,
	B,
	C,
	D,
	E
};

/** Settings are words such as "membership.strategy=manual". They hold for every later start. */
struct fleet {
	brant_sim *sim;
	uint64_t seed;
	unsigned seed_count; /* The first so many nodes. */
	char settings[256];
	const brant_module *module; /* For every later start, beside the ticking actor. */
	bool has_no_actors;         /* And so nothing is judged. */
	bool prints_log;            /* At its end, or at a failure. */
	bool may_split;             /* Two clusters are expected. */
	/** Called within a node's turn, when its view has changed. */
	void (*on_change)(unsigned node);
	unsigned count;
	struct vessel {
		brant_sim_node *machine;
		unsigned starts;    /* Of its actor. */
		uint64_t served_ns; /* When that last ran as a member that is up or leaving. */
	} nodes[FLEET_MAX];
};

extern struct fleet fleet;

void fleet_begin(uint64_t seed, unsigned seed_count, const char *settings);
/** Crash what runs, which takes no time, and check the ledgers. */
void fleet_end(void);
struct net_address fleet_address(unsigned node);
/** Start the next node, or one that is down, with @p settings on top of the fleet's. */
void fleet_start(unsigned node, const char *settings);
/** Start nodes until there are @p count, each once the last is up, so that A is the oldest. */
void fleet_form(unsigned count);
void fleet_crash(unsigned node);
/** Wipe the member list of a node that is down, as if it had no data_dir. */
void fleet_forget(unsigned node);
/** @return How long it took. */
uint64_t fleet_stop(unsigned node);
/** Cut between the sides of a text such as "AB|CD". */
void fleet_split(const char *sides);
void fleet_heal(void);
void fleet_run(uint64_t duration_ns);
/** Fail the test when the present wait ends, since a failure cannot jump out of a handler. */
void fleet_condemn(const char *format, ...) __attribute__((format(printf, 1, 2)));

/** Whether all that run are up and reachable in one view, with nobody else. */
bool fleet_has_converged(void);
/** Run until then. @return How long it took, or TIME_NEVER past @p limit_ns. */
uint64_t fleet_converge(uint64_t limit_ns);
/** The letters of the nodes whose actors serve as members. It lasts until the next call. */
const char *fleet_serving(void);
/** What @p observer sees at the address of @p node, or NULL. */
const brant_member *fleet_view(unsigned observer, unsigned node);
/** Whether @p node has logged a line with @p text. */
bool fleet_logged(const char *node, const char *text);

static inline brant_node *fleet_node(unsigned node)
{
	return fleet.nodes[node].machine ? fleet.nodes[node].machine->node : NULL;
}

static inline struct cluster *fleet_cluster(unsigned node)
{
	return fleet_node(node)->cluster;
}

static inline uint64_t fleet_incarnation(unsigned node)
{
	return system_incarnation(fleet_node(node)->system);
}

#endif
