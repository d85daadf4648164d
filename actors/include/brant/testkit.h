/*
 * The test kit: a system with no threads, whose clock is simulated and whose order of work follows
 * from a seed; and probes, which are actors that a test speaks through.
 *
 * Thread: the one that made the kit or the probe, outside any handler; otherwise -EPERM.
 * Errors are negative errno values. `error`, which may be NULL, then says what was expected, what
 * happened instead, and the seed. A call that waits returns -ELOOP on a livelock.
 */
#ifndef BRANT_TESTKIT_H
#define BRANT_TESTKIT_H

#include <brant/system.h>

typedef struct brant_kit brant_kit;
typedef struct brant_probe brant_probe;

/** Work that goes on for this many steps, with the clock standing still, is a livelock. */
#define BRANT_KIT_DEFAULT_STEPS_MAX 1000000

/** Zero means the default. */
typedef struct brant_kit_options {
	unsigned workers; /* 1 by default. */
	uint64_t seed;    /* Each gives its own order of work. With 0 the workers take turns. */
	const char *name; /* Of the node; "kit" by default. */
	size_t budget_bytes;
	brant_log_level log_level; /* The least that is captured; by default, all. */
	uint64_t steps_max;
	/* Names that spawns may give as a dispatcher, ending with NULL. They must outlive the kit.
	 */
	const char *const *dispatchers;
} brant_kit_options;

/**
 * brant_kit_create(options, kit, error) makes a kit that knows the calling program's message
 * types. `options` may be NULL. Ownership: end it with brant_kit_finish().
 * @return 0, -EINVAL, -ENOMEM, or -EEXIST if two of those types clash.
 */
#define brant_kit_create(...)                                                                      \
	brant_kit_create_sized(__VA_ARGS__,                                                        \
			       (brant_message_list){ brant_messages_begin_, brant_messages_end_ }, \
			       sizeof(brant_kit_options))
BRANT_API int brant_kit_create_sized(const brant_kit_options *options, brant_kit **kit,
				     brant_error *error, brant_message_list messages,
				     size_t options_size);

/** The test's context, for brant_module_start(), spawns, sends, asks and probes. The kit's own. */
BRANT_API brant_ctx *brant_kit_ctx(brant_kit *kit);

/** Run until nothing is left to do but wait for timers. No time passes. */
BRANT_API int brant_kit_settle(brant_kit *kit, brant_error *error);
/** Let @p duration_ns pass, settling at each timer on the way and at the end. */
BRANT_API int brant_kit_advance(brant_kit *kit, uint64_t duration_ns, brant_error *error);

/** What goes wrong with the kit's journal, which is in memory. */
typedef enum brant_journal_fault {
	BRANT_JOURNAL_WORKS,
	BRANT_JOURNAL_UNREACHABLE,     /* Writes and recoveries wait for it, and fail after 3 s. */
	BRANT_JOURNAL_LOSES_WRITES,    /* Each write fails, and its events are not stored. */
	BRANT_JOURNAL_LOSES_ANSWERS,   /* Each write fails, but its events are stored. */
	BRANT_JOURNAL_LOSES_SNAPSHOTS, /* None can be saved. */
} brant_journal_fault;

/** Give the journal @p fault, until the next call or the kit's end. @return 0 or -EINVAL. */
BRANT_API int brant_kit_fail_journal(brant_kit *kit, brant_journal_fault fault);

/**
 * All that has been logged, as lines of "LEVEL NODE SOURCE: TEXT", or NULL without memory.
 * Ownership: borrowed until the next call that reads the log.
 */
BRANT_API const char *brant_kit_log(brant_kit *kit);
/**
 * Settle, and find @p text in a line after the one that this call last found.
 * @return 0, or -ENOMSG.
 */
BRANT_API int brant_kit_expect_log(brant_kit *kit, const char *text, brant_error *error);

/**
 * Shut the system down, check it, and free the kit, even if the check fails. NULL is harmless.
 * @return 0, or -EPROTO if an actor did not stop or the ledger does not account for every message.
 */
BRANT_API int brant_kit_finish(brant_kit *kit, brant_error *error);

/** Zero means the default. */
typedef struct brant_probe_options {
	const char *name;   /* Under /user. */
	uint64_t within_ns; /* How long its expectations wait; 3 s by default. */
	uint64_t steps_max;
} brant_probe_options;

/**
 * brant_probe_create(ctx, options, probe) spawns an actor that keeps what it receives. `ctx` is an
 * attached thread's, in any system: a probe waits in brant_poll(), and so in that system's time.
 * `options` may be NULL. @return As brant_spawn(), or -ENOMEM.
 */
#define brant_probe_create(ctx, ...) \
	brant_probe_create_sized(ctx, __VA_ARGS__, sizeof(brant_probe_options))
BRANT_API int brant_probe_create_sized(brant_ctx *ctx, const brant_probe_options *options,
				       brant_probe **probe, size_t options_size);
/** Stop the probe and free it, before or after its context ends. NULL is harmless. */
BRANT_API void brant_probe_destroy(brant_probe *probe);

BRANT_API brant_ref brant_probe_ref(const brant_probe *probe);
/** The message that an expectation took last, or NULL. It lasts until the next one is taken. */
BRANT_API const brant_msg *brant_probe_last(const brant_probe *probe);

/* These act as the probe. They return as their namesakes, or -ESRCH once it has stopped. */

/** brant_probe_send(probe, letter). With no address, it replies to the last message. */
#define brant_probe_send(probe, ...) \
	brant_probe_send_sized(probe, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_probe_send_sized(brant_probe *probe, const brant_letter *letter,
				     size_t letter_size);
#define BRANT_PROBE_TELL(probe, target, ...) \
	brant_probe_send(probe, &(brant_letter){ .to = (target), BRANT_BODY(__VA_ARGS__) })
#define BRANT_PROBE_REPLY(probe, ...) \
	brant_probe_send(probe, &(brant_letter){ BRANT_BODY(__VA_ARGS__) })
BRANT_API int brant_probe_watch(brant_probe *probe, brant_ref actor);
BRANT_API int brant_probe_subscribe(brant_probe *probe, uint32_t type);

/** What a message should be. Whatever is left zero may be anything. */
typedef struct brant_expectation {
	/* BRANT_BODY fills these three. Described fields are compared, or else the bytes. */
	uint32_t type;
	const void *data;
	size_t size;
	const void *tail; /* What follows `data`. */
	size_t tail_size;

	const brant_ref *sender;
	bool (*matches)(const brant_msg *msg, void *argument);
	void *argument;

	bool fishes;        /* Pass over the messages that do not match. */
	uint64_t within_ns; /* Instead of the probe's. */
} brant_expectation;

/**
 * brant_expect(probe, expectation, error) takes the probe's next message, waiting for it.
 * @return 0; -EBADMSG if it is not as expected; -ETIMEDOUT; -ESRCH if the probe has stopped.
 */
#define brant_expect(probe, ...) brant_expect_sized(probe, __VA_ARGS__, sizeof(brant_expectation))
BRANT_API int brant_expect_sized(brant_probe *probe, const brant_expectation *expectation,
				 brant_error *error, size_t expectation_size);
/** BRANT_EXPECT(probe, &error, BRANT_BODY(total, .value = 7), .sender = &adder) */
#define BRANT_EXPECT(probe, error, ...) \
	brant_expect(probe, &(brant_expectation){ __VA_ARGS__ }, error)

/** Let @p duration_ns pass. @return 0, or -EBADMSG if the probe has a message or gets one. */
BRANT_API int brant_expect_nothing(brant_probe *probe, uint64_t duration_ns, brant_error *error);
/** Watch @p actor, and expect its `brant_terminated` next. */
BRANT_API int brant_expect_terminated(brant_probe *probe, brant_ref actor, brant_error *error);
/**
 * Expect next to hear that a message of @p type became a dead letter for @p reason. 0 is any.
 * @return As brant_expect(); also -EINVAL unless the probe has subscribed to `brant_dead_letter`.
 */
BRANT_API int brant_expect_dead_letter(brant_probe *probe, uint32_t type, brant_reason reason,
				       brant_error *error);

#endif
