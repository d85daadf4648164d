/*
 * The seam between a node's actors and whatever carries messages to other nodes. Each lcore has
 * one transport, and every call here runs on that lcore. Other threads relay through an lcore.
 *
 * Outbound, the transport lends out routes, actors append to them, and the transport takes from
 * them as its window allows. Inbound, it hands each message over straight from the packet.
 */
#ifndef ACTORS_MESSAGING_TRANSPORT_H
#define ACTORS_MESSAGING_TRANSPORT_H

#include <brant/ledger.h>

#include "actors/memory/buffer.h"
#include "actors/messaging/route.h"
#include "actors/ref.h"

/** Brant's own types from this id on mean nothing to the runtime, and arrive as a user's do. */
#define FIRST_PLAIN_ID 0xf00

struct transport {
	/**
	 * Find the route for refs at @p place, always the same one while it exists. A place that
	 * is not an lcore shares the route of one that is.
	 * @return BRANT_REASON_NONE, or why the message is a dead letter.
	 */
	brant_reason (*route_to_place)(struct transport *transport, uint64_t place,
				       struct route **route);
	/** The same for paths on @p node, which is a name or "IP:PORT" and is not terminated. */
	brant_reason (*route_to_node)(struct transport *transport, const char *node, size_t size,
				      struct route **route);
	/** New entries were published on @p route. Only note it, and take them in `flush`. */
	void (*route_ready)(struct transport *transport, struct route *route);
	/**
	 * The incarnation is over: close every route, and neither send nor deliver. Or the next has
	 * begun, and the lcore has its new place. Called between handlers.
	 */
	void (*set_fenced)(struct transport *transport, bool is_fenced);
};

/** Call in each pass before reading the link. It calls `set_fenced` if that is due. */
void transport_check_tenure(brant_ctx *ctx);

/** Call before the system starts; NULL removes it once the system has halted. */
void transport_install(brant_ctx *ctx, struct transport *transport);
/** Have paths on @p alias, such as the node's own "IP:PORT", count as local. Before the start. */
void transport_set_alias(brant_system *system, const char *alias);

/**
 * Make a route whose plain entries are for @p place. With a place of 0, as for a node that has
 * not answered yet, every entry is wrapped. Cannot fail.
 */
struct route *transport_open_route(brant_ctx *ctx, uint64_t place, void *channel);
/** Free a route. What it still holds becomes dead letters. Not from inside a handler. */
void transport_close_route(brant_ctx *ctx, struct route *route, brant_reason reason);
/** Move everything in @p from to the end of @p to, and free @p from. Not from inside a handler. */
void transport_merge_route(brant_ctx *ctx, struct route *from, struct route *to);

/** The next run of published entries, from `*begin` to the result. Equal when there is none. */
const char *transport_peek(struct route *route, const char **begin);
/**
 * Remove the entries before @p next, of which @p messages were not signals. Those stay in flight
 * until the transport settles them. It must release the buffer of each parcel that has one.
 */
void transport_take(struct route *route, const char *next, unsigned messages);

/** Settle messages that were taken: the peer acknowledged them, or now never will. */
void transport_transmitted(brant_ctx *ctx, uint64_t messages);
void transport_unconfirmed(brant_ctx *ctx, uint64_t messages);
/** Settle one that was taken but cannot be sent, such as one over the peer's size limit. */
void transport_dead_letter(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason);

/** A session has ended, and its routes are closed: end the watches that crossed it. */
void transport_lose_node(brant_ctx *ctx, uint64_t incarnation, brant_reason reason);

/**
 * Deliver a plain envelope to an actor on this lcore, and count it as received. Its handler
 * usually runs in this call, and may send, so the transport's hooks can be called meanwhile.
 * The envelope is aligned to 8 bytes, and any value in it is safe. A type that this node lacks, or
 * a size that does not fit it, is a dead letter.
 */
void transport_deliver(brant_ctx *ctx, const struct brant_envelope *envelope);
/**
 * Messages that differ from `like` only in their payloads and the low 48 bits of their cells. Each
 * is a word and a payload, padded to 8. The word has those bits, and above them the size.
 */
struct message_run {
	brant_msg like;
	uint64_t cell_top;
	uint8_t *next;
	const uint8_t *end;
};

/**
 * Deliver what follows a transport_deliver() of `like`, for as long as it is of that run and can go
 * straight to handlers. Each brant_msg is written over what precedes its payload.
 * @return The first word that was left.
 */
uint8_t *transport_deliver_run(brant_ctx *ctx, const struct message_run *run);
/** As transport_deliver(), for any parcel: to another worker, by path, large, or a signal. */
void transport_deliver_parcel(brant_ctx *ctx, const struct parcel *parcel);
/** Count a message that arrived but could not be kept as received, and as a dead letter. */
void transport_reject(brant_ctx *ctx, const struct parcel *parcel, brant_reason reason);

/** For a message that has come from another node inside another. @return Why it is refused, or
 * none. */
brant_reason transport_screen(struct host *host, const struct parcel *parcel);

#endif
