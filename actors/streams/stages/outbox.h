/* A sink that sends each element as a message, as long as there is room. */
#ifndef ACTORS_STREAMS_STAGES_OUTBOX_H
#define ACTORS_STREAMS_STAGES_OUTBOX_H

#include <brant/stage.h>

struct outbox;

struct outbox_way {
	const char *name;
	bool (*has_room)(brant_ctx *ctx, const struct outbox *outbox);
	int (*await_room)(brant_ctx *ctx, const struct outbox *outbox);
	int (*send)(brant_ctx *ctx, const struct outbox *outbox, brant_letter *letter);
};

/** The start of such a stage's state. */
struct outbox {
	const struct outbox_way *way;
	uint32_t type;
	size_t size;
	bool awaits_room;
};

/** Add a sink of @p type, whose @p state starts with an outbox that has its way and its type. */
void outbox_add_sink(brant_flow flow, const brant_stage_type *type, struct outbox *state);
void outbox_step(brant_stage *stage, void *state);
void outbox_receive(brant_stage *stage, void *state, const brant_msg *msg);

#endif
