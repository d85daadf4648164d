/* What is inside a ref. */
#ifndef ACTORS_REF_H
#define ACTORS_REF_H

#include <brant/message.h>

/* `place` is the node's incarnation, a random nonzero 48-bit number, above a worker's number. */
#define INCARNATION_MASK ((UINT64_C(1) << 48) - 1)

static inline uint64_t place_make(uint64_t incarnation, unsigned worker)
{
	return incarnation << 16 | worker;
}

static inline uint64_t place_incarnation(uint64_t place)
{
	return place >> 16;
}

/*
 * Set in the sender of a message that has none. Its place still says where the message came
 * from, for backpressure, but matches no outlet, so that a reply dies on the spot.
 */
#define PLACE_IS_ORIGIN_ONLY UINT64_C(0x8000)

/** Lcores are numbered from 0, and a node's other threads follow them. */
static inline unsigned place_worker(uint64_t place)
{
	return place & 0xffff;
}

/*
 * `cell` is a 32-bit generation above a 26-bit slot above 6 flag bits, so that masking it gives
 * the cell's offset in bytes. It is 0 for nobody.
 */
#define CELL_SLOT_SHIFT 6
#define CELL_SLOTS_MAX (UINT32_C(1) << 26)
#define CELL_IS_ASK 1 /* The ref waits for one reply, and wants to hear of a dead letter. */

#endif
