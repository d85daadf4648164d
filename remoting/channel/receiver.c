#include "remoting/channel/receiver.h"

/* How long an acknowledgement waits for a packet to ride on, and for how much of the credit. */
#define ACK_DELAY_NS BRANT_US(100)
#define ACKS_PER_CREDIT 8
#define URGENT_AFTER_GAP 3

_Static_assert(PACKET_MAX_BYTES / PACKET_SLICE_BYTES < 31, "each slice needs a bit");

void receiver_open(struct receiver *receiver, struct pool *pool, uint16_t credit)
{
	*receiver = (struct receiver){ .pool = pool, .credit = credit, .ack_due_ns = TIME_NEVER };
	TAILQ_INIT(&receiver->held);
}

void receiver_release(struct receiver *receiver, struct held_segment *segment)
{
	TAILQ_REMOVE(&receiver->held, segment, in_order);
	receiver->held_count--;
	pool_free(receiver->pool, segment, sizeof(*segment) + segment->size);
}

static void forget_slices(struct receiver *receiver)
{
	struct held_segment *segment = receiver->sliced;

	if (UNLIKELY(segment))
		pool_free(receiver->pool, segment, sizeof(*segment) + segment->size);
	receiver->sliced = NULL;
}

void receiver_close(struct receiver *receiver)
{
	forget_slices(receiver);
	while (receiver_has_gaps(receiver))
		receiver_release(receiver, TAILQ_FIRST(&receiver->held));
}

/* Whether the segment opens a gap, fills one or repeats another, or closely follows a gap. */
static bool is_news_of_loss(struct receiver *receiver, uint32_t sequence)
{
	const struct held_segment *last = TAILQ_LAST(&receiver->held, held_list);
	uint32_t expected = last ? last->sequence + 1 : receiver->next;

	if (serial_before(expected, sequence))
		receiver->urgent_left = URGENT_AFTER_GAP;
	if (!receiver->urgent_left)
		return sequence != expected;
	receiver->urgent_left--;
	return true;
}

void receiver_note(struct receiver *receiver, uint64_t packet, const struct packet_body *body,
		   uint64_t since_ns, uint64_t now_ns)
{
	bool is_urgent = is_news_of_loss(receiver, body->sequence) || body->wants_ack;

	is_urgent |= ++receiver->unacknowledged * ACKS_PER_CREDIT >= receiver->credit;
	if (packet > receiver->echo) {
		receiver->echo = packet;
		receiver->echo_since_ns = since_ns;
	}
	receiver->ack_due_ns = MIN(receiver->ack_due_ns, now_ns + (is_urgent ? 0 : ACK_DELAY_NS));
}

void receiver_note_sounding(struct receiver *receiver, size_t bytes, uint64_t now_ns)
{
	receiver->sounded_bytes = MAX(receiver->sounded_bytes, bytes);
	receiver->ack_due_ns = now_ns;
}

struct held_segment *receiver_join(struct receiver *receiver, uint32_t sequence,
				   const struct slice *slice)
{
	if (sequence != receiver->next)
		return NULL;
	if (!receiver->sliced || receiver->sliced->size != slice->record_bytes) {
		forget_slices(receiver);
		receiver->sliced =
			pool_alloc(receiver->pool, sizeof(*receiver->sliced) + slice->record_bytes,
				   NEED_PROMISED);
		receiver->sliced->size = slice->record_bytes;
		receiver->missing_slices = (1U << slice_count(slice->record_bytes)) - 1;
	}
	memcpy(receiver->sliced->records + (size_t)slice->index * PACKET_SLICE_BYTES, slice->bytes,
	       slice_bytes(slice));
	receiver->missing_slices &= ~(1U << slice->index);
	return receiver->missing_slices ? NULL : receiver->sliced;
}

verdict receiver_hold(struct receiver *receiver, uint32_t sequence, const uint8_t *records,
		      size_t size)
{
	struct held_segment *before = TAILQ_LAST(&receiver->held, held_list);
	struct held_segment *segment;

	if (serial_before(sequence, receiver->next))
		return REMOTING_DUPLICATE;
	if (sequence - receiver->next >= (uint32_t)receiver->credit * RECEIVER_CREDIT_STRETCH)
		return REMOTING_NO_CREDIT;
	while (before && serial_before(sequence, before->sequence))
		before = TAILQ_PREV(before, held_list, in_order);
	if (before && before->sequence == sequence)
		return REMOTING_DUPLICATE;
	segment = pool_alloc(receiver->pool, sizeof(*segment) + size, NEED_ORDINARY);
	if (!segment)
		return REMOTING_NO_ROOM;
	segment->sequence = sequence;
	segment->size = (uint32_t)size;
	memcpy(segment->records, records, size);
	receiver->held_count++;
	if (before)
		TAILQ_INSERT_AFTER(&receiver->held, before, segment, in_order);
	else
		TAILQ_INSERT_HEAD(&receiver->held, segment, in_order);
	return ACCEPTED;
}

struct held_segment *receiver_advance(struct receiver *receiver)
{
	struct held_segment *first = TAILQ_FIRST(&receiver->held);

	forget_slices(receiver);
	receiver->next++;
	return first && first->sequence == receiver->next ? first : NULL;
}

void receiver_describe(const struct receiver *receiver, struct ack *ack, unsigned ranges_max)
{
	struct ack_range *last = NULL;
	struct held_segment *segment;

	ack->next = receiver->next;
	ack->echo = (uint32_t)receiver->echo;
	ack->credit = MIN(receiver->credit + receiver->held_count,
			  receiver->credit * (unsigned)RECEIVER_CREDIT_STRETCH);
	ack->range_count = 0;
	TAILQ_FOREACH(segment, &receiver->held, in_order) {
		uint16_t offset = (uint16_t)(segment->sequence - receiver->next);

		if (last && offset == last->offset + last->count) {
			last->count++;
			continue;
		}
		if (ack->range_count == ranges_max)
			break;
		last = &ack->ranges[ack->range_count++];
		*last = (struct ack_range){ offset, 1 };
	}
	ack->is_partial = segment != NULL;
}

void receiver_describe_alone(struct receiver *receiver, struct ack *ack, uint64_t now_ns)
{
	receiver_describe(receiver, ack, PACKET_RANGES_MAX);
	ack->delay_ns = MIN(now_ns - receiver->echo_since_ns, PACKET_DELAY_UNKNOWN - 1);
	ack->sounded_bytes = receiver->sounded_bytes;
	receiver->sounded_bytes = 0;
}

void receiver_acknowledged(struct receiver *receiver)
{
	receiver->unacknowledged = 0;
	receiver->ack_due_ns = TIME_NEVER;
}
