#include "actors/memory/letter.h"

#include "actors/memory/buffer.h"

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
	letter->mark = held.mark;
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
	parcel.mark = letter->mark;
	return parcel;
}

struct shared_letter *shared_letter_create(struct pool *pool, const struct parcel *parcel,
					   enum need need)
{
	struct letter *letter = letter_create(pool, parcel, 0, need);
	struct shared_letter *shared = letter ? pool_alloc(pool, sizeof(*shared), need) : NULL;

	if (shared)
		*shared = (struct shared_letter){ 1, letter };
	else
		letter_free(pool, letter);
	return shared;
}

void shared_letter_hold(struct shared_letter *shared)
{
	atomic_fetch_add_explicit(&shared->holders, 1, memory_order_relaxed);
}

void shared_letter_release(struct pool *pool, struct shared_letter *shared)
{
	/* Every holder's reads come before the free. Pairs with itself on the other workers. */
	if (atomic_fetch_sub_explicit(&shared->holders, 1, memory_order_acq_rel) != 1)
		return;
	letter_free(pool, shared->letter);
	pool_free(pool, shared, sizeof(*shared));
}
