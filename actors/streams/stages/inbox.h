/* A source of the messages that its actor gets. They stay in flight until they are emitted. */
#ifndef ACTORS_STREAMS_STAGES_INBOX_H
#define ACTORS_STREAMS_STAGES_INBOX_H

#include <brant/ends.h>

/** The start of such a stage's state. */
struct inbox {
	brant_actor_source_options given;
	struct letter *older; /* A queue of all but the newest, which may have to be dropped. */
	struct letter *newest;
	size_t count;
	bool is_paused;
	bool is_closed;
	brant_stream_fault fault;
};

/** Add a source of @p type, whose @p state starts with an inbox that has only its options. */
brant_flow inbox_add(brant_graph *graph, const brant_stage_type *type, struct inbox *state,
		     brant_ref *actor);
/** Take the message being handled as an element, or else make it a dead letter. */
void inbox_admit(brant_stage *stage, struct inbox *inbox, const brant_msg *msg);
/** End behind what it holds: with a failure, or with an @p error of 0 by completing. */
void inbox_close(struct inbox *inbox, int error, const char *text, size_t text_size);

void inbox_step(brant_stage *stage, void *state);
void inbox_stop(brant_stage *stage, void *state, const brant_stream_fault *fault);

#endif
