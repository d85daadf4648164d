/* What the parts of an endpoint share. Thread: its lcore. */
#ifndef REMOTING_ENDPOINT_STATE_H
#define REMOTING_ENDPOINT_STATE_H

#include <bsd/sys/queue.h>

#include "actors/messaging/transport.h"
#include "remoting/channel/channel.h"
#include "remoting/endpoint/endpoint.h"

#define CONDUIT_SIDINGS 4 /* How many large messages are sent side by side. */

/** A channel, and what joins it to the actors and the link. It is made on first use. */
struct conduit {
	struct endpoint *endpoint;
	struct association *association;
	struct net_address address;
	struct route *route;             /* NULL until something is sent. */
	size_t progress[RECORD_STREAMS]; /* Through each message that is going in fragments. */
	struct siding *served[CONDUIT_SIDINGS];
	unsigned next_served;
	bool sidings_lead;
	STAILQ_HEAD(, traced_send) traced; /* Sent, and not yet acknowledged. */
	struct unpacker unpacker;
	struct timer timer;
	bool is_ready;
	bool has_failed;
	TAILQ_ENTRY(conduit) in_ready;
	struct channel channel;
};

/** The lcore's copy of a listing, which changes only between handlers. */
struct association {
	struct listing listing;
	uint64_t version; /* Of the directory, when it was last seen there. */
	RB_ENTRY(association) by_name;
	RB_ENTRY(association) by_incarnation; /* Only while active, like the next. */
	RB_ENTRY(association) by_session;
	bool is_member;         /* Active, and in the view. */
	uint64_t silent_lcores; /* As of the last patrol. */
	struct quota quota;     /* For the routes of all its conduits. */
	struct conduit *conduits[SYSTEM_LCORES_MAX];
};

/** How a message named its node. Exactly one is set. */
struct destination {
	uint64_t place;
	struct net_address address;
	const char *name; /* Not terminated. */
	size_t name_size;
};

/** Messages for a node that has not answered yet. */
struct waiting_room {
	TAILQ_ENTRY(waiting_room) in_endpoint;
	RB_ENTRY(waiting_room) by_destination;
	struct endpoint *endpoint;
	struct destination destination;
	char name[SYSTEM_NAME_MAX];
	struct route *route;
	struct timer deadline;
	struct request request; /* The last that was made for it. */
};

/** Whether handlers are holding the link up. It starts from zero in each pass. */
struct delivery_pace {
	size_t bytes;
	size_t timed_at_bytes;
	uint64_t late_ns; /* The last look at the clock, if the pass was late by then. */
	bool is_behind;
};

struct patrol {
	struct timer timer;
	uint64_t rounds;
	uint64_t last_ns;
};

struct endpoint {
	struct stage stage;
	struct transport transport;
	const struct endpoint_config *config;
	struct worker *worker;
	struct link_queue *queue;
	uint64_t place;
	struct unpack_sink sink;
	TAILQ_HEAD(conduit_list, conduit) ready; /* To be flushed. */
	bool has_reserved;
	struct delivery_pace pace;
	bool is_closing;

	uint64_t version; /* Of the directory, when it was last copied. */
	bool has_unmet_seeds;
	uint64_t young_until_ns; /* Until then, a ref that nobody knows waits for the seeds. */
	RB_HEAD(name_tree, association) names;
	RB_HEAD(incarnation_tree, association) incarnations;
	RB_HEAD(session_tree, association) sessions;

	TAILQ_HEAD(, waiting_room) rooms;
	RB_HEAD(room_tree, waiting_room) room_index;
	unsigned room_count;
	unsigned place_room_count; /* Those of them that are for refs. */
	bool must_review_rooms;
	struct patrol patrol;

	struct counts counts;
	struct channel_scratch scratch;
};

/* endpoint.c */

/** Pass @p request to the management thread. */
void endpoint_request(struct endpoint *endpoint, const struct request *request);

/* conduit.c */

/** The conduit to the remote lcore that serves @p worker. Cannot fail. */
struct conduit *conduit_get(struct endpoint *endpoint, struct association *association,
			    unsigned worker);
struct route *conduit_route(struct conduit *conduit);
/** What was sent becomes unconfirmed, and what was queued dead letters. Not inside a handler. */
void conduit_destroy(struct conduit *conduit, brant_reason reason);
/** Have it flushed in this pass. */
void conduit_mark_ready(struct conduit *conduit);
/** Flush those that are ready. @return Nonzero if anything was sent. */
unsigned conduits_flush(struct endpoint *endpoint);

/** This lcore's share of what may wait for one peer. */
size_t endpoint_queue_bytes(const struct endpoint *endpoint);

/* loading.c */

/** Fill a segment from the conduit's route. */
struct filling conduit_load(struct conduit *conduit, uint8_t *records, size_t capacity);

/* tracing.c */

/** The message with @p mark ends in the segment that is being filled. */
void conduit_trace_send(struct conduit *conduit, uint64_t mark);
/** Record what has been acknowledged; and if the conduit @p is_ending, the rest as unconfirmed. */
void conduit_trace_outcomes(struct conduit *conduit, bool is_ending);

/* diagnosis.c */

/** Log what the channel's sounder found, and end the session if the path is of no use. */
void conduit_report_path(struct conduit *conduit);

/* patrol.c */

/** Sound the paths to members from now on, for as long as there are any. */
void patrol_begin(struct endpoint *endpoint);

/* association.c */

/** Copy the directory, and end the sessions that it no longer has. Not inside a handler. */
void associations_update(struct endpoint *endpoint);
void associations_clear(struct endpoint *endpoint);
struct association *association_of_session(struct endpoint *endpoint, uint32_t id);
struct association *association_of_incarnation(struct endpoint *endpoint, uint64_t incarnation);
/** The active one after @p last, or the first. */
struct association *association_next(struct endpoint *endpoint, struct association *last);
/** Unlike those three, this also finds a node that is lost. */
struct association *association_of_name(struct endpoint *endpoint, const char *name, size_t size);
/**
 * The data path to a peer is dead. The management thread ends the session and gates the peer, so
 * nothing is freed in this call, and repeating it is harmless.
 * @p problem is a static word for the operator, such as "data_path_dead".
 */
void association_fail(struct endpoint *endpoint, struct association *association,
		      const char *problem);

/* routing.c */

brant_reason routing_to_place(struct transport *transport, uint64_t place, struct route **route);
brant_reason routing_to_node(struct transport *transport, const char *node, size_t size,
			     struct route **route);
/** Empty the waiting rooms whose nodes are now known, one way or the other. Not in a handler. */
void routing_review(struct endpoint *endpoint);
void routing_clear(struct endpoint *endpoint);

#endif
