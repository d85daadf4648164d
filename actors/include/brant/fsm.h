/*
 * Finite state machines: actors with a handler for each state, which returns what comes next.
 *
 *     struct door { brant_fsm fsm; unsigned visitors; };
 *     static const brant_fsm_state door_states[] = {
 *             [SHUT] = { "shut", when_shut },
 *             [OPEN] = { "open", when_open, .timeout_ns = BRANT_SECONDS(5) },
 *     };
 *     BRANT_FSM(door, door_states, .on_transition = door_moved);
 *
 *     brant_spawn(ctx, &door.actor, NULL, &ref);
 *
 * Thread: the actor's own. A handler may call anything that an actor may, except brant_become().
 */
#ifndef BRANT_FSM_H
#define BRANT_FSM_H

#include <brant/actor.h>

/** What a handler returns. Make it with one of the functions below. */
typedef struct brant_fsm_next {
	uint16_t verb;
	uint16_t has_timeout;
	uint32_t state;
	uint64_t timeout_ns;
} brant_fsm_next;

enum {
	BRANT_FSM_STAY_,
	BRANT_FSM_GOTO_,
	BRANT_FSM_STOP_,
	BRANT_FSM_UNHANDLED_,
};

/** Instead of a state's own timeout: none. */
#define BRANT_FSM_FOREVER UINT64_MAX

/** Make a transition, even to the present state. A state that does not exist fails the actor. */
static inline brant_fsm_next brant_fsm_goto(unsigned state)
{
	return (brant_fsm_next){ .verb = BRANT_FSM_GOTO_, .state = state };
}

/** The same, with @p timeout_ns in place of the state's timeout until the next message. */
static inline brant_fsm_next brant_fsm_goto_for(unsigned state, uint64_t timeout_ns)
{
	return (brant_fsm_next){ BRANT_FSM_GOTO_, true, state, timeout_ns };
}

/** Make no transition. The state's timeout starts again. */
static inline brant_fsm_next brant_fsm_stay(void)
{
	return (brant_fsm_next){ .verb = BRANT_FSM_STAY_ };
}

static inline brant_fsm_next brant_fsm_stay_for(uint64_t timeout_ns)
{
	return (brant_fsm_next){ BRANT_FSM_STAY_, true, 0, timeout_ns };
}

static inline brant_fsm_next brant_fsm_stop(void)
{
	return (brant_fsm_next){ .verb = BRANT_FSM_STOP_ };
}

/** Pass the message to `on_unhandled`. If that declines too, it is as brant_unhandled(). */
static inline brant_fsm_next brant_fsm_unhandled(void)
{
	return (brant_fsm_next){ .verb = BRANT_FSM_UNHANDLED_ };
}

/** Handles one message. After brant_fail() it stays, whatever it returns. */
typedef brant_fsm_next brant_fsm_handler(brant_ctx *ctx, void *data, const brant_msg *msg);

typedef struct brant_fsm_state {
	const char *name;
	brant_fsm_handler *handle;
	uint64_t timeout_ns; /* This long without a message gives `brant_fsm_timeout`. 0 for never.
			      */
	const void *reserved[3];
} brant_fsm_state;

typedef enum brant_fsm_ending {
	BRANT_FSM_FINISHED = 1, /* A handler returned brant_fsm_stop(). */
	BRANT_FSM_STOPPED,      /* Any other stop: by an actor, a supervisor or a shutdown. */
	BRANT_FSM_RESTARTING,   /* It goes on from its initial state and data. */
} brant_fsm_ending;

/** A kind of machine. Make it with BRANT_FSM. Every hook is optional. */
typedef struct brant_fsm_type {
	/* For brant_spawn(). Its supervision, keeps_children, priority and prefetch are yours. */
	brant_actor_type actor;
	const brant_fsm_state *states;
	unsigned state_count;

	/** Runs at the start and after each restart. A negative errno is a failure to start. */
	int (*on_start)(brant_ctx *ctx, void *data);
	/** Runs after each goto, in the new state, before the subscribers are told. */
	void (*on_transition)(brant_ctx *ctx, void *data, unsigned from, unsigned to);
	brant_fsm_handler *on_unhandled;
	/** Runs once after each start that succeeded, in the last state. */
	void (*on_termination)(brant_ctx *ctx, void *data, brant_fsm_ending ending);

	const void *reserved[6];
} brant_fsm_type;

/** The first member of a machine's data, under the name `fsm`. */
typedef struct brant_fsm {
	/* Read it freely. Set it only in a spawn's `state`, to start in another state than 0. */
	uint32_t state;
	uint32_t flags_;
	const brant_fsm_type *type_;
	struct brant_fsm_audience *audience_;
	const void *reserved;
} brant_fsm;

/**
 * BRANT_FSM(tag, states, ...) defines `static const brant_fsm_type tag`, from its data
 * `struct tag`, an array of brant_fsm_state, and any other fields of the type.
 */
#define BRANT_FSM(tag, ...)                                                                       \
	static int tag##_start_(brant_ctx *ctx, void *data);                                      \
	static const brant_fsm_type tag = { .actor.name = #tag,                                   \
					    .actor.state_size = sizeof(struct tag),               \
					    .actor.receive = brant_fsm_receive_,                  \
					    .actor.pre_start = tag##_start_,                      \
					    .actor.post_stop = brant_fsm_post_stop_,              \
					    .actor.pre_restart = brant_fsm_pre_restart_,          \
					    .state_count = sizeof(BRANT_FIRST_(__VA_ARGS__, 0)) / \
							   sizeof(brant_fsm_state),               \
					    .states = __VA_ARGS__ };                              \
	static int tag##_start_(brant_ctx *ctx, void *data)                                       \
	{                                                                                         \
		return brant_fsm_start_(ctx, &((struct tag *)data)->fsm, &tag);                   \
	}                                                                                         \
	_Static_assert(offsetof(struct tag, fsm) == 0, "`brant_fsm fsm` must be the first member")

/** The name of the present state, or NULL before the start. Ownership: the type's. */
BRANT_API const char *brant_fsm_state_name(const brant_fsm *fsm);

/** The state's time is up. Any message that reaches a handler first cancels it. */
BRANT_EMPTY_MESSAGE(brant_fsm_timeout, 0x30);

/* No handler sees the next three, and they leave the state's timeout running. */

/** Answered with `brant_fsm_current`. */
BRANT_EMPTY_MESSAGE(brant_fsm_query, 0x31);
/**
 * The sender gets `brant_fsm_current`, and then each `brant_fsm_transition` until it unsubscribes
 * or stops, or the machine restarts. Past the limit or the budget this is a dead letter.
 */
BRANT_EMPTY_MESSAGE(brant_fsm_subscribe, 0x32);
BRANT_EMPTY_MESSAGE(brant_fsm_unsubscribe, 0x33);

#define BRANT_FSM_SUBSCRIBERS_MAX 4096

struct brant_fsm_current {
	uint32_t state;
	char name[]; /* Not terminated. */
};
BRANT_MESSAGE(brant_fsm_current, 0x34, BRANT_TAIL(brant_fsm_current, name),
	      BRANT_FIELDS(BRANT_FIELD(brant_fsm_current, state),
			   BRANT_TAIL_FIELD(brant_fsm_current, name)));

/** Its sender is the machine. */
struct brant_fsm_transition {
	uint32_t from;
	uint32_t to;
};
BRANT_MESSAGE(brant_fsm_transition, 0x35,
	      BRANT_FIELDS(BRANT_FIELD(brant_fsm_transition, from),
			   BRANT_FIELD(brant_fsm_transition, to)));

/* For BRANT_FSM alone. */
BRANT_API int brant_fsm_start_(brant_ctx *ctx, brant_fsm *fsm, const brant_fsm_type *type);
BRANT_API void brant_fsm_receive_(brant_ctx *ctx, void *data, const brant_msg *msg);
BRANT_API void brant_fsm_post_stop_(brant_ctx *ctx, void *data);
BRANT_API void brant_fsm_pre_restart_(brant_ctx *ctx, void *data, const brant_failure *cause);

#endif
