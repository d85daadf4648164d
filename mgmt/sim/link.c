#include "mgmt/sim/link.h"

#include <errno.h>
#include <stdlib.h>

#include "dataplane/error.h"

struct memory_queue {
	struct link_queue base;
	struct memory_link *link;
	struct net_address address;
	struct inbox inbox;
	struct flight_list lent;
	struct flight_list reserved;
};

struct memory_link {
	struct link base;
	struct memory_link_config config;
	struct link_queue *queue_list[LINK_QUEUES_MAX];
	struct memory_queue queues[];
};

void inbox_put(struct inbox *inbox, struct flight *flight)
{
	if (inbox->count == INBOX_FLIGHTS_MAX) {
		free(flight);
		return;
	}
	TAILQ_INSERT_TAIL(&inbox->flights, flight, in_air);
	inbox->count++;
}

struct flight *inbox_take(struct inbox *inbox)
{
	inbox->count -= inbox->count > 0;
	return flights_pop(&inbox->flights);
}

static unsigned queue_receive(struct link_queue *base, struct datagram *datagrams, unsigned max,
			      uint64_t now_ns, bool idle)
{
	struct memory_queue *queue = (struct memory_queue *)base;
	struct flight *flight;
	unsigned count = 0;

	(void)now_ns;
	(void)idle;
	flights_free(&queue->lent);
	while (count < max && (flight = inbox_take(&queue->inbox))) {
		datagrams[count++] = (struct datagram){ flight->bytes, flight->size, flight->from };
		TAILQ_INSERT_TAIL(&queue->lent, flight, in_air);
	}
	link_count(base, LINK_RECEIVED, count);
	return count;
}

static uint8_t *queue_reserve(struct link_queue *base, struct net_address to, size_t size)
{
	struct memory_queue *queue = (struct memory_queue *)base;
	struct flight *flight;

	if (!link_accepts_size(base, size, queue->link->base.datagram_max_bytes))
		return NULL;
	flight = flight_create(queue->address, to, size);
	if (!flight)
		return NULL;
	TAILQ_INSERT_TAIL(&queue->reserved, flight, in_air);
	return flight->bytes;
}

static void queue_flush(struct link_queue *base)
{
	struct memory_queue *queue = (struct memory_queue *)base;
	const struct memory_link_config *config = &queue->link->config;
	struct flight *flight;

	while ((flight = flights_pop(&queue->reserved))) {
		link_count(base, LINK_SENT, 1);
		config->send(config->argument, flight);
	}
}

void memory_link_deliver(struct link *base, struct flight *flight)
{
	struct memory_link *link = (struct memory_link *)base;
	unsigned index = flight->to.port - base->address.port;

	if (index >= base->queue_count) {
		free(flight);
	} else if (flight->size > base->datagram_max_bytes) {
		link_count(base->queues[index], LINK_OVERSIZED, 1);
		free(flight);
	} else {
		inbox_put(&link->queues[index].inbox, flight);
	}
}

static bool link_is_up(const struct link *base)
{
	(void)base;
	return true;
}

static void link_maintain(struct link *base, uint64_t now_ns)
{
	(void)base;
	(void)now_ns;
}

static void link_close(struct link *base)
{
	struct memory_link *link = (struct memory_link *)base;

	for (unsigned i = 0; i < base->queue_count; i++) {
		flights_free(&link->queues[i].inbox.flights);
		flights_free(&link->queues[i].lent);
		flights_free(&link->queues[i].reserved);
	}
	free(link);
}

static void queue_open(struct memory_link *link, unsigned index)
{
	struct memory_queue *queue = &link->queues[index];

	queue->base = (struct link_queue){ .receive = queue_receive,
					   .reserve = queue_reserve,
					   .flush = queue_flush,
					   .wake_fd = -1 };
	queue->link = link;
	queue->address = link->base.address;
	queue->address.port += index;
	TAILQ_INIT(&queue->inbox.flights);
	TAILQ_INIT(&queue->lent);
	TAILQ_INIT(&queue->reserved);
	link->queue_list[index] = &queue->base;
}

int memory_link_open(const struct memory_link_config *config, struct link **opened,
		     brant_error *error)
{
	struct link base = { .kind = "memory",
			     .receive_capacity = INBOX_FLIGHTS_MAX,
			     .is_up = link_is_up,
			     .maintain = link_maintain,
			     .close = link_close };
	struct memory_link *link;
	int rc = link_describe(&base, config->address, config->queue_count, config->mtu_bytes,
			       error);

	if (rc < 0)
		return rc;
	link = calloc(1, sizeof(*link) + base.queue_count * sizeof(link->queues[0]));
	if (!link)
		return error_set(error, -ENOMEM, "there is no memory for the link");
	link->base = base;
	link->base.queues = link->queue_list;
	link->config = *config;
	for (unsigned i = 0; i < base.queue_count; i++)
		queue_open(link, i);
	*opened = &link->base;
	return 0;
}
