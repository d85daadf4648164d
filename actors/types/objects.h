/* What a host keeps for encoding and decoding its actors' objects. */
#ifndef ACTORS_TYPES_OBJECTS_H
#define ACTORS_TYPES_OBJECTS_H

#include "actors/types/arena.h"

struct host;

struct workspace {
	brant_arena arena;
	brant_output output;
};

/*
 * Nothing marks the end of each handler, since every message would pay for that. The objects of
 * one go when a later handler decodes, or with the loop pass.
 */
struct objects {
	bool is_used;           /* Either workspace may hold memory. */
	const brant_msg *owner; /* Whose handler the objects in `handlers` are for. */
	struct workspace handlers;
	struct workspace outside; /* An attached thread's, which runs handlers while it waits. */
};

void objects_end_pass(struct host *host);
void objects_close(struct host *host);

#endif
