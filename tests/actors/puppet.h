/* An actor that does what a test tells it to, and keeps a trace of what happens to it. */
#ifndef TESTS_ACTORS_PUPPET_H
#define TESTS_ACTORS_PUPPET_H

#include <errno.h>

#include "tests/support/rig.h"

struct role {
	const char *name;
	struct puppet *parent;
	unsigned worker; /* Unless the options have a placement. */
	brant_spawn_options options;
	const brant_supervision *supervision; /* Of its children. */
	int (*priority)(const brant_msg *msg);
	unsigned failing_starts;
	bool keeps_children;
	bool has_restart_hooks;
	bool ignores_deaths;
	bool answers; /* It sends each number back. */
};

/* Read it once the rig has settled. */
struct puppet {
	struct role role;
	brant_actor_type type;
	brant_ref ref;
	int result;          /* Of its last deed. */
	unsigned stop_order; /* Among all puppets. */
	brant_failure cause; /* Of its last restart. */
	brant_ref sender;    /* Of the last message that was no cue. */
	const void *payload; /* The same. */
	char trace[1024];
};

struct puppet_state {
	struct puppet *puppet;
	uint64_t sum; /* Of the numbers that this life has handled. */
};

struct cue;
typedef int deed_fn(brant_ctx *ctx, struct puppet_state *state, const struct cue *cue);

/** A deed, and whichever arguments it takes. */
struct cue {
	deed_fn *deed;
	struct puppet *other;
	brant_ref ref;
	uint64_t n;
	const char *text;
	void *pointer;
	brant_letter letter;
};
BRANT_MESSAGE(cue, 0x7100);

#define DEED(name)                                                   \
	int name(__attribute__((unused)) brant_ctx *ctx,             \
		 __attribute__((unused)) struct puppet_state *state, \
		 __attribute__((unused)) const struct cue *cue)

DEED(sends);            /* letter */
DEED(asks);             /* letter */
DEED(schedules);        /* letter */
DEED(stops_gracefully); /* letter */
DEED(cancels);          /* n */
DEED(watches);          /* ref */
DEED(unwatches);        /* ref */
DEED(subscribes);       /* n */
DEED(fails);            /* n, the code */
DEED(fails_fatally);    /* n */
DEED(sums);
DEED(counts_children);
DEED(starts_stashing); /* Every number, until it unstashes. */
DEED(unstashes);       /* n */
DEED(bursts);          /* To ref, the numbers from 1 to n. */

/** Spawn a puppet. It lasts for the next few hundred casts. */
#define CAST(rig, ...) puppet_cast(rig, &(struct role){ .name = __VA_ARGS__ })
struct puppet *puppet_cast(struct rig *rig, const struct role *role);

/** Have a puppet do a deed, and settle. @return What the deed did. */
#define ACT(rig, puppet, ...) puppet_act(rig, puppet, &(struct cue){ .deed = __VA_ARGS__ })
int puppet_act(struct rig *rig, struct puppet *puppet, const struct cue *cue);
/** The same without waiting. */
#define CUE(rig, puppet, ...) BRANT_TELL((rig)->ctx, (puppet)->ref, cue, .deed = __VA_ARGS__)

#define NUMBER(n) BRANT_BODY(number, .value = (n))
void tell_number(struct rig *rig, const struct puppet *puppet, uint64_t value);

/** Add a word to the trace. */
void puppet_note(struct puppet *puppet, const char *format, ...) PRINTF_LIKE(2, 3);
/** Settle, and take the trace: the words since the last time, without its first "start". */
const char *puppet_take_trace(struct rig *rig, struct puppet *puppet);
#define CHECK_TRACE(rig, puppet, expected) CHECK_TEXT(puppet_take_trace(rig, puppet), expected)

/** The puppet's own handler, for a test's handler to fall back on. */
void puppet_receive(brant_ctx *ctx, void *state, const brant_msg *msg);

#endif
