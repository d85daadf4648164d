/* An ask is a cell of its own, the sender of the request, which passes on one outcome. */
#ifndef ACTORS_ASKS_ASK_H
#define ACTORS_ASKS_ASK_H

#include "actors/host.h"

#define ASK_DEFAULT_TIMEOUT_NS BRANT_SECONDS(5)

struct lost_node;

/** Ask a nursery, for exactly one `brant_spawned`. Outside an actor this blocks until it is there.
 */
int ask_for_spawn(struct host *host, const brant_letter *letter);
/** Have the asks to that node fail, unless they have retries left. No handler runs in this call. */
void asks_lose_node(struct host *host, const struct lost_node *lost);

/** End the ask in @p slot with @p reply. */
void ask_answered(struct host *host, uint32_t slot, const struct parcel *reply, enum need need);
/** Its request has become a dead letter or, with no reason, has been delivered. */
void ask_lost(struct host *host, uint32_t slot, brant_reason reason);
/** If @p ref is an ask of the actor in the slot @p asker, never send its request again. */
void ask_end_retries(struct host *host, brant_ref ref, uint32_t asker);
/** Act on the SIGNAL_TERMINATED that a graceful stop waits for. */
void ask_terminated(struct host *host, uint32_t slot, const struct parcel *signal);
/** Free it without a word to anyone. */
void ask_discard(struct host *host, uint32_t slot);

/** End a bounded number of the asks of an actor that has stopped. @return Whether all are. */
bool asks_end_some(struct host *host, struct affairs *affairs);
void asks_discard(struct host *host, struct affairs *affairs);
/** Fail the ask that the attached thread waits for, if any: its incarnation is over. */
void ask_abandon_threads(struct host *host);

#endif
