/* Numbered datagrams whose every byte can be checked, and the patience to wait for them. */
#ifndef TESTS_DATAPLANE_LINK_TRAFFIC_H
#define TESTS_DATAPLANE_LINK_TRAFFIC_H

#include <pthread.h>

#include "dataplane/clock.h"
#include "dataplane/link/link.h"

#define PATIENCE_NS BRANT_SECONDS(30)
#define TRAFFIC_BURST 24

static inline uint64_t now_ns(void)
{
	return clock_now_ns(NULL);
}

static inline uint64_t counted(const struct link *link, unsigned queue, enum link_counter counter)
{
	return counter_read(&link->queues[queue]->counters[counter]);
}

struct net_address queue_address(const struct link *link, unsigned queue);

/** @return Whether the queue took datagram @p number. */
bool traffic_send(struct link_queue *queue, struct net_address to, unsigned number, size_t size);
bool traffic_is(const struct datagram *datagram, unsigned number, size_t size);

/** Datagrams from one queue to another. */
struct stream {
	struct link *from, *to;
	unsigned from_queue, to_queue;
	unsigned count;
	size_t (*size_of)(unsigned number);
	bool intact; /* The result: all arrived, in order, and named their sender. */
};

/** Drive both queues on the calling thread, within the receiver's capacity. @return `intact`. */
bool stream_run(struct stream *stream);

/** Sizes for a stream. */
size_t size_full(unsigned number);
size_t size_mixed(unsigned number);

/** A thread that does a link's upkeep, as the management thread would. */
struct keeper {
	struct link *link;
	pthread_t thread;
	_Atomic bool stopping;
};

void keeper_start(struct keeper *keeper, struct link *link);
/** Also closes the link. */
void keeper_stop(struct keeper *keeper);

#endif
