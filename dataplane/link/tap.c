#include "dataplane/link/tap.h"

#include <time.h>

#include "dataplane/clock.h"
#include "dataplane/link/frame.h"

void tap_begin(struct tap *tap)
{
	uint64_t date_ns = clock_date_ns();

	pthread_mutex_lock(&tap->lock);
	tap->time_ns = date_ns;
}

void tap_end(struct tap *tap)
{
	pthread_mutex_unlock(&tap->lock);
}

uint8_t *tap_add(struct tap *tap, size_t size)
{
	struct tap_record record = { tap->time_ns, tap->dropped, size };
	struct tap_buffer *buffer = &tap->buffer;
	uint8_t *frame;

	if (tap_record_bytes(&record) > buffer->capacity_bytes - buffer->used_bytes) {
		tap->dropped++;
		return NULL;
	}
	frame = mempcpy(buffer->bytes + buffer->used_bytes, &record, sizeof(record));
	buffer->used_bytes += tap_record_bytes(&record);
	tap->dropped = 0;
	return frame;
}

static void add_datagram(struct tap *tap, struct net_address from, struct net_address to,
			 const void *data, size_t size)
{
	uint8_t *packet = tap_add(tap, LINK_IP_UDP_HEADER_BYTES + size);
	struct frame_headers prepared, headers;

	if (!packet)
		return;
	frame_prepare(&(struct station){ .address = from }, 0, to.ip, &(struct mac){ 0 },
		      &prepared);
	frame_write_headers(&prepared, to.port, size, (uint8_t *)&headers);
	packet = mempcpy(packet, (uint8_t *)&headers + ETHER_HDR_LEN, LINK_IP_UDP_HEADER_BYTES);
	memcpy(packet, data, size);
}

static struct net_address own_address(const struct tap *tap)
{
	return (struct net_address){ tap->own_ip, tap->own_port };
}

void tap_add_sent(struct tap *tap, const struct net_address *to, const void *data, size_t size)
{
	add_datagram(tap, own_address(tap), *to, data, size);
}

void tap_received(struct tap *tap, const struct datagram *datagrams, unsigned count)
{
	tap_begin(tap);
	for (const struct datagram *at = datagrams; at < datagrams + count; at++)
		add_datagram(tap, at->from, own_address(tap), at->data, at->size);
	tap_end(tap);
}

void tap_open(struct tap *tap, struct tap_buffer buffer, const struct net_address *own)
{
	pthread_mutex_lock(&tap->lock);
	tap->buffer = buffer;
	tap->dropped = 0;
	tap->own_ip = own->ip;
	tap->own_port = own->port;
	atomic_store(&tap->is_on, true);
	pthread_mutex_unlock(&tap->lock);
}

void tap_exchange(struct tap *tap, struct tap_buffer *buffer)
{
	struct tap_buffer filled;

	if (pthread_mutex_trylock(&tap->lock) != 0)
		return;
	filled = tap->buffer;
	tap->buffer = *buffer;
	*buffer = filled;
	pthread_mutex_unlock(&tap->lock);
}

uint64_t tap_close(struct tap *tap, struct tap_buffer *last)
{
	uint64_t dropped;

	/* First, so that a busy lcore cannot keep the lock from us. */
	atomic_store(&tap->is_on, false);
	pthread_mutex_lock(&tap->lock);
	*last = tap->buffer;
	tap->buffer = (struct tap_buffer){ 0 };
	dropped = tap->dropped;
	pthread_mutex_unlock(&tap->lock);
	return dropped;
}
