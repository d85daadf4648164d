/* What a spawn, or the config, chose for an actor beyond the defaults. It never changes. */
#ifndef ACTORS_LIFE_TRAITS_H
#define ACTORS_LIFE_TRAITS_H

#include <brant/journal.h>

#include "actors/host.h"

#define TRAITS_DEFAULT_MAILBOX_CAPACITY 1000

struct traits {
	const brant_supervision *supervision;
	void *resident;            /* Of an entity. Its region sets this, just after the spawn. */
	uint32_t mailbox_capacity; /* 0 for no bound. */
	uint32_t stash_capacity;   /* The same. */
	bool has_priorities;
	uint8_t guarantee; /* A brant_guarantee, or 0. */
	uint8_t urgent_count;
	uint32_t urgent_types[DEPLOYMENT_URGENT_TYPES_MAX];
	size_t arguments_size;
	size_t id_size;
	alignas(16) char arguments[]; /* And then the id. */
};

static inline bool traits_are_needed(const brant_spawn_options *options)
{
	return options->supervision || options->mailbox || options->stash_capacity ||
	       options->arguments_size || options->id_size;
}

/** Empty if there is none. NULL is harmless. */
static inline brant_bytes traits_id(const struct traits *traits)
{
	return traits ? (brant_bytes){ traits->arguments + traits->arguments_size, traits->id_size }
		      : (brant_bytes){ 0 };
}

/** @p deployment may be NULL. @return NULL if the budget refuses. */
struct traits *traits_create(struct host *host, const brant_spawn_options *options,
			     const struct deployment *deployment);
/** NULL is harmless. */
void traits_free(struct pool *pool, struct traits *traits);

/** Whether the actor must have a mailbox all its life. NULL is the defaults. */
static inline bool traits_need_mailbox(const struct traits *traits)
{
	return traits && (traits->mailbox_capacity || traits->has_priorities);
}

#endif
