#include "actors/messaging/held.h"

#include <errno.h>

#include "actors/asks/ask.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/events.h"
#include "actors/messaging/post.h"
#include "actors/messaging/send.h"
#include "actors/trace/trace.h"

struct held_send {
	struct held_send *next;
	struct saved_parcel *saved; /* NULL for an asker. */
	brant_ref receipt;          /* Or the asker. */
	uint64_t author;
	uint32_t caller; /* Its slot. */
	bool is_event;
};

/* No thread has this pointer, so every send takes the slow path. */
static const char no_thread;

const void *held_begin(struct host *host, struct held_sends *sends)
{
	const void *token = host->ctx.thread;

	host->held = sends;
	__atomic_store_n(&host->ctx.thread, &no_thread, __ATOMIC_RELAXED);
	return token;
}

void held_end(struct host *host, const void *token)
{
	host->held = NULL;
	__atomic_store_n(&host->ctx.thread, token, __ATOMIC_RELAXED);
}

static void append(struct host *host, struct held_sends *sends, struct held_send send)
{
	struct held_send *copy = pool_alloc(host_pool(host), sizeof(send), NEED_PROMISED);

	*copy = send;
	held_join(sends, &(struct held_sends){ .first = copy, .last = copy });
}

int held_add(struct host *host, const struct parcel *parcel, bool is_event)
{
	struct held_send send = { .receipt = parcel->receipt,
				  .caller = host_caller(host),
				  .is_event = is_event };
	int rc = host->held->refuses ? -EPERM : saved_parcel_create(host, parcel, &send.saved);

	if (rc < 0)
		return rc;
	if (author_of(parcel->sender) != author_of(host->ctx.self))
		send.author = author_of(host->ctx.self);
	append(host, host->held, send);
	if (!is_event)
		trace_note(host, parcel->mark, TRACE_HELD, 0);
	counter_add(&host->tally.sent, !is_event);
	counter_add(&host->tally.queued, !is_event);
	return 0;
}

void held_add_asker(struct host *host, struct held_sends *sends, brant_ref asker)
{
	if (asker.cell & CELL_IS_ASK)
		append(host, sends, (struct held_send){ .receipt = asker });
}

void held_join(struct held_sends *sends, struct held_sends *later)
{
	if (!later->first)
		return;
	*(sends->first ? &sends->last->next : &sends->first) = later->first;
	sends->last = later->last;
	later->first = NULL;
}

static void settle(struct host *host, const struct held_send *send, brant_reason reason)
{
	struct parcel parcel;

	if (!send->saved) {
		if (reason != BRANT_REASON_NONE)
			receipt_send(host, send->receipt, reason);
		return;
	}
	parcel = saved_parcel_read(send->saved);
	parcel.receipt = send->receipt;
	if (parcel.path || !host_is_local(host, parcel.to.place))
		parcel.author = send->author;
	if (reason != BRANT_REASON_NONE)
		ask_end_retries(host, send->receipt.cell ? send->receipt : parcel.sender,
				send->caller);
	if (send->is_event && reason == BRANT_REASON_NONE)
		events_publish(host, &parcel, NEED_PROMISED);
	else if (reason == BRANT_REASON_NONE)
		post_onward(host, &parcel, NEED_PROMISED);
	else if (!send->is_event)
		dead_letter(host, &parcel, reason);
	counter_subtract(&host->tally.queued, !send->is_event);
}

void held_drop(struct host *host, struct held_sends *sends, brant_reason reason)
{
	for (const struct held_send *send = sends->first; send; send = send->next)
		settle(host, send, reason);
	held_discard(host, sends);
	host_publish_outside(host);
}

void held_release(struct host *host, struct held_sends *sends)
{
	held_drop(host, sends, BRANT_REASON_NONE);
}

void held_discard(struct host *host, struct held_sends *sends)
{
	while (sends->first) {
		struct held_send *send = sends->first;

		sends->first = send->next;
		saved_parcel_free(host_pool(host), send->saved);
		pool_free(host_pool(host), send, sizeof(*send));
	}
}
