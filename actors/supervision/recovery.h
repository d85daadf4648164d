/*
 * The child's side of a failure. It suspends itself and reports to its parent; the parent's order
 * resumes, restarts or stops it. Thread: the child's worker.
 */
#ifndef ACTORS_SUPERVISION_RECOVERY_H
#define ACTORS_SUPERVISION_RECOVERY_H

#include "actors/host.h"
#include "actors/memory/letter.h"

/** What the retry limit and the backoff remember. */
struct restart_record {
	uint64_t window_began_ns;
	uint64_t running_since_ns;
	uint32_t restarts; /* In this window. */
	uint32_t doublings;
};

/** SIGNAL_FAILED, from a child to its parent. */
struct report {
	brant_failure failure;
	const brant_supervision *supervision; /* The child's own, or NULL. */
	struct restart_record record;
	uint64_t kin;    /* The `cell` word of the child or its stub, on the parent's worker. */
	uint32_t serial; /* Of this failure among the child's. */
	bool has_started;
};

/** SIGNAL_ORDER, from a parent to a child. */
struct order {
	brant_failure cause;
	brant_directive directive;
	uint32_t serial; /* Of the failure that it answers, or 0 if the child has no say. */
	uint64_t delay_ns;
	struct restart_record record;
};

/** An order, and the run of siblings that it has yet to reach. */
struct decree {
	struct order order;
	uint32_t next;
	uint32_t last;
};

/** What an actor keeps once it, or one of its children, has failed. */
struct recovery {
	struct timer backoff;
	struct host *host;
	uint32_t slot;
	uint32_t serial;
	uint32_t restarts;
	bool must_report;
	bool must_restart;        /* Its state is spoilt, so it cannot resume. */
	uint8_t journal_failures; /* In a row. */
	brant_failure cause;
	uint64_t failed_ns; /* When it last failed itself. */
	struct restart_record record;

	/* As a parent. */
	struct restart_record family_record; /* For all-for-one. */
	struct letter *last_deferred;        /* Reports that came while it could not decide. */
	brant_ref escalated_child;           /* Resumed along with it. */
	uint32_t escalated_serial;
	struct decree decree;
	bool must_restart_children; /* Before its own restart ends. */
};

/** Cannot fail. */
struct recovery *recovery_ensure(struct host *host, uint32_t slot);
/** NULL is harmless. */
void recovery_free(struct host *host, struct recovery *recovery);

static inline bool recovery_has_failed(const struct host *host, uint32_t slot)
{
	return cell_phase(&host->cells, slot) == PHASE_SUSPENDED;
}

/** Suspend a running actor, and have it report. Any other only logs the failure. */
void actor_fail(struct host *host, uint32_t slot, const brant_failure *failure);
/** Call after a start hook has returned @p rc. @return Whether the actor has started. */
bool recovery_check_start(struct host *host, uint32_t slot, int rc);
/** Log and publish a failure that is yet to be reported, which then never is. */
void recovery_announce(struct host *host, uint32_t slot);
/** Act on SIGNAL_ORDER. */
void recovery_obey(struct host *host, uint32_t slot, const struct order *order);
/** The chore of an actor that is suspended or restarting. */
void recovery_continue(struct host *host, uint32_t slot);

#endif
