/* A link whose datagrams are flights in memory. */
#ifndef MGMT_SIM_LINK_H
#define MGMT_SIM_LINK_H

#include "mgmt/sim/network.h"

#define INBOX_FLIGHTS_MAX 1024

/** What waits at one UDP port. */
struct inbox {
	struct flight_list flights;
	unsigned count;
};

/** Ownership: takes @p flight, and drops it if the inbox is full. */
void inbox_put(struct inbox *inbox, struct flight *flight);
/** @return The oldest flight, which is the caller's, or NULL. */
struct flight *inbox_take(struct inbox *inbox);

struct memory_link_config {
	struct net_address address;
	unsigned queue_count;
	unsigned mtu_bytes;
	/** Takes each flight that an lcore sends. */
	void (*send)(void *argument, struct flight *flight);
	void *argument;
};

/** @return 0, -EINVAL or -ENOMEM. */
int memory_link_open(const struct memory_link_config *config, struct link **opened,
		     brant_error *error);
/** Hand a flight to the queue of its port. Ownership: takes it. */
void memory_link_deliver(struct link *base, struct flight *flight);

#endif
