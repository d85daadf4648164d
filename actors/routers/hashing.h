/* Consistent hashing: the key of a message, and a ring with many points for each routee. */
#ifndef ACTORS_ROUTERS_HASHING_H
#define ACTORS_ROUTERS_HASHING_H

#include "actors/routers/routees.h"
#include "actors/routers/settings.h"

/** Zero is empty. */
struct hashing {
	struct ring_point *points;
	size_t count;
	size_t capacity;
	bool is_sorted; /* From the first message on, so that a start sorts only once. */

	/* Where the last message had its key. */
	const brant_message_type *type;
	const brant_field *field;
};

/** @return false if the budget refuses. */
bool hashing_add(struct host *host, struct hashing *hashing, struct routee *routee);
void hashing_remove(struct hashing *hashing, const struct routee *routee);
void hashing_close(struct host *host, struct hashing *hashing);

/** The routee for @p msg, from a ring that is not empty. @return NULL if it has no key. */
struct routee *hashing_choose(struct host *host, struct hashing *hashing,
			      const struct router_settings *settings, const brant_msg *msg);

#endif
