/*
 * A region: one lcore's share of one entity type. It routes that lcore's messages by its own copy
 * of the seats, and is the parent of the entities there. Thread: that lcore.
 */
#ifndef REMOTING_CLUSTER_REGION_H
#define REMOTING_CLUSTER_REGION_H

#include "actors/cluster/sharded.h"
#include "actors/life/tie.h"
#include "remoting/cluster/badges.h"
#include "remoting/cluster/luggage.h"
#include "remoting/cluster/sharding.h"

#define REGION_SWEEP_NS BRANT_MS(250)
#define REGION_REPEAT_NS BRANT_SECONDS(1) /* For what may have been lost with a session. */
#define ENTITY_PATH_MAX (sizeof(SHARDED_PREFIX) + TYPE_NAME_BYTES + BRANT_ENTITY_ID_MAX)

_Static_assert(BRANT_ENTITY_ID_MAX == SHARDED_ID_MAX, "paths are checked for this limit");

/** A system's sharding. */
struct sharding {
	struct sharded_hooks hooks;
	struct table *seatings; /* By the kind's index. */
	pthread_mutex_t lock;   /* Among those who add a kind. */
	_Atomic unsigned kind_count;
	struct kind *kinds[KINDS_MAX];
};

/** Messages that wait. Zero is empty. */
struct parking {
	struct parked_parcel *first;
	struct parked_parcel *last;
};

/** An entity, or what is to become one. */
struct resident {
	struct region *region;
	LIST_ENTRY(resident) in_shard;
	TAILQ_ENTRY(resident) in_region;
	TAILQ_ENTRY(resident) in_feeding;
	struct parking parking;    /* While it closes, and until its successor has had it all. */
	struct luggage *luggage;   /* While it has no actor, and moves. */
	struct heirloom *heirloom; /* Until its persistent actor has started. */
	uint64_t actor;            /* Its cell's word, or 0. */
	uint64_t closing_ns;       /* Since when it retires, or 0. */
	uint32_t hurried_tick;
	uint32_t shard;
	bool is_moving;
	bool is_feeding;   /* Its entity is still being given what is parked. */
	bool is_from_afar; /* Its luggage is another node's. */
	bool wants_rest;   /* Its entity has asked to passivate. */
	bool has_retired;  /* It stops on request, and not of its own accord. */

	struct badge *badge;
	uint64_t open_actor; /* `actor`, unless it closes or is being fed. */
	uint32_t id_size;
	char id[]; /* Terminated. */
};

TAILQ_HEAD(resident_queue, resident);

enum shard_role {
	ROLE_WAITING,   /* Messages are kept. */
	ROLE_FORWARDER, /* They go to the owner. */
	ROLE_HOST,
	ROLE_SOURCE, /* Its entities retire. Messages are kept, as by the next. */
	ROLE_TARGET,
};

/** What a shard has yet to do for each of its residents. */
enum duty {
	DUTY_NONE,
	DUTY_RETIRE,
	DUTY_SHIP,
	DUTY_WAKE,
	DUTY_CLEAR,
};

/** How far a shard's luggage has been sent, or received. */
struct cargo_stream {
	uint64_t offset;
	size_t done_bytes;       /* Of the luggage that is under way. */
	struct luggage *luggage; /* That one, at the target. */
};

/** All of a shard that a send touches, kept apart so that a thousand stay in the cache. */
struct turnstile {
	/* The shard's role, but ROLE_WAITING while messages that were kept have yet to go on. */
	enum shard_role passage;
	uint64_t messages; /* That its entities have been sent here. */
};

struct shard {
	uint32_t live; /* Residents with an actor. */
	uint64_t owner;
	uint64_t target;
	uint64_t since;
	enum shard_role role;
	uint32_t shipments; /* As the source: how often its cargo has been sent. */
	uint64_t ship_ns;   /* When to send it again. */
	LIST_HEAD(, resident) residents;
	struct parking parking;

	enum duty duty;
	bool is_busy;
	bool is_closing;         /* For want of an heir. */
	bool is_in_doubt;        /* A node that is lost may have handled the mail in its luggage. */
	struct resident *cursor; /* The next for that duty. */
	TAILQ_ENTRY(shard) in_busy;
	struct cargo_stream stream;
};

struct region {
	struct tie tie; /* Of its actor, so that it ends with that. */
	struct region *next;
	struct host *host;
	const struct kind *kind;
	brant_ref actor;
	struct badges residents;
	uint32_t tick; /* Counts the sweeps. */
	brant_reason refusal;
	struct turnstile *turnstiles; /* One a shard. */
	struct shard *shards;

	struct resident_queue queue;   /* Roughly, the longest idle first. */
	struct resident_queue closing; /* Instead, those that retire. */
	uint64_t open_count;
	uint64_t parked_count;
	uint64_t parked_outcomes; /* Those of them that end an ask. */
	uint64_t parked_since_step;
	struct dam_list dams; /* While too many are parked. */
	struct timer sweep;
	struct remembered *remembered;

	TAILQ_HEAD(, shard) busy_shards;
	struct resident_queue feeding;
	struct timer step;
	uint32_t unswept_count; /* Shards that may keep messages which have waited too long. */
	uint64_t lost_version;  /* One more than that of the last state whose loss was logged. */

	uint64_t edition;
	uint64_t edition_ns; /* When it took that up. */
	bool owes_report;    /* That it has settled on that edition. */
	uint64_t marked_ns;
	unsigned awaited_count;
	uint64_t *awaited; /* The places that have yet to echo. Room for one a shard. */
};

static inline struct sharding *sharding_of(const brant_system *system)
{
	return (struct sharding *)atomic_load_explicit(&system->sharded, memory_order_acquire);
}

static inline const struct sharding_config *region_settings(const struct region *region)
{
	return &region->host->system->config.sharding;
}

static inline struct turnstile *turnstile_of(const struct region *region, const struct shard *shard)
{
	return &region->turnstiles[shard - region->shards];
}

/* region.c */

/** This lcore's, made on first use. @return NULL if it cannot be. */
struct region *region_ensure(struct host *host, const struct kind *kind);
/** Write "/sharded/TYPE/ID" or, with no id, "/sharded/TYPE". @return Its length. */
size_t kind_write_path(const struct kind *kind, const char *id, size_t id_size,
		       char path[ENTITY_PATH_MAX]);
/** Send @p parcel to the region at @p place, behind all that this one has sent there. */
void region_send(struct region *region, uint64_t place, struct parcel parcel);
/** Send a message of the region's own to a ref, or with nobody to the node's placement. */
void region_tell(struct region *region, brant_ref to, struct parcel parcel);

/* routing.c */

brant_reason routing_find(struct host *host, struct parcel *parcel, struct route **route);
void routing_admit(struct host *host, const struct parcel *parcel, enum need need);
struct sharded_aim routing_aim(struct host *host, const struct parcel *parcel,
			       const struct path *path);
bool routing_has_moved(struct host *host, struct sharded_aim aim);
brant_reason region_route_to(struct region *region, uint64_t place, struct parcel *parcel,
			     struct route **route);
uint32_t kind_shard_of(const struct kind *kind, const char *id, size_t size);

/* extraction.c */

/** @return The length of the id in @p parcel, or 0. */
size_t kind_extract_id(struct host *host, const struct kind *kind, const struct parcel *parcel,
		       char id[BRANT_ENTITY_ID_MAX]);

/* parking.c */

/** Keep @p parcel, or make it a dead letter. */
void parking_add(struct region *region, struct parking *parking, const struct parcel *parcel,
		 enum need need);
/** Route it again, in order, while @p effort lasts and @p route, if there is one, has room. */
void parking_release(struct region *region, struct parking *parking, const struct route *route,
		     size_t *effort);
/** Send it to @p actor, on this lcore, while @p effort lasts. */
void parking_deliver(struct region *region, struct parking *parking, brant_ref actor,
		     size_t *effort);
/** @return Since when its first has waited, or TIME_NEVER. */
uint64_t parking_oldest_ns(const struct parking *parking);
/** Make dead letters of what has waited since before @p before_ns, while @p effort lasts. */
void parking_drop_some(struct region *region, struct parking *parking, uint64_t before_ns,
		       brant_reason reason, size_t *effort);
/** Make dead letters of it all. */
void parking_drop(struct region *region, struct parking *parking, brant_reason reason);
void parking_discard(struct region *region, struct parking *parking);

/* resident.c */

struct resident *resident_find(const struct region *region, const char *id, size_t size);
/** With no actor yet. @return NULL if the budget refuses. */
struct resident *resident_add(struct region *region, uint32_t shard, const char *id, size_t size,
			      enum need need);
/** Spawn its entity, and give that any luggage. @return As brant_spawn(). */
int resident_wake(struct resident *resident);
/** Have its entity stop, behind its mail. Doing so again repeats the request. */
void resident_retire(struct resident *resident);
/** Call off a passivation. */
void resident_stay(struct resident *resident);
/** Give its entity some of what is parked. After the last of that it opens, or follows its shard.
 */
void resident_feed(struct resident *resident, size_t *effort);
/** So that no message is handled twice, if its shard is in doubt. */
void resident_drop_doubtful_mail(struct resident *resident);
/** It has no actor. */
void resident_free(struct resident *resident);
/* The argument of these two is the resident. */
void resident_stopped(struct host *host, void *argument);
struct heirloom *resident_inherit(void *argument);
/** Retire some of those that have been idle too long, or are too many. */
void residents_sweep(struct region *region);

/* retirement.c: what runs as the entity */

void retirement_control(struct host *host, const brant_msg *msg);
/** Whether the entity awaits replies or confirmations, or has mail or a stash. */
bool retirement_is_untimely(const struct resident *resident);
/** Whether the entity, which closes, may have lost the request to. */
bool retirement_is_lost(const struct resident *resident);

/* cargo.c */

/** Send more of the shard's luggage, while @p effort lasts. @return Whether all has gone. */
bool cargo_ship_some(struct region *region, struct shard *shard, size_t *effort);
void cargo_take(struct region *region, const brant_msg *msg);
/** Tell the node's placement that the shard's luggage is all here. */
void cargo_report_arrival(struct region *region, const struct shard *shard);
/** Have the next cargo, sent or taken, be the first. */
void cargo_forget(struct region *region, struct shard *shard);

/* duties.c */

/** Replace the shard's duty, which its role must fit. Nothing is done in this call. */
void duties_assign(struct region *region, struct shard *shard, enum duty duty);
/** After a change of its role: let messages pass, at once or behind those that it has kept. */
void duties_set_passage(struct region *region, struct shard *shard);
/** Before the shard has residents again: free at once those that are left of its last stay. */
void duties_finish_clearing(struct region *region, struct shard *shard);
/** Do a bounded share of the work, and come back for the rest. */
void duties_step(struct region *region);
/** Have the worker's next pass do that. */
void duties_rouse(struct region *region);
/** Begin to make dead letters of the messages that have waited too long. */
void duties_sweep(struct region *region);
/** Whether an open shard still keeps messages that must go on before the region settles. */
bool duties_are_behind(const struct region *region);

/* hand_off.c */

/** Take up the newest seating. */
void hand_off_follow(struct region *region);
/** A marker, a cargo or an echo. */
void hand_off_receive(struct region *region, const brant_msg *msg);
/** Tell the node's placement if the region has now settled. */
void hand_off_report(struct region *region);
/** One of the shard's entities has stopped. */
void hand_off_note_stop(struct region *region, struct shard *shard);
/** Repeat what may have been lost with a session. */
void hand_off_sweep(struct region *region);

#endif
