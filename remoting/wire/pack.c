#include "remoting/wire/pack.h"

#define COPY_STEP_BYTES 16

void packer_start(struct packer *packer, uint8_t *records, size_t capacity, uint64_t from_place,
		  uint64_t to_place)
{
	*packer = (struct packer){
		.cursor = records,
		.limit = records + capacity,
		/* Splitting a message costs a copy, and not splitting it costs padding. */
		.fragment_min_bytes = capacity / 4,
		.worker = place_worker(to_place),
	};
	record_memory_start(&packer->memory, from_place, to_place);
}

static size_t packer_room(const struct packer *packer)
{
	return packer->limit - packer->cursor;
}

static void put_word(struct packer *packer, uint64_t word)
{
	store64(packer->cursor, word);
	packer->cursor += RECORD_WORD_BYTES;
}

static void put_bytes(struct packer *packer, const void *bytes, size_t size)
{
	if (size)
		memcpy(packer->cursor, bytes, size);
	packer->cursor += size;
}

static void put_padding(struct packer *packer, size_t after_bytes)
{
	while (after_bytes++ % RECORD_WORD_BYTES)
		*packer->cursor++ = 0;
}

/* Write a head and the fields that changed, if @p rest_bytes more will fit after them. */
static inline bool put_head(struct packer *packer, uint64_t head, struct record_memory fields,
			    size_t rest_bytes)
{
	bool has_context = fields.context != packer->memory.context;
	bool has_cell = fields.sender.cell != packer->memory.sender.cell;
	bool has_place = fields.sender.place != packer->memory.sender.place;
	size_t words = 1 + has_context + has_cell + has_place;

	if (words * RECORD_WORD_BYTES + rest_bytes > packer_room(packer))
		return false;
	put_word(packer, head | has_context * RECORD_HAS_CONTEXT |
				 has_cell * RECORD_HAS_SENDER_CELL |
				 has_place * RECORD_HAS_SENDER_PLACE);
	if (has_context)
		put_word(packer, fields.context);
	if (has_cell)
		put_word(packer, fields.sender.cell);
	if (has_place)
		put_word(packer, fields.sender.place);
	packer->memory.context = fields.context;
	packer->memory.sender.place = fields.sender.place;
	packer->memory.sender.cell = fields.sender.cell;
	return true;
}

static inline uint64_t short_head(uint64_t target, size_t size)
{
	return (target & RECORD_CELL_MASK) | (uint64_t)size << RECORD_SIZE_SHIFT;
}

static inline void copy_payload(uint8_t *to, const uint8_t *from, size_t size)
{
	if (__builtin_constant_p(size) && size % RECORD_WORD_BYTES == 0) {
		memcpy(to, from, size);
		return;
	}
	for (size_t at = 0; at < size; at += COPY_STEP_BYTES) {
		memcpy(to + at, from + at, COPY_STEP_BYTES);
		/* Keeps the loop from becoming a call, which costs more than a few steps. */
		__asm__("" : "+r"(at));
	}
	/* A lane's padding is whatever was there before, which is not for the peer to see. */
	store64(to + size, 0);
}

/*
 * The envelopes that differ from the one before only in the head's part of a cell. Their @p size is
 * a guess that is checked, so finding the next one waits for no load.
 */
static inline __attribute__((always_inline)) const char *
pack_alike_of(size_t size, struct packer *packer, const char *entry, const char *end,
	      unsigned *count)
{
	const uint64_t type_and_size = (uint32_t)packer->memory.context | (uint64_t)size << 32;
	const uint64_t cell_top = (packer->memory.context >> RECORD_CONTEXT_CELL_SHIFT) << 48;
	const size_t padded = align_up(size, RECORD_WORD_BYTES);
	const brant_ref sender = packer->memory.sender;
	const uint8_t *limit = packer->limit;
	uint8_t *cursor = packer->cursor;
	unsigned packed = 0;

	for (; entry < end && padded < (size_t)(limit - cursor); packed++) {
		const struct brant_envelope *envelope = (const struct brant_envelope *)entry;
		uint64_t cell = envelope->cell ^ cell_top;

		if (UNLIKELY(load64((const uint8_t *)&envelope->msg) != type_and_size ||
			     cell > RECORD_CELL_MASK || envelope->msg.sender.cell != sender.cell ||
			     envelope->msg.sender.place != sender.place))
			break;
		store64(cursor, cell | (uint64_t)size << RECORD_SIZE_SHIFT);
		copy_payload(cursor + RECORD_WORD_BYTES, (const uint8_t *)(envelope + 1), size);
		cursor += RECORD_WORD_BYTES + padded;
		entry += sizeof(*envelope) + padded;
	}
	packer->cursor = cursor;
	*count += packed;
	return entry;
}

/* The commonest sizes are copied without a loop. */
static const char *pack_alike(size_t size, struct packer *packer, const char *entry,
			      const char *end, unsigned *count)
{
	switch (size) {
	case 8:
		return pack_alike_of(8, packer, entry, end, count);
	case 16:
		return pack_alike_of(16, packer, entry, end, count);
	case 24:
		return pack_alike_of(24, packer, entry, end, count);
	case 32:
		return pack_alike_of(32, packer, entry, end, count);
	default:
		return pack_alike_of(size, packer, entry, end, count);
	}
}

const char *pack_envelopes(struct packer *packer, const char *entry, const char *end,
			   unsigned *count)
{
	while (entry < end && envelope_is_plain((const struct brant_envelope *)entry)) {
		const struct brant_envelope *envelope = (const struct brant_envelope *)entry;
		size_t size = envelope->msg.size;
		size_t padded = align_up(size, RECORD_WORD_BYTES);
		struct record_memory fields = {
			record_context(envelope->msg.type, envelope->cell, packer->worker),
			envelope->msg.sender,
		};

		if (!put_head(packer, short_head(envelope->cell, size), fields, padded))
			break;
		copy_payload(packer->cursor, (const uint8_t *)(envelope + 1), size);
		packer->cursor += padded;
		++*count;
		entry += sizeof(*envelope) + padded;
		if (entry < end && ((const struct brant_envelope *)entry)->msg.size == size)
			entry = pack_alike(size, packer, entry, end, count);
	}
	return entry;
}

bool packer_is_full_for(const struct packer *packer, const char *entry)
{
	const struct brant_envelope *envelope = (const struct brant_envelope *)entry;
	size_t room = packer_room(packer);

	return envelope_is_plain(envelope) && room < packer->fragment_min_bytes &&
	       room < RECORD_WORD_BYTES + envelope->msg.size;
}

static size_t path_bytes(const struct parcel *parcel)
{
	return parcel->path ? parcel->path_size : 0;
}

static bool pack_short(struct packer *packer, const struct parcel *parcel)
{
	size_t path_size = path_bytes(parcel);
	struct record_memory fields = { .sender = parcel->sender };
	uint64_t head;

	if (path_size) {
		if (path_size == packer->path_size &&
		    !memcmp(parcel->path, packer->path, path_size))
			path_size = 0;
		head = short_head(path_size, parcel->size) | RECORD_BY_PATH;
		fields.context = (packer->memory.context & ~(uint64_t)UINT32_MAX) | parcel->type;
	} else {
		head = short_head(parcel->to.cell, parcel->size);
		fields.context = record_context(parcel->type, parcel->to.cell,
						place_worker(parcel->to.place));
	}
	if (!put_head(packer, head, fields,
		      align_up(path_size, RECORD_WORD_BYTES) +
			      align_up(parcel->size, RECORD_WORD_BYTES)))
		return false;
	if (path_size) {
		packer->path = packer->cursor;
		packer->path_size = path_size;
		put_bytes(packer, parcel->path, path_size);
		put_padding(packer, path_size);
	}
	put_bytes(packer, parcel->data, parcel->size);
	put_padding(packer, parcel->size);
	return true;
}

static uint32_t flags_of(const struct parcel *parcel)
{
	return (parcel->is_signal ? RECORD_FLAG_SIGNAL : 0) |
	       (parcel->receipt.cell ? RECORD_FLAG_RECEIPT : 0) |
	       (parcel->mark ? RECORD_FLAG_MARK : 0);
}

static void put_address(struct packer *packer, const struct parcel *parcel)
{
	brant_ref to = parcel->path ? BRANT_NOBODY : parcel->to;
	uint64_t flags = flags_of(parcel);

	put_word(packer, parcel->type | (uint64_t)parcel->size << 32);
	put_word(packer, to.cell);
	put_word(packer, parcel->sender.cell);
	put_word(packer, parcel->sender.place);
	put_word(packer, place_worker(to.place) | path_bytes(parcel) << 16 | flags << 32);
	if (parcel->receipt.cell) {
		put_word(packer, parcel->receipt.cell);
		put_word(packer, parcel->receipt.place);
	}
	if (parcel->mark)
		put_word(packer, parcel->mark);
}

/* Write @p size bytes, from @p offset on, of the path followed by the payload. */
static void put_piece(struct packer *packer, const struct parcel *parcel, size_t offset,
		      size_t size)
{
	size_t path_size = path_bytes(parcel);
	size_t of_path = offset < path_size ? MIN(size, path_size - offset) : 0;

	if (of_path)
		put_bytes(packer, parcel->path + offset, of_path);
	if (size > of_path)
		put_bytes(packer, (const uint8_t *)parcel->data + (offset + of_path - path_size),
			  size - of_path);
	put_padding(packer, size);
}

static bool pack_fragment(struct packer *packer, const struct parcel *parcel, size_t *progress)
{
	size_t address_bytes = *progress ? 0 : record_address_bytes(flags_of(parcel));
	uint64_t kind = *progress ? RECORD_NEXT_FRAGMENT : RECORD_FIRST_FRAGMENT;
	size_t head_bytes = RECORD_WORD_BYTES + address_bytes;
	size_t left = path_bytes(parcel) + parcel->size - *progress;
	size_t room = packer_room(packer);
	size_t piece;

	if (head_bytes + left > room && room < packer->fragment_min_bytes)
		return false;
	piece = MIN(left, room - head_bytes);
	put_word(packer, RECORD_IS_LONG | (uint64_t)packer->stream << RECORD_STREAM_SHIFT |
				 kind << RECORD_KIND_SHIFT | (address_bytes + piece));
	if (address_bytes)
		put_address(packer, parcel);
	put_piece(packer, parcel, *progress, piece);
	*progress = piece == left ? 0 : *progress + piece;
	return piece == left;
}

bool pack_parcel(struct packer *packer, const struct parcel *parcel, size_t *progress)
{
	if (!*progress && !parcel->is_signal && !(parcel->receipt.cell | parcel->mark) &&
	    parcel->size <= BRANT_INLINE_MAX && pack_short(packer, parcel))
		return true;
	return pack_fragment(packer, parcel, progress);
}
