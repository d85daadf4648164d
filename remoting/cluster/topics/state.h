/*
 * A node's topics. A publication is a parcel whose path is under /topics. The lcore that gets it
 * first looks up the bulletin, and spreads one copy to each other node and to the hub of each
 * worker that has subscribers. A hub calls their handlers on that one copy. The mediator, on the
 * first lcore, only keeps the registries alike: no publication passes through it.
 */
#ifndef REMOTING_CLUSTER_TOPICS_STATE_H
#define REMOTING_CLUSTER_TOPICS_STATE_H

#include "actors/cluster/topical.h"
#include "actors/life/tie.h"
#include "actors/types/registry.h"
#include "remoting/cluster/topics/listing.h"
#include "remoting/cluster/topics/sync.h"

#define TOPICS_LOG_SOURCE "topics"
#define TOPICS_SECRET_BYTES 192
/* A hub's backlog is weighed on this many scales, so that a slow key holds up few other keys. */
#define HUB_SCALES 64

/** A worker's share. Thread: that worker, but any may read the counters. */
struct hub {
	struct host *host;
	struct topics *topics;
	struct map audiences;
	struct map strains;
	STAILQ_HEAD(, topic_audience) turns; /* Those with copies. */
	struct timer step;
	struct pace pace;
	unsigned logged_count; /* Of its strains. */

	TAILQ_HEAD(, topic_subscriber) owed; /* Those that have yet to hear of a loss. */
	struct timer reminder;

	struct counter published;
	struct counter delivered;
	struct counter forwarded;
	struct counter progress;

	alignas(CACHE_LINE_BYTES) struct counter finished_bytes[HUB_SCALES];
	alignas(CACHE_LINE_BYTES) _Atomic uint64_t offered_bytes[HUB_SCALES]; /* By any lcore. */
	LIST_HEAD(, topic_subscriber) named;                                  /* Under the lock. */
};

/** One subscription. */
struct topic_subscriber {
	struct tie tie;
	brant_subscription shown; /* Its texts point into `key`. */
	struct topic_audience *audience;
	uint64_t word;
	uint64_t missed; /* Copies that it has yet to be told of. */
	TAILQ_ENTRY(topic_subscriber) in_owed;
	bool is_stalled; /* As far as the registry knows. */
	uint32_t index;
	uint32_t key_size;
	/* On a thread that may block, and then cannot name its actors itself. */
	const char *path;
	LIST_ENTRY(topic_subscriber) in_named;
	char key[];
};

/** An acknowledgement that waits for the other members. */
struct topic_promise {
	STAILQ_ENTRY(topic_promise) in_topics;
	uint64_t version;
	uint64_t deadline_ns;
	brant_ref actor;
	uint64_t tag;
	uint32_t type;
	uint32_t name_size; /* With its NUL. */
	char name[];
};

STAILQ_HEAD(topic_promises, topic_promise);

struct topics {
	struct topical_hooks hooks;
	brant_system *system;
	unsigned char secret[TOPICS_SECRET_BYTES];
	_Atomic(struct hub *) hubs[HOSTS_MAX];

	/* The first lcore's. */
	struct topic_mediator *mediator;
	struct timer summons;  /* Starts it, also at a later try. */
	struct timer clearing; /* Drops what it has left, a little at a time. */
	struct counter delta_bytes;

	alignas(CACHE_LINE_BYTES) pthread_mutex_t lock; /* Guards the rest. */
	struct topic_registry registry;
	struct topic_sync sync;
	struct topic_promises promises;
	struct topic_promises void_promises; /* Of a mediator that has ended. */
	bool is_roused;                      /* A call to the mediator is on its way. */
	TAILQ_HEAD(, topic_strain) laggards;
	uint64_t laggard_count;
};

/** NULL until topics_open(). */
static inline struct topics *topics_of(const brant_system *system)
{
	return (struct topics *)atomic_load_explicit(&system->topical, memory_order_acquire);
}

static inline const struct topics_config *topics_settings(const struct host *host)
{
	return &host->system->config.topics;
}

/** A subscriber would take one of Brant's own notices or commands for real. */
static inline bool topics_can_publish(uint32_t type)
{
	return type >= BRANT_FIRST_USER_ID || type == BRANT_JSON || type_id_is_service(type);
}

/* state.c */

/** The calling worker's, made on first use. @return NULL without memory. */
struct hub *hub_ensure(struct host *host);
struct map_key topics_digest(const struct topics *topics, const struct topic_key *key);

/** The tag of an audience's messages. It is never TAG_DEATH_NOTICE. */
static inline uint64_t topic_tag(struct map_key digest)
{
	return (digest.high | UINT64_C(1) << 63) & ~UINT64_C(1);
}

/* spread.c */

/** The hook `admit`. */
void spread_admit(struct host *host, const struct parcel *parcel, uint64_t source_place);

/* hub.c */

/** A publication on an lcore, under the plain path of its topic. */
struct publication {
	struct parcel parcel;
	uint64_t source_place;
};

/** Whom a copy is for on a worker: the audience of a key, or one of it. */
struct topic_aim {
	struct map_key digest;
	uint8_t scale;
	bool is_for_one;
};

/** @return false if the budget refuses. */
bool hub_add(struct hub *hub, struct map_key digest, struct topic_subscriber *subscriber);
void hub_remove(struct hub *hub, struct topic_subscriber *subscriber);
/** From an lcore's hub, have a copy go to @p to. */
void hub_offer(struct hub *from, struct hub *to, const struct publication *publication,
	       struct topic_aim aim);
/** Have the subscriber's next copy go the slow way for as long as it has missed any. */
void hub_note_missed(struct topic_subscriber *subscriber);
void hub_open(struct hub *hub);
void hub_empty(struct hub *hub);

/* loss.c: telling a subscriber what it has missed */

void losses_open(struct hub *hub);
void loss_count(struct hub *hub, struct topic_subscriber *subscriber);
/** Queue its `brant_topic_missed`. @return Whether one was owed. */
bool loss_tell(struct hub *hub, struct topic_subscriber *subscriber);
void loss_forget(struct hub *hub, struct topic_subscriber *subscriber);

/* strain.c: what happens when something on the way is past its high mark */

enum strain_kind {
	STRAIN_SUBSCRIBER, /* By its cell's word. */
	STRAIN_HUB,        /* By its worker times HUB_SCALES, plus a scale. */
	STRAIN_NODE,       /* By its incarnation. */
	STRAIN_RELAY,      /* A hold on this lcore, for the threads that publish through it. */
};

/**
 * Hold the publisher back if that is due.
 * @return Whether a copy may go there. If not, it has been made a dead letter.
 */
bool strain_admits(struct hub *hub, enum strain_kind kind, uint64_t id,
		   const struct publication *publication);
bool strain_is_stalled(const struct hub *hub, enum strain_kind kind, uint64_t id);
/** End them all without a word to anyone. */
void strains_discard(struct hub *hub);

/* subscription.c */

/** Have turns pass over an actor, which may have stopped, or come to it again. */
void subscriptions_set_stalled(struct hub *hub, uint64_t word, bool is_stalled);

/* mediator.c */

/** The registry has changed, or a promise was made. Thread: any host's, with the lock. */
void mediator_rouse(struct host *host);
/** Take a delta or a status. Thread: an lcore. */
void mediator_admit(struct host *host, const struct parcel *parcel);
/** Drop the promises, once no worker runs. */
void promises_drop(struct topics *topics);

static inline size_t promise_bytes(size_t name_size)
{
	return sizeof(struct topic_promise) + name_size;
}

/** Find this lcore's route to @p node. @return As the transport's `route_to_place`. */
static inline brant_reason topics_route(struct host *host, uint64_t node, struct route **route)
{
	return host->transport ? host->transport->route_to_place(
					 host->transport, place_make(node, host->index), route)
			       : BRANT_REASON_UNKNOWN_NODE;
}

/** The member with that incarnation, or NULL. Thread: an lcore. */
const brant_member *topics_member(const struct host *host, uint64_t node);

#endif
