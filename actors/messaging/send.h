/* Reading a caller's brant_letter. */
#ifndef ACTORS_MESSAGING_SEND_H
#define ACTORS_MESSAGING_SEND_H

#include "actors/host.h"
#include "actors/memory/letter.h"

/** A letter with its payload in one piece. */
struct draft {
	brant_letter letter;
	struct parcel parcel;
	alignas(8) char payload[BRANT_INLINE_MAX];
	char path[BRANT_PATH_MAX];
};

/** Check the thread and the letter. @return 0, or what the send returns, already counted. */
int draft_open(struct host *host, const brant_letter *given, size_t size, struct draft *draft);
/** Give the parcel the sender that the letter's `reply_to` asks for, if any. @return The same. */
int draft_lease_sender(struct host *host, struct draft *draft);
void draft_close(struct host *host, struct draft *draft);

/** A parcel to be sent later. */
struct saved_parcel {
	struct letter *letter;
	brant_ref to;
	uint32_t path_size;
	char path[];
};

/** @return 0, or what a send would, already counted. */
int saved_parcel_create(struct host *host, const struct parcel *parcel,
			struct saved_parcel **saved);
/** The parcel borrows from @p saved. */
struct parcel saved_parcel_read(const struct saved_parcel *saved);
/** NULL is harmless. */
void saved_parcel_free(struct pool *pool, struct saved_parcel *saved);

#endif
