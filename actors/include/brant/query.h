/*
 * Reading the journal from an actor. Each event arrives as a message of its own type, with no
 * sender, and `brant_query_ended` comes last:
 *
 *     brant_query_feed(ctx, "payments", NULL, &(brant_query_options){ .is_live = true });
 *
 *     const brant_recorded *recorded = brant_query_event(ctx);
 *     const struct paid *paid = BRANT_AS(msg, paid);
 *
 * A query holds one page of events, and reads the next once the actor has handled them. It ends
 * when its actor stops or restarts, and none of its messages arrives after that.
 *
 * Thread: the actor's own. Ownership: arguments are copied. Errors: -EPERM if no actor is calling.
 */
#ifndef BRANT_QUERY_H
#define BRANT_QUERY_H

#include <brant/actor.h>
#include <brant/journal.h>

#define BRANT_NO_LIMIT UINT64_MAX

/** Zero means the default. */
typedef struct brant_query_options {
	/* What brant_tag() returns with its messages. It replaces any query of that name. */
	uint64_t name;
	bool is_live;      /* It waits for new events, and for a store that is away. */
	bool is_on_demand; /* It gives only as many events as brant_query_request() has asked for.
			    */
} brant_query_options;

/** Where an event is from. Later versions add to the end. */
typedef struct brant_recorded {
	brant_bytes id;
	uint64_t sequence;
	uint64_t time_ns;    /* Since 1970. */
	uint32_t version;    /* As it was written: no `upgrade` has run. */
	brant_offset offset; /* In a feed: where to go on after this event. */
} brant_recorded;

struct brant_query_ended {
	/*
	 * 0; or, after every event before the fault:
	 *   -ENODATA          the next event of a replay has been deleted
	 *   -EBADMSG          the next is damaged or missing
	 *   -EPROTONOSUPPORT  the next was written by a newer Brant
	 *   -ERANGE           the offset is another store's
	 *   -ECANCELED        the persistent actor's command for the last event was rejected
	 *   -ENOTCONN         the store cannot be reached; or another failure of the store
	 */
	int64_t error;
	uint64_t last;    /* In a replay: the id's highest sequence number, or 0. */
	uint64_t deleted; /* In a replay: its events up to this one are gone. */
	char text[];      /* The cause, for people, with a NUL. */
};
BRANT_MESSAGE(brant_query_ended, 0x60, BRANT_TAIL(brant_query_ended, text),
	      BRANT_FIELDS(BRANT_FIELD(brant_query_ended, error),
			   BRANT_FIELD(brant_query_ended, last),
			   BRANT_FIELD(brant_query_ended, deleted),
			   BRANT_TAIL_FIELD(brant_query_ended, text)));

/**
 * brant_query_replay(ctx, id, from, to, max, options) gives up to `max` of the events of `id` whose
 * sequence numbers are `from` to `to`, both included. `options` may be NULL.
 * @return 0; -EINVAL for an illegal id or a reserved name; -ENODEV with no journal; -ENOBUFS.
 */
#define brant_query_replay(ctx, ...) \
	brant_query_replay_sized(ctx, __VA_ARGS__, sizeof(brant_query_options))
BRANT_API int brant_query_replay_sized(brant_ctx *ctx, brant_bytes id, uint64_t from, uint64_t to,
				       uint64_t max, const brant_query_options *options,
				       size_t options_size);

/**
 * brant_query_feed(ctx, tag, after, options) gives the stored events with `tag` that follow the
 * offset `after`, or with NULL all of them. Those of one id come in their order.
 * @return As brant_query_replay().
 */
#define brant_query_feed(ctx, ...) \
	brant_query_feed_sized(ctx, __VA_ARGS__, sizeof(brant_query_options))
BRANT_API int brant_query_feed_sized(brant_ctx *ctx, const char *tag, const brant_offset *after,
				     const brant_query_options *options, size_t options_size);

/**
 * The origin of the message being handled, borrowed like it.
 * @return NULL unless that is an event of a running query, and not one that was stashed.
 */
BRANT_API const brant_recorded *brant_query_event(const brant_ctx *ctx);

/** Let a query that is on demand give @p count more events. @return 0, or -ENOENT. */
BRANT_API int brant_query_request(brant_ctx *ctx, uint64_t name, uint64_t count);
/** End a query, with no further message. @return 0, or -ENOENT. */
BRANT_API int brant_query_cancel(brant_ctx *ctx, uint64_t name);

#endif
