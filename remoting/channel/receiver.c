#include "remoting/channel/receiver.h"

/* How long an acknowledgement waits for a packet to ride on, and for how much of the credit. */
#define ACK_DELAY_NS BRANT_US(100)
#define ACKS_PER_CREDIT 8

void receiver_open(struct receiver *receiver, struct pool *pool, uint16_t credit)
{
	*receiver = (struct receiver){ .pool = pool, .credit = credit, .ack_due_ns = TIME_NEVER };
	TAILQ_INIT(&receiver->held);
}

void receiver_release(struct receiver *receiver, struct held_segment *segment)
{
	TAILQ_REMOVE(&receiver->held, segment, in_order);
	pool_free(receiver->pool, segment, sizeof(*segment) + segment->size);
}

void receiver_close(struct receiver *receiver)
{
	while (receiver_has_gaps(receiver))
		receiver_release(receiver, TAILQ_FIRST(&receiver->held));
}

void receiver_note(struct receiver *receiver, uint64_t packet, uint32_t sequence, uint64_t now_ns)
{
	bool is_urgent = ++receiver->unacknowledged * ACKS_PER_CREDIT >= receiver->credit ||
			 sequence != receiver->next || receiver_has_gaps(receiver);

	receiver->echo = MAX(receiver->echo, packet);
	receiver->ack_due_ns = MIN(receiver->ack_due_ns, now_ns + (is_urgent ? 0 : ACK_DELAY_NS));
}

verdict receiver_hold(struct receiver *receiver, uint32_t sequence, const uint8_t *records,
		      size_t size)
{
	struct held_segment *before = TAILQ_LAST(&receiver->held, held_list);
	struct held_segment *segment;

	if (serial_before(sequence, receiver->next))
		return REMOTING_DUPLICATE;
	if (sequence - receiver->next >= receiver->credit)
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
	if (before)
		TAILQ_INSERT_AFTER(&receiver->held, before, segment, in_order);
	else
		TAILQ_INSERT_HEAD(&receiver->held, segment, in_order);
	return ACCEPTED;
}

struct held_segment *receiver_advance(struct receiver *receiver)
{
	struct held_segment *first = TAILQ_FIRST(&receiver->held);

	receiver->next++;
	return first && first->sequence == receiver->next ? first : NULL;
}

void receiver_describe(const struct receiver *receiver, struct ack *ack, unsigned ranges_max)
{
	struct ack_range *last = NULL;
	struct held_segment *segment;

	ack->next = receiver->next;
	ack->echo = (uint32_t)receiver->echo;
	ack->credit = receiver->credit;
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

void receiver_acknowledged(struct receiver *receiver)
{
	receiver->unacknowledged = 0;
	receiver->ack_due_ns = TIME_NEVER;
}
