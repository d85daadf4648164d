/* What the management plane sees of sharding: a node's entity types, and their seatings. */
#ifndef REMOTING_CLUSTER_SHARDING_H
#define REMOTING_CLUSTER_SHARDING_H

#include "actors/host.h"
#include "remoting/cluster/seats.h"

#define SHARDS_DEFAULT 1000
#define KINDS_MAX 256
#define SINGLETON_ID "singleton"

/** An entity type that the node has registered. It lasts as long as the system. */
struct kind {
	const void *given;      /* The user's brant_entity_type or brant_singleton. */
	brant_entity_type type; /* With no default left open. */
	unsigned index;
	_Atomic uint64_t incarnation; /* The last that registered it. */
	size_t name_size;
	bool is_singleton;
	char name[TYPE_NAME_BYTES];
};

/**
 * Register @p type for the present incarnation. Thread: the host's.
 * @return 0, -EINVAL, -EEXIST or -ENOMEM.
 */
int kinds_add(struct host *host, const brant_entity_type *type, brant_error *error);
/** The same for a singleton, which @p given identifies. @p type is only borrowed. */
int kinds_add_singleton(struct host *host, const brant_entity_type *type, const void *given,
			brant_error *error);
/** The next of the present incarnation's, from `*index` on, or NULL. Thread: any. */
struct kind *kinds_next(brant_system *system, unsigned *index);
bool kind_is_persistent(const struct kind *kind);

/**
 * Have every lcore follow a copy of @p seating, and then send `brant_region_settled`.
 * Thread: the host's. @return false without memory.
 */
bool seating_publish(struct host *host, struct kind *kind, const struct seating *seating);

static inline size_t seating_bytes(uint32_t count)
{
	return sizeof(struct seating) + count * sizeof(struct seat);
}

#endif
