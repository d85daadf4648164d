/*
 * Delivery that outlasts a crash. A persistent actor's message is written with its events, and sent
 * until the receiver has handled it. The receiver needs no code of its own for that.
 *
 * Thread: the actor's own.
 */
#ifndef BRANT_DELIVERY_H
#define BRANT_DELIVERY_H

#include <brant/persistence.h>

/**
 * brant_deliver(ctx, letter), in `decide`, sends the letter's payload to its `path`, under the
 * guarantee that the config or the actor's type gives it. Ownership: it is copied.
 * @return As brant_persist(); -EINVAL also for a letter with no path, with a wildcard, with another
 *         sender or of one of Brant's own types; -EAGAIN if the outbox for that path was full
 *         when the command began.
 */
#define brant_deliver(ctx, ...) brant_deliver_sized(ctx, __VA_ARGS__, sizeof(brant_letter))
BRANT_API int brant_deliver_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size);

/** BRANT_DELIVER(ctx, "brant://stock/user/shelf", take, .count = 3) */
#define BRANT_DELIVER(ctx, to, ...) \
	brant_deliver(ctx, &(brant_letter){ .path = (to), BRANT_BODY(__VA_ARGS__) })

/** How many messages the calling actor's outbox holds for @p path or, with NULL, for all. */
BRANT_API uint64_t brant_unconfirmed(const brant_ctx *ctx, const char *path);

#endif
