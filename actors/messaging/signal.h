/* Signals: what workers tell each other, in the same lanes as messages but outside the ledger. */
#ifndef ACTORS_MESSAGING_SIGNAL_H
#define ACTORS_MESSAGING_SIGNAL_H

#include "actors/host.h"

enum signal {
	/* These cross the wire, so their numbers and payloads never change. */
	SIGNAL_ASK_FAILED = 1, /* struct brant_ask_failed; with no reason, a receipt */
	SIGNAL_CONGESTED = 2,  /* One or two struct map_key */
	SIGNAL_CLEARED = 3,    /* The same */
	SIGNAL_WATCH = 4,      /* Nothing: the sender is the watcher */
	SIGNAL_UNWATCH = 5,    /* The same */
	SIGNAL_TERMINATED = 6, /* A brant_reason in 4 bytes: the sender has stopped */
	SIGNAL_DISMISS = 7,    /* struct dismissal: the sender asks the receiver to stop */
	SIGNAL_RELEASED = 8,   /* Nothing: the sender, which the receiver spawned, has stopped */

	/* Only from this node. */
	SIGNAL_FIRST_LOCAL = 0x100,
	SIGNAL_BIRTH = SIGNAL_FIRST_LOCAL, /* struct birth */
	SIGNAL_STOP,
	SIGNAL_CHILD_GONE,   /* To the child's stub. */
	SIGNAL_FAILED,       /* struct report */
	SIGNAL_ORDER,        /* struct order */
	SIGNAL_NODE_LOST,    /* struct lost_node */
	SIGNAL_SELECT,       /* Private to selection.c */
	SIGNAL_EVENT,        /* A pointer to a struct shared_letter */
	SIGNAL_GAUGE_ATTACH, /* A pointer to a struct gauge */
	SIGNAL_GAUGE_DETACH, /* The same */
	SIGNAL_LEAVE,        /* struct brant_leave */
	SIGNAL_CALL,         /* Private to signal.c */

	SIGNAL_TIMER, /* Private to schedule.c */
	SIGNAL_ROOM,  /* struct brant_room */
	SIGNAL_QUERY, /* A query's name */
	SIGNAL_IO,    /* Private to io.c */
};

/** These wait their turn among an actor's mail, in a full mailbox too, and become messages. */
static inline bool signal_is_mail(uint32_t signal)
{
	return signal == SIGNAL_TERMINATED || signal == SIGNAL_TIMER || signal == SIGNAL_ROOM ||
	       signal == SIGNAL_QUERY || signal == SIGNAL_IO;
}

/** @return false if the budget refuses. A signal to nowhere goes to dead_letter(). */
bool signal_send_from(struct host *host, brant_ref from, brant_ref to, enum signal signal,
		      const void *data, size_t size, enum need need);

static inline bool signal_send(struct host *host, brant_ref to, enum signal signal,
			       const void *data, size_t size, enum need need)
{
	return signal_send_from(host, host_nobody(host), to, signal, data, size, need);
}

static inline bool signal_send_pointer(struct host *host, brant_ref to, enum signal signal,
				       void *pointer, enum need need)
{
	return signal_send(host, to, signal, &pointer, sizeof(pointer), need);
}

/** Runs on a worker between handlers, or with @p is_discarded as the system is destroyed. */
typedef void signal_call_fn(struct host *host, void *argument, bool is_discarded);
/** Have the worker numbered @p index, which must exist, run @p call once. Cannot fail. */
void signal_call(struct host *host, unsigned index, signal_call_fn *call, void *argument);

/** The same, for one of many, after which the caller calls host_publish_outside(). */
void signal_queue_call(struct host *host, unsigned index, signal_call_fn *call, void *argument);

/** Act on a signal for this host that is not mail, whether or not its cell still lives. */
void signal_receive(struct host *host, const struct parcel *parcel);
/** Free what a signal owns, when it will never be received. */
void signal_discard(struct host *host, const struct parcel *parcel);

#endif
