/* The fast path of a DPDK link. */
#include "dataplane/link/port_queue.h"

#include <stdlib.h>

#define NAP_MAX_NS BRANT_MS(1)

static struct port_queue *queue_of(struct link_queue *base)
{
	return CONTAINER_OF(base, struct port_queue, base);
}

/* Exact under a latch, and a hint elsewhere. */
static unsigned port_epoch(const struct port *port)
{
	return atomic_load_explicit(&port->epoch, memory_order_relaxed);
}

static bool is_datagram(const struct rte_mbuf *packet)
{
	return packet->packet_type == RTE_PTYPE_L4_UDP;
}

static unsigned count_datagrams(struct rte_mbuf *const *packets, unsigned count)
{
	unsigned datagrams = 0;

	for (unsigned i = 0; i < count; i++)
		datagrams += is_datagram(packets[i]);
	return datagrams;
}

/* Give the device what it has room for, and keep the rest in order. */
static void port_flush(struct link_queue *base)
{
	struct port_queue *queue = queue_of(base);
	unsigned datagrams, sent = 0;

	if (!queue->staged_count)
		return;
	datagrams = count_datagrams(queue->staged, queue->staged_count);
	latch_take(&queue->pair->transmitting);
	if (LIKELY(port_epoch(queue->port) == queue->epoch))
		sent = rte_eth_tx_burst(queue->port->device.port_id, queue->pair->id, queue->staged,
					queue->staged_count);
	latch_release(&queue->pair->transmitting);
	queue->staged_count -= sent;
	if (UNLIKELY(queue->staged_count)) {
		memmove(queue->staged, queue->staged + sent,
			queue->staged_count * sizeof(struct rte_mbuf *));
		datagrams -= count_datagrams(queue->staged, queue->staged_count);
	}
	link_count(base, LINK_SENT, datagrams);
}

/* Stage a frame of @p size bytes. @return Where to write it, or NULL if there is no room. */
static inline uint8_t *stage_frame(struct port_queue *queue, size_t size, uint32_t packet_type)
{
	struct rte_mbuf *packet;

	if (UNLIKELY(queue->staged_count == PORT_BURST)) {
		port_flush(&queue->base);
		if (queue->staged_count == PORT_BURST)
			return NULL;
	}
	if (UNLIKELY(!queue->spare_count)) {
		if (rte_pktmbuf_alloc_bulk(queue->port->device.pool, queue->spare, PORT_BURST) < 0)
			return NULL;
		queue->spare_count = PORT_BURST;
	}
	packet = queue->spare[PORT_BURST - queue->spare_count--];
	packet->packet_type = packet_type;
	packet->pkt_len = size;
	packet->data_len = size;
	queue->staged[queue->staged_count++] = packet;
	return rte_pktmbuf_mtod(packet, uint8_t *);
}

static void send_arp(struct port_queue *queue, uint32_t target_ip, const struct mac *asker)
{
	uint8_t *frame = stage_frame(queue, ETH_ZLEN, RTE_PTYPE_L2_ETHER_ARP);

	if (!frame)
		return;
	frame_write_arp(&queue->port->station, target_ip, asker, frame);
	port_flush(&queue->base);
}

/* Fill @p prepared for @p ip if its next hop is known, and otherwise ask for that. */
static __attribute__((noinline)) bool resolve(struct port_queue *queue, uint32_t ip,
					      struct frame_headers *prepared)
{
	struct port *port = queue->port;
	enum neighbour_answer answer;
	struct mac mac;

	if (!epoch_is_up(queue->epoch))
		return false;
	if (!station_is_neighbour(&port->station, ip)) {
		link_count(&queue->base, LINK_SEND_FAILED, 1);
		return false;
	}
	answer = neighbours_find(&port->neighbours, ip, queue->now_ns, &mac);
	if (answer == NEIGHBOUR_ASK)
		send_arp(queue, ip, NULL);
	else if (answer == NEIGHBOUR_KNOWN)
		frame_prepare(&port->station, queue->index, ip, &mac, prepared);
	return answer == NEIGHBOUR_KNOWN;
}

static uint8_t *port_reserve(struct link_queue *base, struct net_address to, size_t size)
{
	struct port_queue *queue = queue_of(base);
	struct frame_headers *prepared = &queue->prepared[to.ip % PORT_PREPARED_HOSTS];
	size_t frame_size = sizeof(*prepared) + size;
	uint8_t *frame;

	if (!link_accepts_size(base, size, queue->port->station.datagram_max_bytes))
		return NULL;
	if (UNLIKELY(prepared->ip.to != htonl(to.ip) || !to.ip) && !resolve(queue, to.ip, prepared))
		return NULL;
	frame = stage_frame(queue, MAX(frame_size, ETH_ZLEN), RTE_PTYPE_L4_UDP);
	if (UNLIKELY(!frame))
		return NULL;
	/* Padding must not show what the buffer held before. */
	if (UNLIKELY(frame_size < ETH_ZLEN))
		memset(frame, 0, ETH_ZLEN);
	return frame_write_headers(prepared, to.port, size, frame);
}

/* Drop whatever a change of the link or of a neighbour has made stale. */
static __attribute__((noinline)) void catch_up(struct port_queue *queue)
{
	struct port *port = queue->port;
	unsigned epoch = port_epoch(port);

	queue->neighbours_version = port->neighbours.version;
	memset(queue->prepared, 0, sizeof(queue->prepared));
	if (epoch == queue->epoch)
		return;
	queue->epoch = epoch;
	link_count(&queue->base, LINK_SEND_FAILED,
		   count_datagrams(queue->staged, queue->staged_count));
	rte_pktmbuf_free_bulk(queue->staged, queue->staged_count);
	queue->staged_count = 0;
	/* Announce ourselves, so that a peer's first datagram need not wait for an answer. */
	if (epoch_is_up(epoch) && queue->index == 0)
		send_arp(queue, port->station.address.ip, NULL);
}

static __attribute__((noinline)) void handle_arp(struct port_queue *queue,
						 const struct arp_message *arp)
{
	struct port *port = queue->port;

	if (station_is_neighbour(&port->station, arp->sender_ip))
		neighbours_learn(&port->neighbours, arp->sender_ip, &arp->sender_mac);
	if (arp->is_request && arp->target_ip == port->station.address.ip)
		send_arp(queue, arp->sender_ip, &arp->sender_mac);
}

/* @return Whether @p packet holds a datagram. Anything else is dealt with here. */
static inline bool inspect(struct port_queue *queue, const struct rte_mbuf *packet,
			   union frame_content *content)
{
	enum frame_kind kind;

	if (UNLIKELY(packet->nb_segs > 1)) {
		link_count(&queue->base, LINK_OVERSIZED, 1);
		return false;
	}
	kind = frame_parse(&queue->port->station, rte_pktmbuf_mtod(packet, const uint8_t *),
			   packet->data_len, content);
	if (LIKELY(kind == FRAME_DATAGRAM))
		return true;
	if (kind == FRAME_ARP)
		handle_arp(queue, &content->arp);
	else
		link_count(&queue->base, content->drop_reason, 1);
	return false;
}

/* The caller holds the receiving latch. */
static unsigned read_device(struct port_queue *queue, struct rte_mbuf **packets, unsigned max)
{
	unsigned count;

	if (UNLIKELY(port_epoch(queue->port) != queue->epoch))
		return 0;
	count = rte_eth_rx_burst(queue->port->device.port_id, queue->pair->id, packets, max);
	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(packets[i], void *));
	return count;
}

/* Sort a burst into the lcores' rings. Our own go through one too, so that none overtakes. */
static void hand_over(struct port_queue *queue)
{
	struct rte_mbuf *packets[PORT_BURST];
	unsigned count = read_device(queue, packets, PORT_BURST);
	union frame_content content;

	for (unsigned i = 0; i < count; i++) {
		if (inspect(queue, packets[i], &content)) {
			struct port_queue *owner = queue_of(queue->port->queues[content.queue]);

			if (rte_ring_sp_enqueue(owner->handover, packets[i]) == 0)
				continue;
			link_count(&queue->base, LINK_HANDOVER_FULL, 1);
		}
		rte_pktmbuf_free(packets[i]);
	}
}

static unsigned take_handed_over(struct port_queue *queue, unsigned max)
{
	if (!queue->handover)
		return 0;
	return rte_ring_sc_dequeue_burst(queue->handover, (void **)queue->lent, max, NULL);
}

/* Any lcore that finds the device free reads it, so a busy or sleeping one holds up nobody. */
static unsigned fetch(struct port_queue *queue, unsigned max)
{
	unsigned count = take_handed_over(queue, max);

	if (count || !epoch_is_up(queue->epoch) || !latch_try(&queue->pair->receiving))
		return count;
	if (queue->handover)
		hand_over(queue);
	else
		count = read_device(queue, queue->lent, max);
	latch_release(&queue->pair->receiving);
	return count ? count : take_handed_over(queue, max);
}

static unsigned port_receive(struct link_queue *base, struct datagram *datagrams, unsigned max,
			     uint64_t now_ns, bool idle)
{
	struct port_queue *queue = queue_of(base);
	const struct port *port = queue->port;
	union frame_content content;
	unsigned count = 0;

	(void)idle;
	queue->now_ns = now_ns;
	if (UNLIKELY(port_epoch(port) != queue->epoch ||
		     port->neighbours.version != queue->neighbours_version))
		catch_up(queue);
	if (UNLIKELY(queue->staged_count))
		port_flush(base);
	if (queue->lent_count)
		rte_pktmbuf_free_bulk(queue->lent, queue->lent_count);
	queue->lent_count = fetch(queue, MIN(max, PORT_BURST));
	for (unsigned i = 0; i < queue->lent_count; i++)
		if (inspect(queue, queue->lent[i], &content))
			datagrams[count++] = content.datagram;
	link_count(base, LINK_RECEIVED, count);
	return count;
}

struct link_queue *port_queue_open(struct port *port, unsigned index)
{
	struct port_queue *queue = aligned_alloc(alignof(struct port_queue), sizeof(*queue));
	char name[RTE_RING_NAMESIZE];

	if (!queue)
		return NULL;
	*queue = (struct port_queue){
		.base.receive = port_receive,
		.base.reserve = port_reserve,
		.base.flush = port_flush,
		.base.wake_fd = -1,
		.base.nap_max_ns = NAP_MAX_NS,
		.port = port,
		.pair = &port->pair,
		.index = index,
	};
	if (port->base.queue_count == 1)
		return &queue->base;
	snprintf(name, sizeof(name), "brant-%u-%u", port->device.port_id, index);
	queue->handover = rte_ring_create(name, PORT_HANDOVER_SLOTS, SOCKET_ID_ANY,
					  RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ);
	if (queue->handover)
		return &queue->base;
	free(queue);
	return NULL;
}

void port_queue_close(struct link_queue *base)
{
	struct port_queue *queue = queue_of(base);

	/* The packets that it holds go with the device's pool. */
	rte_ring_free(queue->handover);
	free(queue);
}
