/* A tap copies the frames of one link queue into a buffer, for a capture. */
#ifndef DATAPLANE_LINK_TAP_H
#define DATAPLANE_LINK_TAP_H

#include <pthread.h>
#include <stdatomic.h>

#include "dataplane/link/tap_record.h"

struct datagram;
struct net_address;

/** Records, one after another. */
struct tap_buffer {
	uint8_t *bytes;
	size_t capacity_bytes;
	size_t used_bytes;
};

/** All zeros is a tap that is off. */
struct tap {
	_Atomic bool is_on;   /* Only says when to take the lock. */
	pthread_mutex_t lock; /* For the rest. The lcore holds it for one burst. */
	struct tap_buffer buffer;
	uint64_t dropped; /* Since the last record. */
	uint64_t time_ns;
	uint32_t own_ip; /* For the headers that datagrams are given. */
	uint16_t own_port;
};

/* Thread: the queue's lcore. */

static inline bool tap_is_on(const struct tap *tap)
{
	return UNLIKELY(atomic_load_explicit(&tap->is_on, memory_order_relaxed));
}

/** Call these two round a burst. */
void tap_begin(struct tap *tap);
void tap_end(struct tap *tap);
/** @return Where to copy a frame of @p size bytes, or NULL if it is dropped. */
uint8_t *tap_add(struct tap *tap, size_t size);
/** Add a payload for @p to, under made-up IP and UDP headers. */
void tap_add_sent(struct tap *tap, const struct net_address *to, const void *data, size_t size);
/** The same for a whole burst that has come in. It begins and ends that burst itself. */
void tap_received(struct tap *tap, const struct datagram *datagrams, unsigned count);

/* Thread: management. */

/** Start to fill @p buffer, which is borrowed. */
void tap_open(struct tap *tap, struct tap_buffer buffer, const struct net_address *own);
/** Give the tap an empty buffer for the one that it has filled, unless that would mean a wait. */
void tap_exchange(struct tap *tap, struct tap_buffer *buffer);
/** Add no more. @return How many frames were dropped after the last record. */
uint64_t tap_close(struct tap *tap, struct tap_buffer *last);

#endif
