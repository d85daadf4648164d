#include "remoting/channel/channel.h"

#include "remoting/wire/pack.h"

#define SEGMENTS_PER_FLUSH 128
#define SEAL_BYTES (PACKET_HEADER_BYTES + AEAD_TAG_BYTES)
#define SLICE_BODY_BYTES (PACKET_PREAMBLE_BYTES + PACKET_SLICE_HEAD_BYTES + PACKET_SLICE_BYTES)

_Static_assert(SEAL_BYTES + SLICE_BODY_BYTES <= REMOTING_DATAGRAM_MIN_BYTES,
	       "a slice must fit any link");

static size_t record_room(size_t datagram_bytes)
{
	return (datagram_bytes - PACKET_OVERHEAD_BYTES) & ~(size_t)7;
}

void channel_open(struct channel *channel, const struct channel_config *config)
{
	size_t record_max_bytes = record_room(config->datagram_max_bytes);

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
	sounder_open(&channel->sounder, PACKET_OVERHEAD_BYTES + record_max_bytes);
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

static verdict receive_slice(struct channel *channel, uint64_t packet,
			     const struct packet_body *body, uint64_t now_ns)
{
	struct receiver *receiver = &channel->receiver;
	struct held_segment *whole;

	if (body->slice.record_bytes > channel->record_max_bytes)
		return REMOTING_OVERSIZED;
	whole = receiver_join(receiver, body->sequence, &body->slice);
	if (!whole && body->sequence == receiver->next)
		return ACCEPTED;
	receiver_note(receiver, packet, body, 0, now_ns);
	if (!whole)
		return REMOTING_DUPLICATE;
	return receive_segment(channel, body->sequence, whole->records, whole->size);
}

verdict channel_receive(struct channel *channel, const struct packet_header *header,
			const struct datagram *datagram, struct channel_scratch *scratch,
			uint64_t now_ns)
{
	size_t body_bytes = datagram->size - SEAL_BYTES;
	uint64_t since_ns = scratch->drained_ns - MIN(scratch->drained_ns, scratch->lag_ns);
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
	confirmed = sender_acknowledge(&channel->sender, &body.ack, now_ns - since_ns, now_ns);
	if (confirmed)
		channel->effects->confirm(channel, confirmed);
	if (UNLIKELY(body.ack.sounded_bytes))
		sounder_hear(&channel->sounder, body.ack.sounded_bytes);
	if (UNLIKELY(body.is_sounding))
		receiver_note_sounding(&channel->receiver, datagram->size, now_ns);
	if (!body.record_bytes)
		return body.slice.bytes ? receive_slice(channel, header->number, &body, now_ns)
					: ACCEPTED;
	receiver_note(&channel->receiver, header->number, &body, since_ns, now_ns);
	return receive_segment(channel, body.sequence, scratch->body + PACKET_PREAMBLE_BYTES,
			       body.record_bytes);
}

static uint8_t *reserve(struct channel *channel, size_t body_bytes)
{
	uint8_t *datagram;

	if (!guard_prepare(&channel->guard))
		return NULL;
	datagram = channel->effects->reserve(channel, SEAL_BYTES + body_bytes);
	if (!datagram)
		return NULL;
	counts_add(channel->counts, REMOTING_DATAGRAMS_SENT);
	counter_add(&channel->counts->counters[REMOTING_BYTES_SENT], SEAL_BYTES + body_bytes);
	return datagram;
}

/* Send a datagram that has frames and no segment. The frames follow room for the preamble. */
static bool send_frames(struct channel *channel, struct packet_body *body, uint8_t *bytes,
			size_t size)
{
	uint8_t *datagram = reserve(channel, size);

	if (!datagram)
		return false;
	packet_write_preamble(bytes, body);
	guard_seal(&channel->guard, datagram, bytes, size, body->ack.is_partial);
	return true;
}

static bool send_ack(struct channel *channel, uint64_t now_ns)
{
	uint8_t bytes[PACKET_PREAMBLE_BYTES + PACKET_FRAMES_MAX_BYTES];
	size_t size = PACKET_PREAMBLE_BYTES;
	struct packet_body body;

	body.sequence = 0;
	body.record_bytes = 0;
	body.wants_ack = false;
	receiver_describe_alone(&channel->receiver, &body.ack, now_ns);
	size += packet_write_ack(bytes + size, &body.ack);
	if (!send_frames(channel, &body, bytes, size))
		return false;
	receiver_acknowledged(&channel->receiver);
	return true;
}

/* One that the link has no room for is as good as lost. */
static void send_sounding(struct channel *channel, size_t datagram_bytes)
{
	size_t size = datagram_bytes - SEAL_BYTES;
	struct packet_body body = { 0 };
	uint8_t bytes[PACKET_MAX_BYTES];

	receiver_describe(&channel->receiver, &body.ack, 0);
	packet_write_sounding(bytes + PACKET_PREAMBLE_BYTES, size - PACKET_PREAMBLE_BYTES);
	send_frames(channel, &body, bytes, size);
}

bool channel_check_path(struct channel *channel)
{
	struct sounder *sounder = &channel->sounder;
	bool works = !sounder->is_check_open || sounder->checked_oldest != channel->sender.oldest;

	sounder->is_check_open = true;
	sounder->checked_oldest = channel->sender.oldest;
	send_sounding(channel, SOUNDER_SMALLEST_BYTES);
	return works;
}

static void note_sent(struct channel *channel, struct segment *segment, uint64_t now_ns)
{
	if (segment->sends)
		counts_add(channel->counts, REMOTING_RESENDS);
	sender_sent(&channel->sender, segment, channel->guard.sent, now_ns);
}

static bool send_slices(struct channel *channel, struct segment *segment, uint64_t now_ns)
{
	struct packet_body body = { .sequence = segment->sequence, .wants_ack = true };
	uint8_t bytes[SLICE_BODY_BYTES];

	receiver_describe(&channel->receiver, &body.ack, 0);
	for (; channel->next_slice < slice_count(segment->record_bytes); channel->next_slice++) {
		size_t at =
			PACKET_PREAMBLE_BYTES + (size_t)channel->next_slice * PACKET_SLICE_BYTES;
		struct slice slice = { segment->body + at, channel->next_slice,
				       segment->record_bytes };
		size_t size = packet_write_slice(bytes + PACKET_PREAMBLE_BYTES, &slice);

		if (!send_frames(channel, &body, bytes, PACKET_PREAMBLE_BYTES + size))
			return false;
	}
	channel->next_slice = 0;
	note_sent(channel, segment, now_ns);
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
	body.wants_ack = segment->sends || sender_wants_ack(&channel->sender, segment);
	receiver_describe(&channel->receiver, &body.ack, 0);
	packet_write_preamble(segment->body, &body);
	guard_seal(&channel->guard, datagram, segment->body, segment->body_bytes,
		   body.ack.is_partial);
	if (!body.ack.is_partial)
		receiver_acknowledged(&channel->receiver);
	note_sent(channel, segment, now_ns);
	return true;
}

/* Whether it was filled before the path was found to be narrow. */
static bool is_too_long(const struct channel *channel, const struct segment *segment)
{
	return (size_t)SEAL_BYTES + segment->body_bytes > channel->sounder.limit_bytes;
}

static bool send_due(struct channel *channel, uint64_t now_ns)
{
	struct sender *sender = &channel->sender;
	struct segment *oldest = STAILQ_FIRST(&sender->window);
	unsigned left = sender->counts[SEGMENT_DUE];

	for (struct segment *segment = oldest; left; segment = STAILQ_NEXT(segment, in_window)) {
		/* Everything waits for the oldest, so it does not wait for the window to drain. */
		bool is_exempt = segment == oldest && (sender->must_probe || !sender->resume_ns);

		if (segment->state != SEGMENT_DUE)
			continue;
		left--;
		if (!is_exempt && !sender_may_send(sender, now_ns))
			break;
		if (is_too_long(channel, segment))
			return segment != oldest || send_slices(channel, segment, now_ns);
		if (!send_segment(channel, segment, now_ns))
			return false;
	}
	return true;
}

static __attribute__((noinline)) void sound(struct channel *channel, uint64_t now_ns)
{
	const struct segment *oldest = STAILQ_FIRST(&channel->sender.window);
	size_t body_bytes = is_too_long(channel, oldest) ? SLICE_BODY_BYTES : oldest->body_bytes;
	size_t sizes[SOUNDER_SIZES_MAX];
	unsigned count = sounder_begin_round(&channel->sounder, SEAL_BYTES + body_bytes,
					     channel->sender.oldest_since_ns, now_ns, sizes);

	for (unsigned i = 0; i < count; i++)
		send_sounding(channel, sizes[i]);
	if (channel->sounder.news == PATH_NARROWED)
		sender_start_over(&channel->sender, now_ns);
}

/* @return A new segment in the window, or NULL if there is nothing to send or no room for it. */
static struct segment *next_segment(struct channel *channel, uint64_t now_ns)
{
	struct sender *sender = &channel->sender;
	size_t capacity = record_room(channel->sounder.limit_bytes);
	struct segment *segment;
	struct filling filling;
	uint8_t *records;
	size_t padded;

	if (!channel->has_backlog || sender->counts[SEGMENT_DUE] ||
	    !sender_has_room(sender, now_ns))
		return NULL;
	segment = sender_allocate(sender);
	if (!segment)
		return NULL;
	records = segment->body + PACKET_PREAMBLE_BYTES;
	channel->has_backlog = false;
	filling = channel->effects->fill(channel, records, capacity);
	channel->has_backlog |= filling.is_full;
	if (!filling.bytes) {
		sender_discard(sender, segment);
		return NULL;
	}
	/* Full datagrams are all of one size, so that the kernel can take them as one train. */
	padded = filling.is_full ? capacity : filling.bytes;
	memset(records + filling.bytes, 0, padded - filling.bytes);
	segment->is_full = filling.is_full;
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

	/* Even a link that is blocked for good has to be found out. */
	if (UNLIKELY(now_ns >= channel_sounding_ns(channel)))
		sound(channel, now_ns);
	/* Frames need a packet of their own. A plain acknowledgement rides on the first segment. */
	if ((receiver_has_gaps(receiver) || receiver->sounded_bytes) &&
	    receiver->ack_due_ns <= now_ns && !send_ack(channel, now_ns))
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
	if (receiver->ack_due_ns <= now_ns && !send_ack(channel, now_ns))
		return CHANNEL_BLOCKED;
	if (sent && UNLIKELY(now_ns >= channel->sounder.retry_ns)) {
		sounder_postpone_retry(&channel->sounder, now_ns);
		send_sounding(channel, channel->sounder.agreed_bytes);
	}
	return CHANNEL_DONE;
}
