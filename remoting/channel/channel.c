#include "remoting/channel/channel.h"

#include "remoting/wire/pack.h"

#define SEGMENTS_PER_FLUSH 128

void channel_open(struct channel *channel, const struct channel_config *config)
{
	size_t record_max_bytes = (config->datagram_max_bytes - PACKET_OVERHEAD_BYTES) & ~(size_t)7;

	*channel = (struct channel){
		.effects = config->effects,
		.counts = config->counts,
		.record_max_bytes = record_max_bytes,
		.guard = { .aead = config->aead,
			   .session = config->session,
			   .counts = config->counts,
			   .local_place = config->local_place,
			   .remote_place = config->remote_place },
	};
	sender_open(&channel->sender, config->pool,
		    PACKET_PREAMBLE_BYTES + record_max_bytes + PACK_SLACK_BYTES,
		    config->remote_credit);
	receiver_open(&channel->receiver, config->pool, config->local_credit);
}

uint64_t channel_close(struct channel *channel)
{
	guard_close(&channel->guard);
	receiver_close(&channel->receiver);
	return sender_close(&channel->sender);
}

static verdict receive_segment(struct channel *channel, uint32_t sequence, uint8_t *records,
			       size_t size)
{
	struct receiver *receiver = &channel->receiver;
	struct held_segment *held;
	bool is_sound;

	if (UNLIKELY(sequence != receiver->next))
		return receiver_hold(receiver, sequence, records, size);
	is_sound = channel->effects->deliver(channel, records, size);
	while ((held = receiver_advance(receiver))) {
		is_sound &= channel->effects->deliver(channel, held->records, held->size);
		receiver_release(receiver, held);
	}
	return is_sound ? ACCEPTED : REMOTING_MALFORMED;
}

verdict channel_receive(struct channel *channel, const struct packet_header *header,
			const struct datagram *datagram, struct channel_scratch *scratch,
			uint64_t now_ns)
{
	size_t body_bytes = datagram->size - PACKET_HEADER_BYTES - AEAD_TAG_BYTES;
	struct packet_body body;
	uint64_t confirmed;
	verdict seal;

	if (body_bytes > PACKET_PREAMBLE_BYTES + channel->record_max_bytes)
		return REMOTING_OVERSIZED;
	seal = guard_unseal(&channel->guard, header, datagram->data, body_bytes, scratch->body);
	if (seal != ACCEPTED)
		return seal;
	counts_add(channel->counts, REMOTING_DATAGRAMS_RECEIVED);
	if (!packet_read_body(scratch->body, body_bytes, &body) ||
	    !sender_can_accept(&channel->sender, &body.ack))
		return REMOTING_MALFORMED;
	body.ack.is_partial = header->ack_is_partial;
	confirmed = sender_acknowledge(&channel->sender, &body.ack, now_ns);
	if (confirmed)
		channel->effects->confirm(channel, confirmed);
	if (!body.record_bytes)
		return ACCEPTED;
	receiver_note(&channel->receiver, header->number, body.sequence, now_ns);
	return receive_segment(channel, body.sequence, scratch->body + PACKET_PREAMBLE_BYTES,
			       body.record_bytes);
}

static uint8_t *reserve(struct channel *channel, size_t body_bytes)
{
	uint8_t *datagram;

	if (!guard_prepare(&channel->guard))
		return NULL;
	datagram = channel->effects->reserve(channel,
					     PACKET_HEADER_BYTES + body_bytes + AEAD_TAG_BYTES);
	if (datagram)
		counts_add(channel->counts, REMOTING_DATAGRAMS_SENT);
	return datagram;
}

static bool send_ack(struct channel *channel)
{
	uint8_t bytes[PACKET_PREAMBLE_BYTES + PACKET_FRAMES_MAX_BYTES];
	size_t size = PACKET_PREAMBLE_BYTES;
	struct packet_body body;
	uint8_t *datagram;

	body.sequence = 0;
	body.record_bytes = 0;
	receiver_describe(&channel->receiver, &body.ack, PACKET_RANGES_MAX);
	packet_write_preamble(bytes, &body);
	size += packet_write_ranges(bytes + size, &body.ack);
	datagram = reserve(channel, size);
	if (!datagram)
		return false;
	guard_seal(&channel->guard, datagram, bytes, size, body.ack.is_partial);
	receiver_acknowledged(&channel->receiver);
	return true;
}

static bool send_segment(struct channel *channel, struct segment *segment, uint64_t now_ns)
{
	uint8_t *datagram = reserve(channel, segment->body_bytes);
	struct packet_body body;

	if (!datagram)
		return false;
	body.sequence = segment->sequence;
	body.record_bytes = segment->record_bytes;
	receiver_describe(&channel->receiver, &body.ack, 0);
	packet_write_preamble(segment->body, &body);
	guard_seal(&channel->guard, datagram, segment->body, segment->body_bytes,
		   body.ack.is_partial);
	if (!body.ack.is_partial)
		receiver_acknowledged(&channel->receiver);
	if (segment->sends)
		counts_add(channel->counts, REMOTING_RESENDS);
	sender_sent(&channel->sender, segment, channel->guard.sent, now_ns);
	return true;
}

static bool send_due(struct channel *channel, uint64_t now_ns)
{
	struct segment *segment = STAILQ_FIRST(&channel->sender.window);

	for (; channel->sender.due_count; segment = STAILQ_NEXT(segment, in_window))
		if (segment->is_due && !send_segment(channel, segment, now_ns))
			return false;
	return true;
}

/* @return A new segment in the window, or NULL if there is nothing to send or no room for it. */
static struct segment *next_segment(struct channel *channel, uint64_t now_ns)
{
	struct sender *sender = &channel->sender;
	struct segment *segment;
	struct filling filling;
	uint8_t *records;
	size_t padded;

	if (!channel->has_backlog || !sender_has_room(sender))
		return NULL;
	segment = sender_allocate(sender);
	if (!segment)
		return NULL;
	records = segment->body + PACKET_PREAMBLE_BYTES;
	channel->has_backlog = false;
	filling = channel->effects->fill(channel, records, channel->record_max_bytes);
	channel->has_backlog |= filling.is_full;
	if (!filling.bytes) {
		sender_discard(sender, segment);
		return NULL;
	}
	/* Full datagrams are all of one size, so that the kernel can take them as one train. */
	padded = filling.is_full ? channel->record_max_bytes : filling.bytes;
	memset(records + filling.bytes, 0, padded - filling.bytes);
	segment->messages = (uint16_t)filling.messages;
	segment->record_bytes = (uint16_t)filling.bytes;
	segment->body_bytes = (uint16_t)(PACKET_PREAMBLE_BYTES + padded);
	sender_add(sender, segment, now_ns);
	return segment;
}

enum channel_outcome channel_flush(struct channel *channel, uint64_t now_ns)
{
	const struct receiver *receiver = &channel->receiver;
	struct segment *segment;
	unsigned sent = 0;

	/* Ranges need a packet of their own. A plain acknowledgement rides on the first segment. */
	if (receiver_has_gaps(receiver) && receiver->ack_due_ns <= now_ns && !send_ack(channel))
		return CHANNEL_BLOCKED;
	sender_check_time(&channel->sender, now_ns);
	if (!send_due(channel, now_ns))
		return CHANNEL_BLOCKED;
	while ((segment = next_segment(channel, now_ns))) {
		if (!send_segment(channel, segment, now_ns))
			return CHANNEL_BLOCKED;
		if (++sent == SEGMENTS_PER_FLUSH)
			return CHANNEL_MORE;
	}
	if (receiver->ack_due_ns <= now_ns && !send_ack(channel))
		return CHANNEL_BLOCKED;
	return CHANNEL_DONE;
}
