/* The end of a link that is a sink. */
#include <errno.h>
#include <stdio.h>

#include "actors/streams/link.h"

#define BATCH_MAX_BYTES KIB(64) /* Unless one element is larger. */

struct sender {
	struct link_end end;
	uint64_t sent;
	uint64_t sent_bytes;
	struct {
		uint64_t elements;
		uint64_t bytes;
		uint64_t confirmed;
	} credit;
	bool has_told_end;
	bool is_cancelled;
	brant_stream_fault cause;
	brant_stream_fault refusal; /* Of an element that cannot cross. It ends the input. */
};

static const brant_stream_fault *fault_of_input(const brant_stage *stage, const struct sender *self)
{
	return self->refusal.error ? &self->refusal : brant_stage_fault(stage, 0);
}

/* The stage stays, so that the other end hears the cause, behind the elements that came first. */
static void refuse_element(brant_stage *stage, struct sender *self, size_t bytes)
{
	self->refusal.error = -EMSGSIZE;
	snprintf(self->refusal.text, sizeof(self->refusal.text),
		 "an element of %zu bytes is over limits.message_size, so it cannot cross a "
		 "boundary",
		 bytes);
	brant_stage_cancel(stage, 0, &self->refusal);
}

static struct brant_stream_batch head_of(const brant_stage *stage, const struct sender *self)
{
	return (struct brant_stream_batch){ .head = { stage->is_tracked ? LINK_CONFIRMS : 0,
						      .size = self->end.size },
					    .first = self->sent };
}

static size_t packed_bytes(const brant_item *item)
{
	return LINK_ITEM_HEAD_BYTES + align_up(item->size, 8);
}

/* Lower @p count to what fits in a batch. @return Its bytes. */
static size_t measure(const brant_stage *stage, const void *elements, size_t *count, size_t room)
{
	const struct conduit *inlet = stage->inlets[0];
	const brant_item *items = elements;
	size_t bytes = 0;
	size_t taken = 0;

	if (!inlet->has_items) {
		*count = MIN(*count, MAX(1, room / inlet->stride));
		return *count * inlet->stride;
	}
	do
		bytes += packed_bytes(&items[taken++]);
	while (taken < *count && bytes + packed_bytes(&items[taken]) <= room);
	*count = taken;
	return bytes;
}

static void pack_items(char *at, const brant_item *items, size_t count)
{
	for (const brant_item *item = items; item < items + count; at += packed_bytes(item++)) {
		memset(at + packed_bytes(item) - 8, 0, 8);
		memcpy(at, (uint32_t[]){ item->size, item->type }, LINK_ITEM_HEAD_BYTES);
		memcpy(at + LINK_ITEM_HEAD_BYTES, item->data, item->size);
	}
}

/* @return false if it must wait. */
static bool send_batch(brant_stage *stage, struct sender *self, const void *elements, size_t count)
{
	brant_ctx *ctx = brant_stage_ctx(stage);
	size_t room =
		system_message_max_bytes(brant_system_of(ctx)) - sizeof(struct brant_stream_batch);
	size_t bytes = measure(stage, elements, &count, MIN(room, BATCH_MAX_BYTES));
	brant_letter letter = { .type = BRANT_ID(brant_stream_batch) };
	struct brant_stream_batch *batch;
	bool is_sent;

	if (bytes > room) {
		refuse_element(stage, self, bytes);
		return false;
	}
	letter.buffer = brant_buffer_create(ctx, sizeof(*batch) + bytes);
	if (!letter.buffer) {
		brant_stage_wake_at(stage, brant_now(ctx) + LINK_RETRY_NS);
		return false;
	}
	batch = brant_buffer_data(letter.buffer);
	*batch = head_of(stage, self);
	batch->head.count = count;
	if (stage->inlets[0]->has_items)
		pack_items(batch->bytes, elements, count);
	else
		memcpy(batch->bytes, elements, bytes);
	is_sent = link_send(stage, &self->end, letter, NULL);
	brant_buffer_release(ctx, letter.buffer);
	if (is_sent) {
		self->sent += count;
		self->sent_bytes += bytes;
		brant_stage_consume(stage, 0, count);
	}
	return is_sent;
}

static uint64_t allowance(const struct sender *self)
{
	return self->sent_bytes < self->credit.bytes ? self->credit.elements - self->sent : 0;
}

static void say_where_it_stands(brant_stage *stage, struct sender *self)
{
	struct brant_stream_batch batch = head_of(stage, self);
	bool is_drained = brant_stage_is_drained(stage, 0);
	const brant_stream_fault *fault = is_drained ? fault_of_input(stage, self) : NULL;

	if (!self->end.is_due && is_drained == self->has_told_end)
		return;
	batch.head.flags |= is_drained ? LINK_ENDS : 0;
	batch.head.error = fault ? fault->error : 0;
	if (link_send(stage, &self->end,
		      (brant_letter){ .type = BRANT_ID(brant_stream_batch),
				      .data = &batch,
				      .size = sizeof(batch) },
		      fault))
		self->has_told_end = is_drained;
}

static void sender_step(brant_stage *stage, void *state)
{
	struct sender *self = state;
	const void *elements;
	size_t count;

	link_keep_time(stage, &self->end);
	if (brant_is_nobody(self->end.peer))
		return;
	while ((count = MIN(brant_stage_peek(stage, 0, &elements), allowance(self))) &&
	       send_batch(stage, self, elements, count))
		;
	brant_stage_hold(stage, 0, self->sent - self->credit.confirmed);
	brant_stage_pull(stage, 0, allowance(self));
	if (!brant_stage_has_ended(stage))
		say_where_it_stands(stage, self);
}

static void sender_receive(brant_stage *stage, void *state, const brant_msg *msg)
{
	struct sender *self = state;
	const struct brant_stream_credit *credit = (const struct brant_stream_credit *)link_admit(
		stage, &self->end, msg, &brant_type_brant_stream_credit);
	const brant_stream_fault *fault;

	if (!credit)
		return;
	self->credit.elements = MAX(self->credit.elements, credit->elements);
	self->credit.bytes = MAX(self->credit.bytes, credit->element_bytes);
	self->credit.confirmed = MAX(self->credit.confirmed, MIN(credit->confirmed, self->sent));
	brant_stage_hold(stage, 0, self->sent - self->credit.confirmed);
	if (credit->head.flags & LINK_ENDS && !self->is_cancelled) {
		self->is_cancelled = true;
		brant_stage_cancel(stage, 0, link_read_fault(msg, sizeof(*credit), &self->cause));
	}
	if (!(credit->head.flags & LINK_FINAL))
		return;
	fault = self->cause.error ? &self->cause : fault_of_input(stage, self);
	if (fault)
		brant_stage_fail(stage, fault->error, "%s", fault->text);
	brant_stage_complete(stage);
}

const brant_stage_type link_sender_type = { .name = "a link's sink",
					    .state_size = sizeof(struct sender),
					    .step = sender_step,
					    .start = link_start,
					    .receive = sender_receive,
					    .is_sink = true,
					    .handles_failure = true };
