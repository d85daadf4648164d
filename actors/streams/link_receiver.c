/* The end of a link that is a source. It keeps batches as they came, and emits from them. */
#include <errno.h>

#include "actors/streams/link.h"

#define WINDOW_BYTES MIB(1)

struct arrival {
	STAILQ_ENTRY(arrival) in_receiver;
	brant_buffer *buffer;
	const char *next;
	uint32_t count; /* Of those left. */
};

struct receiver {
	struct link_end end;
	STAILQ_HEAD(, arrival) arrivals;
	uint64_t received;
	uint64_t received_bytes;
	uint64_t emitted;
	uint64_t emitted_bytes;
	struct {
		uint64_t emitted;
		uint64_t emitted_bytes;
		uint64_t confirmed;
		uint32_t flags;
	} told;
	bool confirms;
	bool has_heard_end;
	brant_stream_fault fault;
};

static void receiver_start(brant_stage *stage, void *state)
{
	struct receiver *self = state;

	STAILQ_INIT(&self->arrivals);
	link_start(stage, state);
}

static void drop_first(brant_stage *stage, struct receiver *self)
{
	struct arrival *arrival = STAILQ_FIRST(&self->arrivals);

	STAILQ_REMOVE_HEAD(&self->arrivals, in_receiver);
	brant_buffer_release(brant_stage_ctx(stage), arrival->buffer);
	pool_free(host_pool(stage->island->host), arrival, sizeof(*arrival));
}

static void receiver_stop(brant_stage *stage, void *state, const brant_stream_fault *fault)
{
	struct receiver *self = state;

	(void)fault;
	while (!STAILQ_EMPTY(&self->arrivals))
		drop_first(stage, self);
}

/* @return How many bytes it takes up. */
static size_t read_item(const char *at, brant_item *item)
{
	uint32_t head[2];

	memcpy(head, at, sizeof(head));
	*item = (brant_item){ at + LINK_ITEM_HEAD_BYTES, head[0], .type = head[1] };
	return LINK_ITEM_HEAD_BYTES + align_up(item->size, 8);
}

static bool is_well_formed(const struct conduit *outlet, const char *at, size_t bytes, size_t count)
{
	brant_item item;

	if (!outlet->has_items)
		return bytes == count * outlet->stride;
	for (; count && bytes >= LINK_ITEM_HEAD_BYTES; count--) {
		size_t taken = read_item(at, &item);

		if (taken > bytes)
			return false;
		at += taken;
		bytes -= taken;
	}
	return !count && !bytes;
}

static void keep(brant_stage *stage, struct receiver *self, const brant_msg *msg, uint32_t count)
{
	brant_buffer *buffer = brant_buffer_keep(brant_stage_ctx(stage), msg);
	struct arrival *arrival;

	if (!buffer) {
		brant_stage_fail(stage, -ENOBUFS, "the memory budget has no room for the stream");
		return;
	}
	arrival = pool_alloc(host_pool(stage->island->host), sizeof(*arrival), NEED_PROMISED);
	*arrival = (struct arrival){
		.buffer = buffer,
		.next = ((struct brant_stream_batch *)brant_buffer_data(buffer))->bytes,
		.count = count
	};
	STAILQ_INSERT_TAIL(&self->arrivals, arrival, in_receiver);
}

static void receiver_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	struct receiver *self = state;
	const struct brant_stream_batch *batch = (const struct brant_stream_batch *)link_admit(
		stage, &self->end, msg, &brant_type_brant_stream_batch);
	size_t bytes = BRANT_TAIL_COUNT(msg, brant_stream_batch);

	if (!batch || self->has_heard_end)
		return;
	self->confirms = batch->head.flags & LINK_CONFIRMS;
	if (batch->first != self->received) {
		brant_stage_fail(
			stage, -ECONNRESET,
			"elements were lost between the ends of the stream; see the dead letters");
	} else if (batch->head.flags & LINK_ENDS) {
		self->has_heard_end = true;
		link_read_fault(msg, sizeof(*batch), &self->fault);
	} else if (!is_well_formed(stage->outlets, batch->bytes, bytes, batch->head.count) ||
		   self->received + batch->head.count > self->told.emitted + self->end.window ||
		   (bytes && self->received_bytes >= self->told.emitted_bytes + WINDOW_BYTES)) {
		brant_stage_fail(stage, -EBADMSG,
				 "the other end of the stream sent a malformed batch, or too much");
	} else if (batch->head.count) {
		self->received += batch->head.count;
		self->received_bytes += bytes;
		keep(stage, self, msg, batch->head.count);
	}
}

static void emit_from(brant_stage *stage, struct receiver *self, struct arrival *arrival,
		      size_t demand)
{
	size_t count = stage->outlets->has_items ? 1 : MIN(demand, arrival->count);
	size_t bytes = count * stage->outlets->stride;
	const void *elements = arrival->next;
	brant_item item;

	if (stage->outlets->has_items) {
		bytes = read_item(arrival->next, &item);
		item.buffer = arrival->buffer;
		elements = &item;
	}
	brant_stage_emit(stage, 0, elements, count);
	self->emitted += count;
	self->emitted_bytes += bytes;
	arrival->next += bytes;
	arrival->count -= count;
}

static bool has_news(const struct receiver *self, uint32_t flags, uint64_t confirmed)
{
	if (self->end.is_due || flags != self->told.flags ||
	    (self->confirms && confirmed != self->told.confirmed))
		return true;
	return !self->has_heard_end &&
	       (self->emitted - self->told.emitted > (self->end.window - 1) / 2 ||
		self->emitted_bytes - self->told.emitted_bytes >= WINDOW_BYTES / 2);
}

static void say_where_it_stands(brant_stage *stage, struct receiver *self, bool is_over)
{
	const brant_stream_fault *cause = brant_stage_cause(stage, 0);
	uint32_t flags =
		(brant_stage_is_cancelled(stage, 0) ? LINK_ENDS : 0) | (is_over ? LINK_FINAL : 0);
	struct brant_stream_credit credit = { { flags, self->end.size, cause ? cause->error : 0,
						0 },
					      self->emitted + self->end.window,
					      self->emitted_bytes + WINDOW_BYTES,
					      brant_stage_confirmed(stage, 0) };

	if (!has_news(self, flags, credit.confirmed) ||
	    !link_send(stage, &self->end,
		       (brant_letter){ .type = BRANT_ID(brant_stream_credit),
				       .data = &credit,
				       .size = sizeof(credit) },
		       cause))
		return;
	self->told.emitted = self->emitted;
	self->told.emitted_bytes = self->emitted_bytes;
	self->told.confirmed = credit.confirmed;
	self->told.flags = flags;
	if (is_over)
		brant_stage_complete(stage);
}

static void receiver_step(brant_stage *stage, void *state)
{
	struct receiver *self = state;
	bool is_cancelled = brant_stage_is_cancelled(stage, 0);
	struct arrival *arrival;
	bool is_drained;
	size_t demand;

	link_keep_time(stage, &self->end);
	if (brant_is_nobody(self->end.peer) || brant_stage_has_ended(stage))
		return;
	while ((arrival = STAILQ_FIRST(&self->arrivals)) &&
	       ((demand = brant_stage_demand(stage, 0)) || is_cancelled)) {
		if (demand)
			emit_from(stage, self, arrival, demand);
		if (!arrival->count || is_cancelled)
			drop_first(stage, self);
	}
	is_drained = self->has_heard_end && !arrival;
	if (is_drained)
		brant_stage_close(stage, 0, self->fault.error ? &self->fault : NULL);
	/* It stays until its elements are dealt with, so that the sender hears of a last failure.
	 */
	say_where_it_stands(stage, self,
			    is_drained && (brant_stage_is_settled(stage, 0) ||
					   (is_cancelled && !self->confirms)));
}

const brant_stage_type link_receiver_type = { .name = "a link's source",
					      .state_size = sizeof(struct receiver),
					      .step = receiver_step,
					      .start = receiver_start,
					      .stop = receiver_stop,
					      .receive = receiver_receive,
					      .outlasts_cancel = true,
					      .wants_confirmation = true };
