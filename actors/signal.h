/* Signals: what workers tell each other, in the same lanes as messages but outside the ledger. */
#ifndef ACTORS_SIGNAL_H
#define ACTORS_SIGNAL_H

#include "actors/host.h"

enum signal {
	/* These cross the wire, so their numbers and payloads never change. */
	SIGNAL_ASK_FAILED = 1, /* struct brant_ask_failed */
	SIGNAL_CONGESTED = 2,  /* One or two struct map_key */
	SIGNAL_CLEARED = 3,    /* The same */

	/* Only from this node. */
	SIGNAL_FIRST_LOCAL = 0x100,
	SIGNAL_BIRTH = SIGNAL_FIRST_LOCAL, /* struct birth */
	SIGNAL_STOP,
	SIGNAL_CHILD_GONE, /* To the child's stub. */
};

/** @return false if the budget refuses. A signal to nowhere vanishes. */
bool signal_send(struct host *host, brant_ref to, enum signal signal, const void *data, size_t size,
		 enum need need);
/** Act on a signal for this host, whether or not its cell still lives. */
void signal_receive(struct host *host, const struct parcel *parcel);
/** Free what a signal owns, when it will never be received. */
void signal_discard(struct host *host, const struct parcel *parcel);

#endif
