/* A request's life, from its arrival to its one outcome and the end of its bodies. */
#include <errno.h>
#include <search.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

#include "client.h"

/* A sweep looks at every transfer, so timeouts are no finer than this. */
#define SWEEP_GAP_NS BRANT_MS(10)

static int compare_ids(const void *a, const void *b)
{
	return memcmp(&((const struct transfer *)a)->id, &((const struct transfer *)b)->id,
		      sizeof(uint64_t));
}

static int compare_asks(const void *a, const void *b)
{
	return memcmp(&((const struct transfer *)a)->ask, &((const struct transfer *)b)->ask,
		      sizeof(brant_ref));
}

/* A key with no ask matches each transfer of that asker and tag. */
static int compare_tags(const void *key, const void *other)
{
	const struct transfer *a = key;
	const struct transfer *b = other;
	int order = memcmp(&a->request->asker, &b->request->asker, sizeof(brant_ref))
			    ?: memcmp(&a->request->tag, &b->request->tag, sizeof(uint64_t));

	return order || brant_is_nobody(a->ask) ? order : compare_ids(a, b);
}

static int (*const orders[INDEX_COUNT])(const void *, const void *) = { compare_ids, compare_asks,
									compare_tags };

static struct transfer *find(struct client *client, enum index index, const struct transfer *key)
{
	struct transfer **found = tfind(key, &client->indexes[index], orders[index]);

	return found ? *found : NULL;
}

static void unlist(struct transfer *transfer, enum index index)
{
	if (find(transfer->client, index, transfer) == transfer)
		tdelete(transfer, &transfer->client->indexes[index], orders[index]);
}

struct transfer *transfer_with_id(struct client *client, uint64_t id)
{
	return find(client, BY_ID, &(struct transfer){ .id = id });
}

static void sweep_by(struct client *client, uint64_t due_ns)
{
	if (due_ns < client->sweep_due_ns)
		client->sweep_due_ns = MIN(client->sweep_due_ns,
					   MAX(due_ns, brant_now(client->ctx) + SWEEP_GAP_NS));
}

int transfer_fail(struct transfer *transfer, int error, const char *format, ...)
{
	va_list arguments;

	if (transfer->fault.error)
		return transfer->fault.error;
	va_start(arguments, format);
	vsnprintf(transfer->fault.text, sizeof(transfer->fault.text), format, arguments);
	va_end(arguments);
	sweep_by(transfer->client, 0);
	return transfer->fault.error = error;
}

static int send_outcome(struct transfer *transfer, brant_ref stream)
{
	brant_ctx *ctx = transfer->client->ctx;
	struct brant_fetched head = { .error = transfer->fault.error, .stream = stream };
	brant_letter letter = { .to = transfer->ask, .type = BRANT_ID(brant_fetched) };
	struct brant_fetched *fetched;
	int rc;

	memcpy(head.text, transfer->fault.text, sizeof(transfer->fault.text));
	if (!head.error) {
		head.status = transfer->status;
		head.body_size = transfer->body.size;
		head.headers_size = transfer->headers.size;
	}
	letter.buffer =
		brant_buffer_create(ctx, sizeof(head) + head.body_size + 1 + head.headers_size);
	if (!letter.buffer)
		return -ENOBUFS;
	fetched = brant_buffer_data(letter.buffer);
	*fetched = head;
	if (head.body_size)
		memcpy(fetched->body, transfer->body.data, head.body_size);
	fetched->body[head.body_size] = '\0';
	if (head.headers_size)
		memcpy(fetched->body + head.body_size + 1, transfer->headers.data,
		       head.headers_size);
	rc = brant_send(ctx, &letter);
	brant_buffer_release(ctx, letter.buffer);
	return rc;
}

static int answer(struct transfer *transfer, brant_ref stream)
{
	int rc = send_outcome(transfer, stream);

	if (rc == -EMSGSIZE)
		return transfer_fail(transfer, rc,
				     "the response is over limits.message_size; stream it");
	if (rc < 0)
		return transfer_fail(transfer, rc,
				     "the memory budget has no room for the response");
	transfer->is_answered = true;
	brant_unwatch(transfer->client->ctx, transfer->ask);
	return 0;
}

int transfer_announce(struct transfer *transfer)
{
	brant_ref offer;

	transfer->has_head = true;
	if (!transfer->request->streams_response || transfer->is_answered || transfer->fault.error)
		return transfer->fault.error;
	return download_begin(transfer, &offer) ?: answer(transfer, offer);
}

void transfer_free(struct transfer *transfer)
{
	struct client *client = transfer->client;

	for (enum index index = 0; index < INDEX_COUNT; index++)
		unlist(transfer, index);
	TAILQ_REMOVE(&client->transfers, transfer, in_client);
	brant_buffer_release(client->ctx, transfer->kept);
	brant_buffer_release(client->ctx, transfer->piece);
	brant_free(client->ctx, transfer->headers.data);
	brant_free(client->ctx, transfer->body.data);
	brant_free(client->ctx, transfer);
}

void transfer_end(struct transfer *transfer)
{
	exchange_close(transfer);
	pool_leave(transfer);
	transfer_announce(transfer);
	/* If there is no room for the response, there may be for that failure. */
	for (int i = 0; i < 2 && !transfer->is_answered; i++)
		answer(transfer, BRANT_NOBODY);
	bodies_end(transfer);
	if (transfer->is_answered)
		transfer_free(transfer);
	else
		sweep_by(transfer->client, 0);
}

static struct transfer *transfer_create(struct client *client, const brant_msg *msg)
{
	brant_buffer *kept = brant_buffer_keep(client->ctx, msg);
	struct transfer *transfer = kept ? brant_alloc(client->ctx, sizeof(*transfer)) : NULL;
	bool is_listed = true;

	if (!transfer) {
		brant_buffer_release(client->ctx, kept);
		return NULL;
	}
	*transfer = (struct transfer){ .client = client,
				       .id = client->last_id += 2,
				       .ask = msg->sender,
				       .kept = kept,
				       .request = brant_buffer_data(kept) };
	TAILQ_INSERT_TAIL(&client->transfers, transfer, in_client);
	for (enum index index = 0; index < INDEX_COUNT; index++)
		is_listed &= tsearch(transfer, &client->indexes[index], orders[index]) != NULL;
	/* An ask ends with its actor, so this hears of an asker that stops. */
	if (is_listed && brant_watch(client->ctx, transfer->ask) == 0)
		return transfer;
	transfer_free(transfer);
	return NULL;
}

void transfer_begin(struct client *client, const brant_msg *msg)
{
	struct transfer *transfer = transfer_create(client, msg);
	char *origin = NULL;
	int rc;

	if (!transfer) {
		brant_unhandled(client->ctx);
		return;
	}
	rc = exchange_aim(transfer, &origin) ?: pool_enter(transfer, origin);
	free(origin);
	if (rc == 0) {
		sweep_by(client, transfer->request->deadline_ns);
		return;
	}
	if (rc == -EBUSY)
		transfer_fail(transfer, rc, "%u requests wait for a connection already",
			      client->options.queue_max);
	transfer_fail(transfer, rc, "the memory budget has no room for the request");
	transfer_end(transfer);
}

static void check_deadline(struct transfer *transfer, uint64_t now_ns)
{
	if (now_ns >= transfer->request->deadline_ns)
		transfer_fail(transfer, -ETIMEDOUT, "the request's timeout passed%s",
			      transfer->easy ? "" : " while it waited for a connection");
}

void transfer_start(struct transfer *transfer)
{
	check_deadline(transfer, brant_now(transfer->client->ctx));
	if (transfer->fault.error || upload_begin(transfer) || exchange_open(transfer))
		transfer_end(transfer);
}

/* While a stream of the caller's holds it up, the server is not to blame. */
static uint64_t idle_deadline_ns(const struct transfer *transfer)
{
	return transfer->moved_ns && !transfer->paused
		       ? time_plus(transfer->moved_ns, transfer->client->options.idle_timeout_ns)
		       : NEVER;
}

void transfer_note_life(struct transfer *transfer)
{
	transfer->moved_ns = brant_now(transfer->client->ctx);
	sweep_by(transfer->client, idle_deadline_ns(transfer));
}

void transfers_sweep(struct client *client)
{
	uint64_t now_ns = brant_now(client->ctx);
	struct transfer *next;

	client->sweep_due_ns = NEVER;
	for (struct transfer *transfer = TAILQ_FIRST(&client->transfers); transfer;
	     transfer = next) {
		next = TAILQ_NEXT(transfer, in_client);
		check_deadline(transfer, now_ns);
		if (now_ns >= idle_deadline_ns(transfer))
			transfer_fail(transfer, -ETIMEDOUT,
				      "the server moved no byte within the idle timeout");
		if (transfer->fault.error)
			transfer_end(transfer);
		else
			sweep_by(client,
				 MIN(transfer->request->deadline_ns, idle_deadline_ns(transfer)));
	}
}

void transfers_cancel(struct client *client, brant_ref asker, uint64_t tag)
{
	const struct brant_fetch_request request = { .asker = asker, .tag = tag };
	struct transfer *transfer;

	while ((transfer = find(client, BY_TAG, &(struct transfer){ .request = &request }))) {
		unlist(transfer, BY_TAG);
		transfer_fail(transfer, -ECANCELED, "the request was cancelled");
		transfer_end(transfer);
	}
}

void transfers_lose_ask(struct client *client, brant_ref ask)
{
	struct transfer *transfer = find(client, BY_ASK, &(struct transfer){ .ask = ask });

	if (!transfer)
		return;
	transfer->is_answered = true;
	transfer_fail(transfer, -ECANCELED, "nobody waits for the response any more");
	transfer_end(transfer);
}
