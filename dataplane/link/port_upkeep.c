#include "dataplane/link/port_upkeep.h"

#define REVIEW_EVERY_NS BRANT_MS(100)
#define ECHO_EVERY_NS BRANT_MS(10)
#define ECHO_BURST 50
#define WARNING_EVERY_NS BRANT_SECONDS(10)
#define WARNING_BURST 2

/* A token bucket that all lcores share, kept as the time at which it is full again. */
static bool take_token(_Atomic uint64_t *rested_ns, uint64_t now_ns, uint64_t every_ns,
		       unsigned burst)
{
	uint64_t seen_ns = *rested_ns, next_ns;

	do {
		next_ns = MAX(seen_ns, now_ns) + every_ns;
		if (next_ns > now_ns + burst * every_ns)
			return false;
	} while (!atomic_compare_exchange_weak(rested_ns, &seen_ns, next_ns));
	return true;
}

static bool may_warn(struct port_queue *queue)
{
	return take_token(&queue->port->warnings_rested_ns, queue->now_ns, WARNING_EVERY_NS,
			  WARNING_BURST);
}

static void ask_for(struct port_queue *queue, uint32_t ip, const struct mac *whom)
{
	uint8_t *frame = port_queue_stage(queue, ETH_ZLEN);

	if (frame)
		frame_write_arp_request(&queue->port->station, ip, whom, frame);
	queue->base.flush(&queue->base);
}

static void report_no_route(struct port_queue *queue, uint32_t ip)
{
	char text[NET_ADDRESS_TEXT_BYTES];

	link_count(&queue->base, LINK_SEND_FAILED, 1);
	if (may_warn(queue))
		log_write(queue->port->log, BRANT_WARNING, "port",
			  "there is no route to %s; give each node a port_address of its own, and "
			  "set "
			  "port_gateway for peers outside the subnet",
			  net_ip_format(ip, text));
}

bool port_resolve(struct port_queue *queue, uint32_t ip, struct frame_headers *prepared)
{
	struct port *port = queue->port;
	uint32_t next_hop = station_is_neighbour(&port->station, ip) ? ip : port->gateway;
	struct neighbour_answer answer;

	if (!epoch_is_up(queue->epoch))
		return false;
	if (!next_hop || !ip_is_of_a_host(ip) || ip == port->station.address.ip) {
		report_no_route(queue, ip);
		return false;
	}
	answer = neighbours_find(&port->neighbours, next_hop, queue->now_ns);
	if (answer.question != NEIGHBOUR_ASK_NOBODY)
		ask_for(queue, next_hop,
			answer.question == NEIGHBOUR_ASK_DIRECTLY ? &answer.mac : NULL);
	if (answer.is_known)
		frame_prepare(&port->station, queue->index, ip, &answer.mac, prepared);
	return answer.is_known;
}

static void check_numa_node(const struct port_queue *queue)
{
	const struct device *device = &queue->port->device;
	unsigned cpu, node;

	if (device->numa_node == SOCKET_ID_ANY || getcpu(&cpu, &node) < 0 ||
	    node == (unsigned)device->numa_node)
		return;
	log_write(queue->port->log, BRANT_WARNING, "port",
		  "lcore %u runs on CPU %u of NUMA node %u, but %s is on node %d, which is slower; "
		  "take `cpus` from /sys/devices/system/node/node%d/cpulist",
		  queue->index, cpu, node, device->name, device->numa_node, device->numa_node);
}

/* Waking is all that an idle lcore costs, so it naps longer until the next frame. */
static void review(struct port_queue *queue)
{
	const struct counter *counters = queue->base.counters;
	uint64_t traffic =
		counter_read(&counters[LINK_RECEIVED]) + counter_read(&counters[LINK_SENT]);

	if (!queue->review_due_ns)
		check_numa_node(queue);
	if (traffic == queue->reviewed_traffic)
		queue->base.nap_max_ns = PORT_QUIET_NAP_NS;
	queue->reviewed_traffic = traffic;
	queue->review_due_ns = queue->now_ns + REVIEW_EVERY_NS;
}

void port_catch_up(struct port_queue *queue)
{
	struct port *port = queue->port;
	unsigned epoch = port_epoch(port);

	if (queue->now_ns >= queue->review_due_ns)
		review(queue);
	/* The next datagram to each host looks its next hop up again, which refreshes that. */
	queue->neighbours_version = port->neighbours.version;
	memset(queue->prepared, 0, sizeof(queue->prepared));
	if (epoch == queue->epoch)
		return;
	queue->epoch = epoch;
	port_queue_discard(queue);
	/* Announce ourselves, so that a peer's first datagram need not wait for an answer. */
	if (epoch_is_up(epoch) && queue->index == 0)
		ask_for(queue, port->station.address.ip, NULL);
}

static void handle_arp(struct port_queue *queue, const struct arp_message *arp)
{
	struct port *port = queue->port;
	uint8_t *frame;

	if (station_is_neighbour(&port->station, arp->sender_ip))
		neighbours_learn(&port->neighbours, arp->sender_ip, &arp->sender_mac,
				 queue->now_ns);
	if (!arp->is_request || arp->target_ip != port->station.address.ip)
		return;
	frame = port_queue_stage(queue, ETH_ZLEN);
	if (frame)
		frame_write_arp_reply(&port->station, arp, frame);
	queue->base.flush(&queue->base);
}

static void answer_echo(struct port_queue *queue, const struct echo_request *request)
{
	uint8_t *frame = NULL;

	if (take_token(&queue->port->echoes_rested_ns, queue->now_ns, ECHO_EVERY_NS, ECHO_BURST))
		frame = port_queue_stage(queue, frame_echo_reply_size(request));
	if (!frame) {
		link_count(&queue->base, LINK_PINGS_IGNORED, 1);
		return;
	}
	frame_write_echo_reply(&queue->port->station, request, frame);
	queue->base.flush(&queue->base);
}

/* Anyone can forge such a message, so it changes nothing. */
static void report_narrow_path(struct port_queue *queue, const struct narrow_path *path)
{
	char router[NET_ADDRESS_TEXT_BYTES], to[NET_ADDRESS_TEXT_BYTES];

	link_count(&queue->base, LINK_PATH_TOO_NARROW, 1);
	if (may_warn(queue))
		log_write(
			queue->port->log, BRANT_WARNING, "port",
			"the router %s drops datagrams to %s, since its next hop has an MTU of %u; "
			"lower remoting.mtu to that on every node",
			net_ip_format(path->router_ip, router), net_address_format(path->to, to),
			path->mtu_bytes);
}

void port_handle_frame(struct port_queue *queue, enum frame_kind kind,
		       const union frame_content *content)
{
	if (kind == FRAME_ARP)
		handle_arp(queue, &content->arp);
	else if (kind == FRAME_ECHO_REQUEST)
		answer_echo(queue, &content->echo);
	else if (kind == FRAME_NARROW_PATH)
		report_narrow_path(queue, &content->narrow);
	else
		link_count(&queue->base, content->drop_reason, 1);
}
