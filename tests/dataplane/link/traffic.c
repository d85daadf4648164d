#include "tests/dataplane/link/traffic.h"

#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tests/support/sizes.h"

#define FULL_BYTES (LINK_DEFAULT_MTU_BYTES - LINK_IP_UDP_HEADER_BYTES)
#define PERIOD_BYTES 256

/* The bytes repeat, and a sanitizer takes far less time over a block than over each of its bytes.
 */
FILLS_BYTES static void make_period(uint8_t *bytes, unsigned number)
{
	for (size_t at = 0; at < PERIOD_BYTES; at++)
		bytes[at] = (number >> at % 4 * 8) + at;
}

struct net_address queue_address(const struct link *link, unsigned queue)
{
	return (struct net_address){ link->address.ip, link->address.port + queue };
}

bool traffic_send(struct link_queue *queue, struct net_address to, unsigned number, size_t size)
{
	uint8_t *bytes = queue->reserve(queue, to, size);
	uint8_t period[PERIOD_BYTES];

	make_period(period, number);
	for (size_t at = 0; bytes && at < size; at += PERIOD_BYTES)
		memcpy(bytes + at, period, MIN(PERIOD_BYTES, size - at));
	return bytes;
}

bool traffic_is(const struct datagram *datagram, unsigned number, size_t size)
{
	bool same = datagram->size == size;
	uint8_t period[PERIOD_BYTES];

	make_period(period, number);
	for (size_t at = 0; same && at < size; at += PERIOD_BYTES)
		same = memcmp(datagram->data + at, period, MIN(PERIOD_BYTES, size - at)) == 0;
	return same;
}

bool stream_run(struct stream *stream)
{
	struct link_queue *sender = stream->from->queues[stream->from_queue];
	struct link_queue *receiver = stream->to->queues[stream->to_queue];
	struct net_address from = queue_address(stream->from, stream->from_queue);
	struct net_address to = queue_address(stream->to, stream->to_queue);
	uint64_t deadline_ns = now_ns() + PATIENCE_NS;
	struct datagram burst[TRAFFIC_BURST];
	unsigned sent = 0, received = 0, count;
	bool good = true;

	while (good && received < stream->count && now_ns() < deadline_ns) {
		good = sender->receive(sender, burst, TRAFFIC_BURST, now_ns(), true) == 0;
		while (sent < MIN(stream->count, received + stream->to->receive_capacity) &&
		       traffic_send(sender, to, sent, stream->size_of(sent)))
			sent++;
		sender->flush(sender);
		count = receiver->receive(receiver, burst, TRAFFIC_BURST, now_ns(), true);
		for (unsigned i = 0; i < count; i++, received++)
			good &= traffic_is(&burst[i], received, stream->size_of(received)) &&
				burst[i].from.ip == from.ip && burst[i].from.port == from.port;
		if (!count)
			sched_yield();
	}
	stream->intact = good && received == stream->count;
	return stream->intact;
}

size_t size_full(unsigned number)
{
	(void)number;
	return FULL_BYTES;
}

/* Runs of seven, whose size jumps about and in time takes every value. */
size_t size_mixed(unsigned number)
{
	return 1 + number / 7 * 611 % FULL_BYTES;
}

static void *keep(void *argument)
{
	struct keeper *keeper = argument;

	while (!keeper->stopping) {
		keeper->link->maintain(keeper->link, now_ns());
		usleep(5000);
	}
	return NULL;
}

void keeper_start(struct keeper *keeper, struct link *link)
{
	*keeper = (struct keeper){ .link = link };
	if (pthread_create(&keeper->thread, NULL, keep, keeper))
		abort();
}

void keeper_stop(struct keeper *keeper)
{
	keeper->stopping = true;
	pthread_join(keeper->thread, NULL);
	keeper->link->close(keeper->link);
}
