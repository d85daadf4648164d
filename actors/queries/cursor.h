/* Reading checked records from a store, a page at a time. Thread: one of the journal's. */
#ifndef ACTORS_QUERIES_CURSOR_H
#define ACTORS_QUERIES_CURSOR_H

#include "actors/persistence/journal.h"
#include "actors/persistence/record.h"

/** A place in a history, or with `tag` in a feed. It moves past each record that is taken. */
struct cursor {
	const char *tag;
	brant_offset after;

	brant_history history; /* Give the id. The rest is read if `last` is 0. */
	uint64_t next;
	uint64_t to;

	uint64_t left;  /* How many more may be taken. */
	bool takes_all; /* Brant's own records as well as events. */
	bool is_live;   /* At the end of a history, it looks whether that has grown. */
	bool is_at_end; /* Of what the store had. */
};

/** Take a sound record, whose bytes may be unaligned. @return 0, or -ENOMEM. */
typedef int cursor_take_fn(void *argument, const brant_stored *stored, const struct record *head);

/**
 * Give @p take the next page, which may be empty.
 * @return 0; -ENODATA if the next record has been deleted; -EBADMSG if it is damaged or missing;
 *         -EPROTONOSUPPORT if it is newer; or the failure of @p take or of the store.
 */
int cursor_read(struct cursor *cursor, const struct store *store, cursor_take_fn *take,
		void *argument, brant_error *error);

/** Whether no later write can give it more. */
static inline bool cursor_is_spent(const struct cursor *cursor)
{
	return !cursor->left || (!cursor->tag && cursor->next > cursor->to);
}

/** A history with its own copy of the id, which is empty if there is none. */
struct found_history {
	brant_history history;
	char id[BRANT_JOURNAL_ID_MAX + 1];
};

/** Find the first history whose id is @p from or later. @p from must not lie in @p found. */
int history_find(const struct store *store, brant_bytes from, struct found_history *found,
		 brant_error *error);
/** Fill in @p history from its id, with zeros if the store does not know that. */
int history_read(const struct store *store, brant_history *history, brant_error *error);

/** In the order of a store's list. */
int id_compare(brant_bytes a, brant_bytes b);

#endif
