/* Checks the type and the size of what arrives from other nodes. Thread: one worker. */
#ifndef ACTORS_TYPES_SCREEN_H
#define ACTORS_TYPES_SCREEN_H

#include <brant/ledger.h>

#include "actors/types/registry.h"

#define SCREEN_SLOT_BITS 6

/* Types are never removed, so nothing here goes stale. An unknown id is not remembered. */
struct screen {
	/* What last went straight to a handler. */
	uint32_t type;
	uint32_t size;
	const brant_message_type *known[1 << SCREEN_SLOT_BITS];
};

static inline void screen_open(struct screen *screen)
{
	*screen = (struct screen){ .type = BRANT_JSON };
}

static inline void screen_forget_last(struct screen *screen)
{
	screen->type = BRANT_JSON;
	screen->size = 0;
}

/* In halves, since one wide load would stall on the two stores that have just made @p msg. */
static inline bool screen_is_like_last(const struct screen *screen, const brant_msg *msg)
{
	return !((msg->type ^ screen->type) | (msg->size ^ screen->size));
}

/** @return BRANT_REASON_NONE, or why such a message is a dead letter. */
static inline brant_reason screen_check(struct screen *screen, struct type_registry *types,
					uint32_t id, size_t size)
{
	const brant_message_type **slot =
		&screen->known[id * UINT32_C(0x9e3779b1) >> (32 - SCREEN_SLOT_BITS)];

	if (__builtin_expect(!*slot || (*slot)->id != id, 0)) {
		const brant_message_type *type = type_by_id(types, id);

		if (!type)
			return BRANT_REASON_UNKNOWN_TYPE;
		*slot = type;
	}
	return brant_type_fits(*slot, size) ? BRANT_REASON_NONE : BRANT_REASON_WRONG_SIZE;
}

#endif
