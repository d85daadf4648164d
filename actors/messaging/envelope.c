#include "actors/messaging/envelope.h"

#include <assert.h>

#include "actors/memory/buffer.h"

/* Followed by any extras, by the payload unless that is in the buffer, and by the path. */
struct wrapper {
	uint32_t size;
	uint16_t path_size;
	bool is_signal;
	bool has_extras;
	uint32_t type;
	uint32_t marker;
	brant_ref sender;
	brant_ref to;
	struct buffer *buffer;
};
static_assert(offsetof(struct wrapper, marker) == offsetof(struct brant_envelope, msg.size),
	      "the marker is what tells the two kinds apart");

struct extras {
	brant_ref receipt;
	uint64_t author;
	uint64_t mark;
};

static bool has_extras(const struct parcel *parcel)
{
	return parcel->receipt.cell | parcel->author | parcel->mark;
}

static size_t inline_bytes(uint32_t size)
{
	return size > BRANT_INLINE_MAX ? 0 : align_up(size, 8);
}

static size_t wrapped_bytes(const struct parcel *parcel)
{
	return sizeof(struct wrapper) + (has_extras(parcel) ? sizeof(struct extras) : 0) +
	       inline_bytes(parcel->size) + align_up(parcel->path ? parcel->path_size : 0, 8);
}

struct parcel parcel_of(const brant_msg *msg, brant_ref to)
{
	return (struct parcel){ .to = to,
				.type = msg->type,
				.size = msg->size,
				.sender = msg->sender,
				.data = brant_msg_data(msg),
				.buffer =
					msg->size > BRANT_INLINE_MAX
						? ((const struct large_payload *)(msg + 1))->buffer
						: NULL };
}

bool parcel_hold(struct parcel *parcel, struct pool *pool, enum need need)
{
	if (parcel->size <= BRANT_INLINE_MAX) {
		parcel->buffer = NULL;
	} else if (parcel->buffer && parcel->data == parcel->buffer->data) {
		buffer_hold(parcel->buffer);
	} else {
		parcel->buffer = buffer_create(pool, parcel->size, need);
		if (!parcel->buffer)
			return false;
		parcel->data = memcpy(parcel->buffer->data, parcel->data, parcel->size);
	}
	return true;
}

size_t envelope_read(const struct brant_envelope *envelope, uint64_t place, struct parcel *parcel)
{
	const struct wrapper *wrapper = (const struct wrapper *)envelope;
	const struct extras *extras = (const struct extras *)(wrapper + 1);
	const char *body;

	if (envelope_is_plain(envelope)) {
		*parcel = parcel_of(&envelope->msg, (brant_ref){ place, envelope->cell });
		return envelope_plain_bytes(envelope->msg.size);
	}
	body = (const char *)(extras + wrapper->has_extras);
	*parcel = (struct parcel){
		.to = wrapper->to,
		.path = wrapper->path_size ? body + inline_bytes(wrapper->size) : NULL,
		.path_size = wrapper->path_size,
		.is_signal = wrapper->is_signal,
		.type = wrapper->type,
		.size = wrapper->size,
		.sender = wrapper->sender,
		.data = wrapper->buffer ? wrapper->buffer->data : body,
		.buffer = wrapper->buffer,
	};
	if (wrapper->has_extras) {
		parcel->receipt = extras->receipt;
		parcel->author = extras->author;
		parcel->mark = extras->mark;
	}
	return wrapped_bytes(parcel);
}

static bool fits_plain(const struct parcel *parcel, uint64_t place)
{
	return !parcel->path && !parcel->is_signal && parcel->size <= BRANT_INLINE_MAX &&
	       !brant_is_control(parcel->type) && !has_extras(parcel) &&
	       parcel->to.place == place && place != 0;
}

size_t envelope_bytes(const struct parcel *parcel, uint64_t place)
{
	return fits_plain(parcel, place) ? envelope_plain_bytes(parcel->size)
					 : wrapped_bytes(parcel);
}

void envelope_write(struct brant_envelope *envelope, const struct parcel *parcel, uint64_t place)
{
	char *body = (char *)(envelope + 1);

	if (fits_plain(parcel, place)) {
		*envelope =
			(struct brant_envelope){ parcel->to.cell,
						 { parcel->type, parcel->size, parcel->sender } };
	} else {
		struct wrapper *wrapper = (struct wrapper *)envelope;

		*wrapper = (struct wrapper){
			.size = parcel->size,
			.path_size = parcel->path ? parcel->path_size : 0,
			.is_signal = parcel->is_signal,
			.has_extras = has_extras(parcel),
			.type = parcel->type,
			.marker = ENVELOPE_WRAPPED,
			.sender = parcel->sender,
			.to = parcel->to,
			.buffer = parcel->size > BRANT_INLINE_MAX ? parcel->buffer : NULL,
		};
		body = (char *)(wrapper + 1);
		if (wrapper->has_extras) {
			*(struct extras *)body =
				(struct extras){ parcel->receipt, parcel->author, parcel->mark };
			body += sizeof(struct extras);
		}
		if (parcel->path)
			memcpy(body + inline_bytes(parcel->size), parcel->path, parcel->path_size);
	}
	if (parcel->size && parcel->size <= BRANT_INLINE_MAX)
		memcpy(body, parcel->data, parcel->size);
}

size_t msg_bytes(uint32_t size)
{
	return sizeof(brant_msg) + (size > BRANT_INLINE_MAX ? sizeof(struct large_payload) : size);
}

void msg_write(brant_msg *msg, const struct parcel *parcel)
{
	*msg = (brant_msg){ parcel->type, parcel->size, parcel->sender };
	if (parcel->size > BRANT_INLINE_MAX)
		*(struct large_payload *)(msg + 1) =
			(struct large_payload){ parcel->data, parcel->buffer };
	else if (parcel->size)
		memcpy(msg + 1, parcel->data, parcel->size);
}
