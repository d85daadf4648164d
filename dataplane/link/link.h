/* A link carries UDP datagrams for a node's lcores, through one queue each. */
#ifndef DATAPLANE_LINK_LINK_H
#define DATAPLANE_LINK_LINK_H

#include <brant/base.h>

#include "dataplane/counter.h"
#include "dataplane/link/tap.h"
#include "dataplane/util.h"

#define LINK_QUEUES_MAX 64
#define LINK_DEFAULT_MTU_BYTES 1500
#define LINK_MTU_MIN_BYTES 576
#define LINK_MTU_MAX_BYTES 9000
#define LINK_IP_UDP_HEADER_BYTES 28 /* A datagram is at most the MTU less this. */

/** An IPv4 address and a UDP port, in host order. */
struct net_address {
	uint32_t ip;
	uint16_t port;
};

#define NET_ADDRESS_TEXT_BYTES sizeof("255.255.255.255:65535")

/** Read "IP:PORT". @return 0 or -EINVAL. */
int net_address_parse(const char *text, size_t size, struct net_address *address);
/** @return @p text. */
const char *net_address_format(struct net_address address, char text[NET_ADDRESS_TEXT_BYTES]);
/** The same without a port. */
const char *net_ip_format(uint32_t ip, char text[NET_ADDRESS_TEXT_BYTES]);

/** A received UDP payload. It has no particular alignment. */
struct datagram {
	const uint8_t *data;
	uint32_t size;
	struct net_address from;
};

#define LINK_COUNTERS(X)                                                              \
	X(RECEIVED, "received", "datagrams passed up")                                \
	X(SENT, "sent", "datagrams given to the port or the kernel")                  \
	X(SEND_FAILED, "send_failed", "the port or the kernel had no room or route")  \
	X(MALFORMED, "malformed", "frames with broken headers")                       \
	X(OVERSIZED, "oversized", "datagrams over the link's limit")                  \
	X(NOT_OURS, "not_ours", "frames for another address, port or protocol")       \
	X(HANDED_OVER, "handed_over", "datagrams steered to their lcore in software") \
	X(HANDOVER_FULL, "handover_full", "another lcore's queue had no room")        \
	X(PINGS_IGNORED, "pings_ignored", "echo requests over the rate limit")        \
	X(PATH_TOO_NARROW, "path_too_narrow", "a router said that a datagram was too big")

#define LINK_COUNTER_ENUM(id, name, help) LINK_##id,
enum link_counter {
	LINK_COUNTERS(LINK_COUNTER_ENUM) LINK_COUNTER_COUNT
};

/** One lcore's end of a link. Thread: that lcore, but anyone may read the counters. */
struct link_queue {
	/**
	 * Fetch up to @p max datagrams, which stay valid until the next call. Call it every pass;
	 * it also does the link's own upkeep. Unless @p idle, a quiet link whose poll is a system
	 * call may skip some calls.
	 */
	unsigned (*receive)(struct link_queue *queue, struct datagram *datagrams, unsigned max,
			    uint64_t now_ns, bool idle);
	/**
	 * Queue a datagram of exactly @p size bytes, which the caller must write before its next
	 * call. Runs of one size to one address travel cheapest.
	 * @return Where to write it, or NULL if it cannot go now: the link is down or full, or
	 *         the next hop is not yet known.
	 */
	uint8_t *(*reserve)(struct link_queue *queue, struct net_address to, size_t size);
	/**
	 * Send what was reserved. What the kernel refuses is counted and lost. What a port has no
	 * room for goes with a later call, unless the link goes down first.
	 */
	void (*flush)(struct link_queue *queue);

	int wake_fd;         /* Readable when datagrams wait, or -1. */
	uint64_t nap_max_ns; /* The longest that the lcore may sleep, or 0. */
	struct counter counters[LINK_COUNTER_COUNT];
	struct tap tap;
};

struct link {
	const char *kind;           /* "udp" or "dpdk". */
	struct net_address address; /* Of queue 0; queue N has the Nth port above it. */
	size_t datagram_max_bytes;
	unsigned receive_capacity; /* Full datagrams that can wait for one queue without loss. */
	unsigned queue_count;
	struct link_queue **queues;
	/** Thread: any. */
	bool (*is_up)(const struct link *link);
	/** Slow upkeep, such as reconnecting. Thread: management, every 50 ms or so. */
	void (*maintain)(struct link *link, uint64_t now_ns);
	/** Thread: management, once the lcores have stopped. */
	void (*close)(struct link *link);
};

/**
 * Check the settings that every link shares, and fill in the fields that follow from them.
 * An @p mtu_bytes of 0 means the default. @return 0 or -EINVAL.
 */
int link_describe(struct link *link, struct net_address address, unsigned queue_count,
		  unsigned mtu_bytes, brant_error *error);

static inline void link_count(struct link_queue *queue, enum link_counter counter, uint64_t amount)
{
	counter_add(&queue->counters[counter], amount);
}

/** Whether a datagram of @p size bytes may be reserved. A refusal is counted. */
static inline bool link_accepts_size(struct link_queue *queue, size_t size, size_t max_bytes)
{
	if (LIKELY(size > 0 && size <= max_bytes))
		return true;
	link_count(queue, size ? LINK_OVERSIZED : LINK_MALFORMED, 1);
	return false;
}

#endif
