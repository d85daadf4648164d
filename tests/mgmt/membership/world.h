/* Nodes that run only membership, on a simulated network. Every step checks what must hold. */
#ifndef TESTS_MGMT_MEMBERSHIP_WORLD_H
#define TESTS_MGMT_MEMBERSHIP_WORLD_H

#include "dataplane/timer.h"
#include "mgmt/membership/membership.h"
#include "tests/support/suite.h"

struct peer {
	struct timer timer;
	struct world *world;
	struct membership *membership; /* NULL while it is not running. */
	uint64_t incarnation;
	unsigned starts;
	char name[16];
	const char *terms;
	struct recollection disk;
	uint64_t paused_until_ns;
	bool stays_out; /* With a final standing, it does not start again. */
	enum standing last_end;
	uint64_t sent_bytes;
	unsigned problems[PROBLEM_COUNT];
	char detail[64];
};

struct world {
	uint64_t seed;
	uint64_t random_state;
	uint64_t now_ns;
	struct timers timers;
	struct policy policy;
	unsigned seed_count; /* The first so many peers. */
	unsigned loss_percent;
	unsigned repeat_percent;
	uint64_t jitter_ns;
	bool skips_checks;
	/* An empty disk at a voter's address may found a cluster beside the one that others
	 * remember. */
	bool allows_second_history;
	bool may_split; /* One has, so two clusters are no failure. */
	/** Sees each datagram that is sent. */
	void (*tap)(struct world *world, unsigned from, unsigned to, const void *data, size_t size);
	unsigned count;
	bool *is_cut; /* For each direction of each pair. */
	struct peer *peers;
};

struct world *world_create(uint64_t seed, unsigned count, struct policy policy);
void world_destroy(struct world *world);
uint64_t world_roll(struct world *world, uint64_t limit);
uint64_t world_address(unsigned index);

void world_start(struct world *world, unsigned index);
void world_crash(struct world *world, unsigned index);
/** Crash both, so that each starts with what the other stored. */
void world_swap_disks(struct world *world, unsigned a, unsigned b);
/** Start all in turn, so that the first is the oldest, and let them agree. */
void world_form(struct world *world);
/** Call after acting on a node's membership. */
void world_poke(struct world *world, unsigned index);
void world_inject(struct world *world, unsigned to, const void *data, size_t size);

void world_cut(struct world *world, unsigned from, unsigned to);
/** Cut between the sides of a text such as "AB|CD". */
void world_split(struct world *world, const char *sides);
void world_heal(struct world *world);

void world_run(struct world *world, uint64_t duration_ns);
/** Whether all that run are up and reachable in one roster, with nobody else. */
bool world_has_converged(const struct world *world);
/** Run until then. @return How long it took, or TIME_NEVER past @p limit_ns. */
uint64_t world_converge(struct world *world, uint64_t limit_ns);
/** The letters of the nodes that hold a lease. It lasts until the next call. */
const char *world_serving(const struct world *world);
/** What @p observer knows of the member at the address of @p index, or NULL. */
const struct member *world_view(const struct world *world, unsigned observer, unsigned index);
/** Print what each node remembers. */
void world_describe(const struct world *world);

#endif
