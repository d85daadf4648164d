/*
 * libcurl keeps the connections, and this decides who may use one. Each origin has a queue, and
 * the origins take turns, so that a slow one holds up no other.
 */
#include <errno.h>
#include <search.h>

#include "client.h"

struct origin {
	const char *name;
	unsigned running;
	bool is_ready;
	TAILQ_HEAD(, transfer) queue;
	TAILQ_ENTRY(origin) in_ready;
	char text[];
};

static int compare(const void *a, const void *b)
{
	return strcmp(((const struct origin *)a)->name, ((const struct origin *)b)->name);
}

static struct origin *origin_ensure(struct client *client, const char *name)
{
	struct origin **found = tfind(&(struct origin){ .name = name }, &client->origins, compare);
	size_t size = strlen(name) + 1;
	struct origin *origin;

	if (found)
		return *found;
	origin = brant_alloc(client->ctx, sizeof(*origin) + size);
	if (!origin)
		return NULL;
	*origin = (struct origin){ .name = origin->text };
	memcpy(origin->text, name, size);
	TAILQ_INIT(&origin->queue);
	if (tsearch(origin, &client->origins, compare))
		return origin;
	brant_free(client->ctx, origin);
	return NULL;
}

static void set_ready(struct client *client, struct origin *origin, bool is_ready)
{
	if (is_ready && !origin->is_ready)
		TAILQ_INSERT_TAIL(&client->ready_origins, origin, in_ready);
	if (!is_ready && origin->is_ready)
		TAILQ_REMOVE(&client->ready_origins, origin, in_ready);
	origin->is_ready = is_ready;
}

static bool has_room(const struct client *client, const struct origin *origin)
{
	return origin->running < client->options.host_connections_max;
}

static void origin_update(struct client *client, struct origin *origin)
{
	set_ready(client, origin, !TAILQ_EMPTY(&origin->queue) && has_room(client, origin));
	if (origin->running || !TAILQ_EMPTY(&origin->queue))
		return;
	tdelete(origin, &client->origins, compare);
	brant_free(client->ctx, origin);
}

int pool_enter(struct transfer *transfer, const char *name)
{
	struct client *client = transfer->client;
	struct origin *origin = origin_ensure(client, name);

	if (!origin)
		return -ENOBUFS;
	transfer->origin = origin;
	transfer->is_queued = true;
	TAILQ_INSERT_TAIL(&origin->queue, transfer, in_queue);
	origin_update(client, origin);
	if (++client->queued <= client->options.queue_max ||
	    (origin->is_ready && client->running < client->options.connections_max))
		return 0;
	return -EBUSY;
}

static void dequeue(struct transfer *transfer)
{
	TAILQ_REMOVE(&transfer->origin->queue, transfer, in_queue);
	transfer->is_queued = false;
	transfer->client->queued--;
}

void pool_leave(struct transfer *transfer)
{
	if (!transfer->origin)
		return;
	if (transfer->is_queued) {
		dequeue(transfer);
	} else {
		transfer->origin->running--;
		transfer->client->running--;
	}
	origin_update(transfer->client, transfer->origin);
	transfer->origin = NULL;
}

void pool_serve(struct client *client)
{
	struct origin *origin;

	while (client->running < client->options.connections_max &&
	       (origin = TAILQ_FIRST(&client->ready_origins))) {
		struct transfer *transfer = TAILQ_FIRST(&origin->queue);

		dequeue(transfer);
		origin->running++;
		client->running++;
		set_ready(client, origin, false);
		origin_update(client, origin);
		transfer_start(transfer);
	}
}
