/*
 * Asks that outlive their asker. The ask stays where its reply will come, and sends that on to a
 * path. The actor there has inherited a stand-in with the same tag and the time that was left, so
 * it has exactly one outcome even if the first ask is lost with its node. Thread: an lcore.
 */
#ifndef ACTORS_ASKS_BEQUEST_H
#define ACTORS_ASKS_BEQUEST_H

#include "actors/host.h"

/** What an heir needs to know of an open ask. It crosses the wire. */
struct bequest {
	brant_ref origin; /* The ask that the reply goes to. */
	uint64_t tag;
	uint64_t left_ns;
	uint32_t goal;
	uint32_t expiry;
};

/** The outcome of a bequeathed ask, on its way to the heir. */
struct brant_bequeathed_outcome {
	brant_ref origin;
	brant_ref sender;
	uint64_t type;
	uint8_t data[];
};
BRANT_MESSAGE(brant_bequeathed_outcome, BRANT_FIRST_CONTROL_ID + 0x12,
	      BRANT_TAIL(brant_bequeathed_outcome, data));

/** The number of open asks of the actor in @p slot. */
static inline uint32_t asks_of(const struct host *host, uint32_t slot)
{
	const struct affairs *affairs = cell_affairs(&host->cells, slot);

	return affairs ? affairs->ask_count : 0;
}

/**
 * Take every ask from the actor in @p slot, and write a bequest for each. Those that have yet to
 * hear become the asks of the actor in @p keeper, and send what they hear to @p path.
 */
void asks_bequeath(struct host *host, uint32_t slot, uint32_t keeper, brant_bytes path,
		   struct bequest *bequests);
/** Give the actor in @p slot a stand-in for each. They may have come from another node. */
void asks_inherit(struct host *host, uint32_t slot, const struct bequest *bequests, uint32_t count);
/** Stands in for the heir's handler. The outcome itself is then its next message. */
void bequest_receive(struct host *host, const brant_msg *msg);

#endif
