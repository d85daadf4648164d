/*
 * What a stream sends, and when. A silence or a gap may be a loss, or only a slow receiver, so the
 * first message alone is sent again, as a probe. The way is in order: if the probe is what gets
 * confirmed, all that went before it and is still unconfirmed has been lost.
 */
#include <inttypes.h>

#include "actors/delivery/outbox.h"

#define WINDOW_BYTES MIB(2)
#define WAIT_DOUBLINGS_MAX 3
#define SLOW_WAIT_RETRIES_MAX 60
#define SLOWNESS_DECAY 8 /* It fades at an eighth of the time spent waiting. */
#define CONFIRMATIONS_PER_WIDENING 8
#define WARNING_PROBES 5

static uint64_t window_of(const struct host *host, const struct stream *stream)
{
	return delivery_settings(host)->window - stream->flow.narrowed_by;
}

static bool transmit(struct host *host, const struct stream *stream, const struct outgoing *message,
		     uint64_t number, uint32_t flags)
{
	return brant_path_has_room(&host->ctx, stream->path) &&
	       brant_send(&host->ctx,
			  &(brant_letter){ .path = stream->path,
					   BRANT_BODY(brant_delivery,
						      { stream->id, stream->base, number },
						      message->flags | flags, message->type),
					   .tail = message->data,
					   .tail_size = message->size }) == 0;
}

static void probe(struct host *host, struct stream *stream)
{
	struct flow *flow = &stream->flow;

	if (!transmit(host, stream, stream->first, stream->base, DELIVERY_PROBE))
		return;
	flow->wants_probe = false;
	flow->doubted_end = flow->sent_end;
	flow->acted_ns = host->worker.now_ns;
	flow->probes += flow->probes <= WARNING_PROBES;
	if (flow->probes == WARNING_PROBES)
		brant_log(&host->ctx, BRANT_WARNING,
			  "%s has not confirmed message %" PRIu64 " after %d repeats, and %" PRIu64
			  " wait; the dead letters say why",
			  stream->path, stream->base, WARNING_PROBES, stream->count);
}

/* A receiver that keeps the order would refuse whatever follows a loss. */
static bool may_send(const struct host *host, const struct stream *stream)
{
	const struct flow *flow = &stream->flow;

	return flow->next && flow->passed < window_of(host, stream) &&
	       flow->passed_bytes < WINDOW_BYTES &&
	       !(flow->probes && flow->next->flags & DELIVERY_ONCE && !flow->is_unordered);
}

void flow_send(struct host *host, struct stream *stream)
{
	struct flow *flow = &stream->flow;

	if (flow->wants_probe)
		probe(host, stream);
	if (!flow->passed)
		flow->moved_ns = flow->acted_ns = host->worker.now_ns;
	for (; may_send(host, stream); flow->next = flow->next->next, flow->passed++) {
		uint64_t number = stream->base + flow->passed;

		if (!flow->next->is_sent && !window_bit(flow->confirmed, number) &&
		    !transmit(host, stream, flow->next, number, 0))
			return;
		flow->next->is_sent = true;
		flow->passed_bytes += flow->next->size;
		flow->sent_end = MAX(flow->sent_end, number + 1);
	}
}

void flow_check_silence(const struct host *host, struct stream *stream)
{
	uint64_t retry_ns = delivery_settings(host)->retry_ns;
	struct flow *flow = &stream->flow;
	uint64_t wait_ns = MAX(retry_ns << MIN(flow->probes, WAIT_DOUBLINGS_MAX),
			       MIN(2 * flow->slowness_ns, SLOW_WAIT_RETRIES_MAX * retry_ns));

	flow->wants_probe |= flow->passed && host->worker.now_ns >= flow->acted_ns + wait_ns;
}

/* The loss may have been a full mailbox, so the window halves. */
static void go_back(const struct host *host, struct stream *stream)
{
	struct flow *flow = &stream->flow;
	uint64_t number = stream->base;

	if (!stream->count || number >= flow->doubted_end)
		return;
	for (struct outgoing *at = stream->first; number < flow->doubted_end;
	     at = at->next, number++)
		at->is_sent = false;
	flow->next = stream->first;
	flow->passed = flow->passed_bytes = 0;
	flow->narrowed_by += window_of(host, stream) / 2;
}

/* It at most doubles, so that one outage does not pass for a slow receiver. */
static void note_slowness(const struct host *host, struct flow *flow, uint64_t wait_ns)
{
	uint64_t most_ns = MAX(delivery_settings(host)->retry_ns, 2 * flow->slowness_ns);

	flow->slowness_ns -= MIN(flow->slowness_ns, wait_ns / SLOWNESS_DECAY);
	flow->slowness_ns = MAX(flow->slowness_ns, MIN(wait_ns, most_ns));
}

static void advance(struct host *host, struct outbox *outbox, struct stream *stream, bool is_probe)
{
	struct flow *flow = &stream->flow;
	uint64_t now_ns = host->worker.now_ns;

	if (!is_probe && flow->passed)
		note_slowness(host, flow, now_ns - flow->moved_ns);
	while (stream->count && window_bit(flow->confirmed, stream->base)) {
		flow->narrowed_by -=
			flow->narrowed_by && stream->base % CONFIRMATIONS_PER_WIDENING == 0;
		outbox_advance(host, outbox, stream);
	}
	if (is_probe || flow->refusals)
		go_back(host, stream);
	flow->probes = flow->refusals = 0;
	flow->wants_probe = flow->has_hurried = false;
	flow->moved_ns = flow->acted_ns = now_ns;
}

/* A later message has arrived, so the first should have. Once is enough, as it may fail each time.
 */
static void hurry(struct flow *flow)
{
	flow->wants_probe |= flow->passed && !flow->has_hurried;
	flow->has_hurried = true;
}

/* Losses in a row, or lately, suggest a full mailbox, which may lose the probe too. Refusals show
 * that it drains, so the probe goes again whenever their count has doubled. */
static void take_refusal(struct stream *stream, uint64_t number)
{
	struct flow *flow = &stream->flow;

	if (!flow->refusals++)
		flow->has_overflowed = flow->narrowed_by || number > stream->base + 1;
	if (flow->has_overflowed && !(flow->refusals & (flow->refusals - 1))) {
		flow->has_hurried = false;
		flow->probes = MIN(flow->probes, 1);
	}
	flow->doubted_end = flow->sent_end;
	hurry(flow);
}

void flow_take_answer(struct host *host, struct outbox *outbox, struct stream *stream,
		      const struct brant_confirmation *answer)
{
	struct flow *flow = &stream->flow;

	flow->is_unordered = answer->flags & (DELIVERY_ONCE | DELIVERY_PASSED_ON);
	flow->is_spread |= answer->flags & DELIVERY_PASSED_ON;
	if (answer->flags & DELIVERY_EARLY) {
		take_refusal(stream, answer->number);
		return;
	}
	window_set(flow->confirmed, answer->number, true);
	if (answer->number == stream->base)
		advance(host, outbox, stream, answer->flags & DELIVERY_PROBE);
	else if (!flow->is_spread)
		hurry(flow);
}
