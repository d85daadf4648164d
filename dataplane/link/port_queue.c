/* The fast path of a DPDK link. */
#include "dataplane/link/port_queue.h"

#include <stdlib.h>

#include "dataplane/link/port_upkeep.h"

static struct port_queue *queue_of(struct link_queue *base)
{
	return CONTAINER_OF(base, struct port_queue, base);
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

static void request_checksum(struct port_queue *queue, struct rte_mbuf *packet, size_t l2_size)
{
	packet->ol_flags = RTE_MBUF_F_TX_IPV4 | RTE_MBUF_F_TX_UDP_CKSUM;
	packet->l2_len = l2_size;
	packet->l3_len = sizeof(struct ipv4_header);
	if (rte_eth_tx_prepare(queue->port->device.port_id, queue->pair->id, &packet, 1) == 1)
		return;
	/* A datagram may go without one. */
	packet->ol_flags = 0;
	rte_pktmbuf_mtod_offset(packet, struct udp_header *, l2_size + packet->l3_len)->checksum =
		0;
}

static __attribute__((noinline)) void finish_frames(struct port_queue *queue)
{
	const struct port *port = queue->port;
	size_t tag_size = port->station.vlan ? FRAME_TAG_BYTES : 0;

	for (unsigned i = queue->finished_count; i < queue->staged_count; i++) {
		struct rte_mbuf *packet = queue->staged[i];

		if (tag_size) {
			frame_add_tag(&port->station, rte_pktmbuf_mtod(packet, uint8_t *));
			rte_pktmbuf_prepend(packet, tag_size);
		}
		if (port->device.writes_checksums && is_datagram(packet))
			request_checksum(queue, packet, ETHER_HDR_LEN + tag_size);
	}
}

static __attribute__((noinline)) void tap_packets(struct tap *tap, struct rte_mbuf *const *packets,
						  unsigned count)
{
	tap_begin(tap);
	for (unsigned i = 0; i < count; i++) {
		uint8_t *frame = tap_add(tap, packets[i]->pkt_len);

		for (const struct rte_mbuf *part = packets[i]; frame && part; part = part->next)
			frame = mempcpy(frame, rte_pktmbuf_mtod(part, void *), part->data_len);
	}
	tap_end(tap);
}

/* Give the device what it has room for, and keep the rest in order. */
static void port_flush(struct link_queue *base)
{
	struct port_queue *queue = queue_of(base);
	unsigned datagrams, sent = 0;

	if (!queue->staged_count)
		return;
	if (queue->finishes_frames)
		finish_frames(queue);
	if (tap_is_on(&base->tap))
		tap_packets(&base->tap, queue->staged + queue->finished_count,
			    queue->staged_count - queue->finished_count);
	datagrams = count_datagrams(queue->staged, queue->staged_count);
	if (queue->port->pairs_are_private)
		latch_take_alone(&queue->pair->transmitting);
	else
		latch_take(&queue->pair->transmitting);
	if (LIKELY(port_epoch(queue->port) == queue->epoch))
		sent = rte_eth_tx_burst(queue->port->device.port_id, queue->pair->id, queue->staged,
					queue->staged_count);
	latch_release(&queue->pair->transmitting);
	queue->staged_count -= sent;
	queue->finished_count = queue->staged_count;
	if (UNLIKELY(queue->staged_count)) {
		memmove(queue->staged, queue->staged + sent,
			queue->staged_count * sizeof(struct rte_mbuf *));
		datagrams -= count_datagrams(queue->staged, queue->staged_count);
	}
	link_count(base, LINK_SENT, datagrams);
	base->nap_max_ns = PORT_NAP_NS;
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

uint8_t *port_queue_stage(struct port_queue *queue, size_t size)
{
	return stage_frame(queue, size, RTE_PTYPE_L2_ETHER);
}

void port_queue_discard(struct port_queue *queue)
{
	link_count(&queue->base, LINK_SEND_FAILED,
		   count_datagrams(queue->staged, queue->staged_count));
	rte_pktmbuf_free_bulk(queue->staged, queue->staged_count);
	queue->staged_count = queue->finished_count = 0;
}

static uint8_t *port_reserve(struct link_queue *base, struct net_address to, size_t size)
{
	struct port_queue *queue = queue_of(base);
	struct frame_headers *prepared = &queue->prepared[to.ip % PORT_PREPARED_HOSTS];
	size_t frame_size = sizeof(*prepared) + size;
	uint8_t *frame;

	if (!link_accepts_size(base, size, queue->port->station.datagram_max_bytes))
		return NULL;
	if (UNLIKELY(prepared->ip.to != htonl(to.ip) || !to.ip) &&
	    !port_resolve(queue, to.ip, prepared))
		return NULL;
	frame = stage_frame(queue, MAX(frame_size, ETH_ZLEN), RTE_PTYPE_L4_UDP);
	if (UNLIKELY(!frame))
		return NULL;
	/* Padding must not show what the buffer held before. */
	if (UNLIKELY(frame_size < ETH_ZLEN))
		memset(frame, 0, ETH_ZLEN);
	return frame_write_headers(prepared, to.port, size, frame);
}

/* Some devices call a datagram that has no checksum bad. */
static inline bool failed_checksum(const struct rte_mbuf *packet, const struct datagram *datagram)
{
	return (packet->ol_flags & RTE_MBUF_F_RX_L4_CKSUM_MASK) == RTE_MBUF_F_RX_L4_CKSUM_BAD &&
	       frame_has_udp_checksum(datagram);
}

/* @return Whether @p packet holds a datagram. Anything else is dealt with here. */
static inline bool inspect(struct port_queue *queue, struct rte_mbuf *packet,
			   union frame_content *content)
{
	enum frame_kind kind;

	/* A device may use less of a buffer than there is, and split a jumbo frame. */
	if (UNLIKELY(rte_pktmbuf_linearize(packet) < 0)) {
		link_count(&queue->base, LINK_OVERSIZED, 1);
		return false;
	}
	kind = frame_parse(&queue->port->station, rte_pktmbuf_mtod(packet, const uint8_t *),
			   packet->data_len, content);
	if (UNLIKELY(kind != FRAME_DATAGRAM))
		port_handle_frame(queue, kind, content);
	else if (UNLIKELY(failed_checksum(packet, &content->datagram)))
		link_count(&queue->base, LINK_MALFORMED, 1);
	else
		return true;
	return false;
}

/* The caller holds the pair's receiving latch. */
static inline unsigned read_device(struct port_queue *queue, const struct queue_pair *pair,
				   struct rte_mbuf **packets, unsigned max)
{
	unsigned count;

	if (UNLIKELY(port_epoch(queue->port) != queue->epoch))
		return 0;
	count = rte_eth_rx_burst(queue->port->device.port_id, pair->id, packets, max);
	for (unsigned i = 0; i < count; i++)
		rte_prefetch0(rte_pktmbuf_mtod(packets[i], void *));
	if (count && tap_is_on(&queue->base.tap))
		tap_packets(&queue->base.tap, packets, count);
	return count;
}

/* Ownership: takes @p packet. */
static void hand_over(struct port_queue *queue, struct rte_mbuf *packet, unsigned index)
{
	struct port_queue *owner = queue_of(queue->port->queues[index]);
	/* With one hardware queue, its own latch is enough. */
	bool has_rivals = queue->port->device.queue_pairs > 1;
	bool has_room;

	if (has_rivals)
		latch_take(&owner->handing_over);
	has_room = rte_ring_sp_enqueue(owner->handover, packet) == 0;
	if (has_rivals)
		latch_release(&owner->handing_over);
	link_count(&queue->base, has_room ? LINK_HANDED_OVER : LINK_HANDOVER_FULL, 1);
	if (!has_room)
		rte_pktmbuf_free(packet);
}

/* Sort a burst into the lcores' rings. Our own go through one too, so that none overtakes. */
static void sort_burst(struct port_queue *queue, struct queue_pair *pair)
{
	struct rte_mbuf *packets[PORT_BURST];
	union frame_content content;
	unsigned count;

	if (!latch_try(&pair->receiving))
		return;
	count = read_device(queue, pair, packets, PORT_BURST);
	for (unsigned i = 0; i < count; i++) {
		if (inspect(queue, packets[i], &content))
			hand_over(queue, packets[i], content.queue);
		else
			rte_pktmbuf_free(packets[i]);
	}
	latch_release(&pair->receiving);
}

static unsigned take_handed_over(struct port_queue *queue, unsigned max)
{
	return rte_ring_sc_dequeue_burst(queue->handover, (void **)queue->lent, max, NULL);
}

/* Any lcore that finds a hardware queue free reads it, so a busy or sleeping one holds up nobody.
 */
static unsigned fetch_sorted(struct port_queue *queue, unsigned max)
{
	struct port *port = queue->port;
	unsigned count = take_handed_over(queue, max);

	if (count || !epoch_is_up(queue->epoch))
		return count;
	sort_burst(queue, queue->pair);
	if (++queue->visited_pair == port->device.queue_pairs)
		queue->visited_pair = 0;
	if (queue->visited_pair != queue->pair->id)
		sort_burst(queue, &port->pairs[queue->visited_pair]);
	return take_handed_over(queue, max);
}

/* Frames that strayed to other lcores get half of a burst at most, so neither source starves. */
static unsigned fetch_steered(struct port_queue *queue, unsigned max)
{
	unsigned count = queue->handover ? take_handed_over(queue, (max + 1) / 2) : 0;

	if (!epoch_is_up(queue->epoch))
		return count;
	if (queue->port->pairs_are_private)
		latch_take_alone(&queue->pair->receiving);
	else
		latch_take(&queue->pair->receiving);
	/* Vector drivers want room for a multiple of 8. */
	count += read_device(queue, queue->pair, queue->lent + count,
			     count ? RTE_ALIGN_FLOOR(max - count, 8) : max);
	latch_release(&queue->pair->receiving);
	return count;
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
	if (UNLIKELY(port_epoch(port) != queue->epoch || now_ns >= queue->review_due_ns ||
		     port->neighbours.version != queue->neighbours_version))
		port_catch_up(queue);
	if (UNLIKELY(queue->staged_count))
		port_flush(base);
	if (queue->lent_count)
		rte_pktmbuf_free_bulk(queue->lent, queue->lent_count);
	max = MIN(max, PORT_BURST);
	queue->lent_count = port->is_steered ? fetch_steered(queue, max) : fetch_sorted(queue, max);
	if (!queue->lent_count)
		return 0;
	for (unsigned i = 0; i < queue->lent_count; i++) {
		if (!inspect(queue, queue->lent[i], &content))
			continue;
		if (LIKELY(content.queue == queue->index)) {
			/* By fields, since one wide load would stall on the parser's stores. */
			datagrams[count].data = content.datagram.data;
			datagrams[count].size = content.datagram.size;
			datagrams[count].from.ip = content.datagram.from.ip;
			datagrams[count++].from.port = content.datagram.from.port;
		} else {
			hand_over(queue, queue->lent[i], content.queue);
			queue->lent[i] = NULL;
		}
	}
	link_count(base, LINK_RECEIVED, count);
	base->nap_max_ns = PORT_NAP_NS;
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
		.base.nap_max_ns = PORT_NAP_NS,
		.port = port,
		.pair = &port->pairs[index % port->device.queue_pairs],
		.finishes_frames = port->station.vlan || port->device.writes_checksums,
		.index = index,
	};
	if (port->base.queue_count == 1)
		return &queue->base;
	snprintf(name, sizeof(name), "brant-%u-%u", port->device.port_id, index);
	queue->handover = rte_ring_create(name, PORT_HANDOVER_SLOTS, port->device.numa_node,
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
