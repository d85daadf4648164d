/* Sends that were accepted, and wait to be let go. Thread: the sender's worker. */
#ifndef ACTORS_MESSAGING_HELD_H
#define ACTORS_MESSAGING_HELD_H

#include "actors/host.h"

struct held_send;

/** Zero is empty. */
struct held_sends {
	struct held_send *first;
	struct held_send *last;
	bool refuses;    /* Every send, with -EPERM. */
	bool has_failed; /* The sender has, meanwhile. Its phase need not show that. */
};

/** Until held_end(), the calling actor's sends go into @p sends. @return What that needs. */
const void *held_begin(struct host *host, struct held_sends *sends);
void held_end(struct host *host, const void *token);

/** For post_new(), and for a publish. @return As a send. */
int held_add(struct host *host, const struct parcel *parcel, bool is_event);
/** Have @p asker, if that is an ask, fail should the sends be dropped. Cannot fail. */
void held_add_asker(struct host *host, struct held_sends *sends, brant_ref asker);
/** Move all of @p later behind @p sends. */
void held_join(struct held_sends *sends, struct held_sends *later);

/* These leave the list empty. */

/** Send them on, in order. */
void held_release(struct host *host, struct held_sends *sends);
/** Make them dead letters. */
void held_drop(struct host *host, struct held_sends *sends, brant_reason reason);
/** Free them without a word to anyone. */
void held_discard(struct host *host, struct held_sends *sends);

#endif
