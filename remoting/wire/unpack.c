#include "remoting/wire/unpack.h"

#include "actors/memory/buffer.h"

struct assembly {
	struct parcel parcel;
	brant_reason refusal; /* If there is one, the payload is not kept. */
	size_t progress;
	char path[];
};

struct reader {
	struct unpacker *unpacker;
	uint8_t *cursor;
	const uint8_t *end;
	struct record_memory memory;
	size_t path_size;
	char path[BRANT_PATH_MAX]; /* A copy, since envelopes are built over what was read. */
};

/* Step over @p size bytes and their padding. @return Them, or NULL if the segment ends first. */
static inline uint8_t *take(struct reader *reader, size_t size)
{
	uint8_t *bytes = reader->cursor;
	size_t padded = align_up(size, RECORD_WORD_BYTES);

	if (padded > (size_t)(reader->end - bytes))
		return NULL;
	reader->cursor += padded;
	return bytes;
}

static inline bool take_field(struct reader *reader, uint64_t is_present, uint64_t *field)
{
	const uint8_t *word;

	if (!is_present)
		return true;
	word = take(reader, RECORD_WORD_BYTES);
	if (word)
		*field = load64(word);
	return word;
}

static bool take_path(struct reader *reader, size_t size)
{
	const uint8_t *path;

	if (!size)
		return reader->path_size;
	path = size < BRANT_PATH_MAX ? take(reader, size) : NULL;
	if (!path)
		return false;
	memcpy(reader->path, path, size);
	reader->path_size = size;
	return true;
}

static uint64_t local_place(const struct unpacker *unpacker, unsigned worker)
{
	return place_make(place_incarnation(unpacker->to_place), worker);
}

static void deliver_parcel(const struct unpacker *unpacker, const struct parcel *parcel)
{
	if (unpacker->announce)
		unpacker->announce(unpacker->sink->ctx, parcel);
	unpacker->sink->deliver_parcel(unpacker->sink->ctx, parcel);
}

static void assembly_free(struct unpacker *unpacker, unsigned stream)
{
	struct assembly *assembly = unpacker->assemblies[stream];
	struct pool *pool = unpacker->sink->pool;

	if (!assembly)
		return;
	buffer_release(pool, assembly->parcel.buffer);
	pool_free(pool, assembly, sizeof(*assembly) + assembly->parcel.path_size);
	unpacker->assemblies[stream] = NULL;
}

void unpacker_close(struct unpacker *unpacker)
{
	for (unsigned stream = 0; stream < RECORD_STREAMS; stream++)
		assembly_free(unpacker, stream);
}

static void assembly_make_room(struct assembly *assembly, const struct unpack_sink *sink)
{
	struct parcel *parcel = &assembly->parcel;

	if (!parcel->is_signal && parcel->size > sink->message_max_bytes) {
		assembly->refusal = BRANT_REASON_TOO_LARGE;
		return;
	}
	/* One that was split only to fill a datagram fares no worse than one that was not. */
	parcel->buffer =
		buffer_create(sink->pool, parcel->size,
			      parcel->size <= BRANT_INLINE_MAX ? NEED_PROMISED : NEED_ORDINARY);
	if (parcel->buffer)
		parcel->data = parcel->buffer->data;
	else
		assembly->refusal = BRANT_REASON_OVER_BUDGET;
}

static bool assembly_begin(struct unpacker *unpacker, unsigned stream, const uint8_t *address)
{
	const struct parcel parcel = {
		.type = load32(address),
		.size = load32(address + 4),
		.to = { local_place(unpacker, load16(address + 32)), load64(address + 8) },
		.sender = { .cell = load64(address + 16), .place = load64(address + 24) },
		.path_size = load16(address + 34),
		.is_signal = load32(address + 36) & RECORD_FLAG_SIGNAL,
	};
	struct assembly *assembly;

	if (unpacker->assemblies[stream] || parcel.path_size >= BRANT_PATH_MAX ||
	    (parcel.is_signal && parcel.size > RECORD_SIGNAL_MAX_BYTES))
		return false;
	assembly = pool_alloc(unpacker->sink->pool, sizeof(*assembly) + parcel.path_size,
			      NEED_PROMISED);
	*assembly = (struct assembly){ .parcel = parcel };
	if (parcel.path_size)
		assembly->parcel.path = assembly->path;
	assembly_make_room(assembly, unpacker->sink);
	unpacker->assemblies[stream] = assembly;
	return true;
}

static void assembly_finish(struct unpacker *unpacker, unsigned stream)
{
	const struct unpack_sink *sink = unpacker->sink;
	struct parcel parcel = unpacker->assemblies[stream]->parcel;

	if (parcel.size <= BRANT_INLINE_MAX)
		parcel.buffer = NULL;
	if (unpacker->assemblies[stream]->refusal)
		sink->reject(sink->ctx, &parcel, unpacker->assemblies[stream]->refusal);
	else
		deliver_parcel(unpacker, &parcel);
	assembly_free(unpacker, stream);
}

static bool assembly_add(struct unpacker *unpacker, unsigned stream, const uint8_t *piece,
			 size_t size)
{
	struct assembly *assembly = unpacker->assemblies[stream];
	size_t path_size = assembly->parcel.path_size;
	size_t left = path_size + assembly->parcel.size - assembly->progress;
	size_t of_path =
		assembly->progress < path_size ? MIN(size, path_size - assembly->progress) : 0;

	if (size > left)
		return false;
	if (of_path)
		memcpy(assembly->path + assembly->progress, piece, of_path);
	if (size > of_path && !assembly->refusal)
		memcpy(assembly->parcel.buffer->data + (assembly->progress + of_path - path_size),
		       piece + of_path, size - of_path);
	assembly->progress += size;
	if (size == left)
		assembly_finish(unpacker, stream);
	return true;
}

static bool read_first_fragment(struct unpacker *unpacker, unsigned stream, const uint8_t *bytes,
				size_t size)
{
	uint32_t flags = size >= RECORD_ADDRESS_BYTES ? load32(bytes + 36) : 0;
	size_t head_bytes = record_address_bytes(flags);
	struct parcel *parcel;

	if (size < head_bytes || !assembly_begin(unpacker, stream, bytes))
		return false;
	parcel = &unpacker->assemblies[stream]->parcel;
	if (flags & RECORD_FLAG_RECEIPT && !parcel->is_signal)
		parcel->receipt = (brant_ref){ .cell = load64(bytes + RECORD_ADDRESS_BYTES),
					       .place = load64(bytes + RECORD_ADDRESS_BYTES + 8) };
	if (flags & RECORD_FLAG_MARK && !parcel->is_signal)
		parcel->mark = load64(bytes + head_bytes - RECORD_WORD_BYTES);
	return assembly_add(unpacker, stream, bytes + head_bytes, size - head_bytes);
}

static bool read_long(struct reader *reader, uint64_t head)
{
	struct unpacker *unpacker = reader->unpacker;
	unsigned stream = (head >> RECORD_STREAM_SHIFT) % RECORD_STREAMS;
	size_t size = (uint16_t)head;
	const uint8_t *bytes = take(reader, size);

	if (!bytes)
		return false;
	switch ((uint16_t)(head >> RECORD_KIND_SHIFT)) {
	case RECORD_FIRST_FRAGMENT:
		return read_first_fragment(unpacker, stream, bytes, size);
	case RECORD_NEXT_FRAGMENT:
		return unpacker->assemblies[stream] && assembly_add(unpacker, stream, bytes, size);
	default:
		return true;
	}
}

static inline size_t head_size(uint64_t head)
{
	return (head >> RECORD_SIZE_SHIFT) & RECORD_SIZE_MASK;
}

static inline uint64_t head_cell(uint64_t head, uint64_t context)
{
	return (head & RECORD_CELL_MASK) | (context >> RECORD_CONTEXT_CELL_SHIFT) << 48;
}

static inline void deliver_in_place(const struct unpack_sink *sink, uint8_t *payload, uint64_t head,
				    size_t size, const struct record_memory *memory)
{
	struct brant_envelope *envelope = (struct brant_envelope *)payload - 1;

	envelope->cell = head_cell(head, memory->context);
	envelope->msg.type = (uint32_t)memory->context;
	envelope->msg.size = (uint32_t)size;
	envelope->msg.sender.place = memory->sender.place;
	envelope->msg.sender.cell = memory->sender.cell;
	sink->deliver(sink->ctx, envelope);
}

/* Hand over the records from @p cursor on that are bare heads of this size. @return The next. */
static inline uint8_t *read_run(const struct reader *reader, uint8_t *cursor, size_t size)
{
	const struct unpack_sink *sink = reader->unpacker->sink;
	const struct record_memory *memory = &reader->memory;

	if (cursor == reader->end || load64(cursor) >> RECORD_SIZE_SHIFT != size ||
	    !sink->deliver_run)
		return cursor;
	return sink->deliver_run(
		sink->ctx,
		&(struct message_run){ .like = { (uint32_t)memory->context,
						 (uint32_t)size,
						 { memory->sender.place, memory->sender.cell } },
				       .cell_top = head_cell(0, memory->context),
				       .next = cursor,
				       .end = reader->end });
}

/* The records that are only a head and a payload, after one of @p size for an actor on this lcore.
 */
static inline void read_alike(struct reader *reader, size_t size, size_t size_max)
{
	const struct unpack_sink *sink = reader->unpacker->sink;
	const uint8_t *end = reader->end;
	uint8_t *cursor = reader->cursor;

	while ((cursor = read_run(reader, cursor, size)) < end) {
		uint64_t head = load64(cursor);
		size_t padded;

		size = head >> RECORD_SIZE_SHIFT; /* Any flag makes it too large. */
		padded = align_up(size, RECORD_WORD_BYTES);
		if (UNLIKELY(size > size_max || padded >= (size_t)(end - cursor)))
			break;
		deliver_in_place(sink, cursor + RECORD_WORD_BYTES, head, size, &reader->memory);
		cursor += RECORD_WORD_BYTES + padded;
	}
	reader->cursor = cursor;
}

static void deliver_short(struct reader *reader, uint8_t *payload, uint64_t head)
{
	const struct unpack_sink *sink = reader->unpacker->sink;
	uint64_t context = reader->memory.context;
	uint64_t place = local_place(reader->unpacker, context >> RECORD_CONTEXT_WORKER_SHIFT);
	size_t size = head_size(head);
	struct parcel parcel;

	if (!(head & RECORD_BY_PATH) && place == reader->unpacker->to_place &&
	    size <= sink->message_max_bytes && !reader->unpacker->announce) {
		deliver_in_place(sink, payload, head, size, &reader->memory);
		read_alike(reader, size, MIN(sink->message_max_bytes, BRANT_INLINE_MAX));
		return;
	}
	parcel = (struct parcel){ .type = (uint32_t)context,
				  .size = (uint32_t)size,
				  .sender = reader->memory.sender,
				  .data = payload };
	if (head & RECORD_BY_PATH) {
		parcel.path = reader->path;
		parcel.path_size = (uint32_t)reader->path_size;
	} else {
		parcel.to = (brant_ref){ place, head_cell(head, context) };
	}
	if (size > sink->message_max_bytes)
		sink->reject(sink->ctx, &parcel, BRANT_REASON_TOO_LARGE);
	else
		deliver_parcel(reader->unpacker, &parcel);
}

static bool read_short(struct reader *reader, uint64_t head)
{
	struct record_memory *memory = &reader->memory;
	uint8_t *payload;

	if (head_size(head) > BRANT_INLINE_MAX ||
	    !take_field(reader, head & RECORD_HAS_CONTEXT, &memory->context) ||
	    !take_field(reader, head & RECORD_HAS_SENDER_CELL, &memory->sender.cell) ||
	    !take_field(reader, head & RECORD_HAS_SENDER_PLACE, &memory->sender.place) ||
	    (head & RECORD_BY_PATH && !take_path(reader, head & RECORD_CELL_MASK)))
		return false;
	payload = take(reader, head_size(head));
	if (payload)
		deliver_short(reader, payload, head);
	return payload;
}

bool unpack_segment(struct unpacker *unpacker, uint8_t *records, size_t size)
{
	struct reader reader; /* Field by field, to leave the path alone. */
	const uint8_t *word;

	reader.unpacker = unpacker;
	reader.cursor = records;
	reader.end = records + size;
	record_memory_start(&reader.memory, unpacker->from_place, unpacker->to_place);
	reader.path_size = 0;
	while ((word = take(&reader, RECORD_WORD_BYTES))) {
		uint64_t head = load64(word);

		if (!(head & RECORD_IS_LONG ? read_long(&reader, head)
					    : read_short(&reader, head))) {
			unpacker_close(unpacker);
			return false;
		}
	}
	return true;
}
