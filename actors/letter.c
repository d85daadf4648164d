#include "actors/letter.h"

#include "actors/buffer.h"

static size_t letter_bytes(uint32_t size)
{
	return offsetof(struct letter, msg) + msg_bytes(size);
}

struct letter *letter_create(struct pool *pool, const struct parcel *parcel, uint64_t tag,
			     enum need need)
{
	struct parcel held = *parcel;
	struct letter *letter;

	if (!parcel_hold(&held, pool, need))
		return NULL;
	letter = pool_alloc(pool, letter_bytes(held.size), need);
	if (!letter) {
		buffer_release(pool, held.buffer);
		return NULL;
	}
	letter->tag = tag;
	letter->is_signal = held.is_signal;
	msg_write(&letter->msg, &held);
	return letter;
}

void letter_free(struct pool *pool, struct letter *letter)
{
	if (!letter)
		return;
	if (letter->msg.size > BRANT_INLINE_MAX)
		buffer_release(pool, parcel_of(&letter->msg, BRANT_NOBODY).buffer);
	pool_free(pool, letter, letter_bytes(letter->msg.size));
}

struct parcel letter_parcel(const struct letter *letter, brant_ref to)
{
	struct parcel parcel = parcel_of(&letter->msg, to);

	parcel.is_signal = letter->is_signal;
	return parcel;
}
