/* How busy an actor is, for another on any worker of the node to read. */
#ifndef ACTORS_MAILBOXES_GAUGE_H
#define ACTORS_MAILBOXES_GAUGE_H

#include "actors/mailboxes/mailbox.h"

struct gauge {
	/* Written by the measured actor's worker. */
	struct counter finished; /* Messages that were handled, stashed or dead on arrival. */
	struct counter waiting;  /* In its mailbox or its handler now. Lanes are not counted. */
	_Atomic bool is_suspended;
	bool is_attached;
	LIST_ENTRY(gauge) in_mailbox;

	brant_ref actor;
	_Atomic unsigned holders;
};

/**
 * Start to measure a local actor, which keeps a mailbox for as long. The gauge counts whatever
 * this host sends afterwards. @return NULL if the budget refuses or the actor is on another node.
 */
struct gauge *gauge_open(struct host *host, brant_ref actor);
/** Thread: the host that opened it. NULL is harmless. */
void gauge_close(struct host *host, struct gauge *gauge);

/** The measured side of those two. @p slot is SLOT_NONE if the actor is gone. */
void gauge_attach(struct host *host, uint32_t slot, struct gauge *gauge);
void gauge_detach(struct host *host, struct gauge *gauge);
/** Give up one hold. Thread: any host. */
void gauge_release(struct host *host, struct gauge *gauge);

/** Show the state of a mailbox, from which @p finished more messages have gone. */
static inline void gauges_update(const struct host *host, struct mailbox *mailbox,
				 unsigned finished)
{
	struct gauge *gauge;

	LIST_FOREACH(gauge, &mailbox->gauges, in_mailbox) {
		counter_add(&gauge->finished, finished);
		atomic_store_explicit(&gauge->waiting.value, mailbox->count, memory_order_relaxed);
		atomic_store_explicit(&gauge->is_suspended,
				      cell_phase(&host->cells, mailbox->slot) != PHASE_RUNNING,
				      memory_order_relaxed);
	}
}

/** Let go of the gauges of a mailbox that is going. */
void gauges_release(struct host *host, struct mailbox *mailbox);

#endif
