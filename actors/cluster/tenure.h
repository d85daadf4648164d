/*
 * A system's tenure of one incarnation. When it ends, by a call or because its lease has run out,
 * each worker fences itself at its next pass: it runs no handler, and mail becomes dead letters.
 * The owner then has the actors stopped, and gives the system its next incarnation.
 *
 * Nothing waits for a thread that has no actors. It catches up in its next call or pass.
 * Thread: the one that manages the system, unless a call says otherwise.
 */
#ifndef ACTORS_CLUSTER_TENURE_H
#define ACTORS_CLUSTER_TENURE_H

#include <stdatomic.h>

#include "actors/system.h"

#define TENURE_FORMER_MAX 64

/** How far the workers have got since the tenure ended. Each implies those before it. */
enum retreat {
	RETREAT_NONE,
	RETREAT_FENCED,  /* No handler runs, and nothing goes to another node. */
	RETREAT_NO_USER, /* The actors under /user have stopped. */
	RETREAT_EMPTY,   /* All have. */
};

struct tenure {
	_Atomic uint64_t lease_ns; /* 0 once it has ended. */
	_Atomic uint64_t incarnation;
	_Atomic enum retreat goal;
	unsigned former_count;
	_Atomic uint64_t former[TENURE_FORMER_MAX];
};

/** Serve only until @p deadline_ns, or TIME_NEVER. @return false if the last lease had run out. */
bool tenure_set_lease(brant_system *system, uint64_t deadline_ns, uint64_t now_ns);
/** When the lease runs out: a time that has passed if the tenure is over. Thread: any. */
uint64_t tenure_lease_ns(const brant_system *system);
/** End the tenure if it has not ended, and have the workers go as far as @p goal. */
void tenure_retreat(brant_system *system, enum retreat goal);
/** Whether they have. It does not wait. */
bool tenure_has_reached(const brant_system *system, enum retreat goal);
/** Serve as @p incarnation, with no lease. Only after RETREAT_EMPTY has been reached. */
void tenure_begin(brant_system *system, uint64_t incarnation);
/** Whether @p incarnation is one of the system's last few. Thread: any. */
bool tenure_was(const brant_system *system, uint64_t incarnation);

/* The workers' side. Thread: the host's. */
struct host;

/** Fence the host, or move it to the new incarnation, as is due. Not inside a handler. */
void tenure_follow(struct host *host);
/** A fenced host's share of each pass: stop actors, and say how far it has got. */
unsigned tenure_wind_down(struct host *host);
/** Begin a public call with this, so that an attached thread acts as the present incarnation. */
void tenure_catch_up(struct host *host);

/** Keep the incarnation until tenure_release(). @return false, with no hold, if it is over. */
bool tenure_hold(struct host *host);
void tenure_release(struct host *host);
/** Keep it while a birth is on its way to @p target. Thread: the spawner's. */
void tenure_expect_birth(struct host *target);
void tenure_note_birth(struct host *host);

#endif
