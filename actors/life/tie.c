#include "actors/life/tie.h"

#include <xxhash.h>

#define ENDED_PER_STEP_MAX 256

static struct map_key key_of(uint32_t slot, const struct tie_kind *kind, brant_ref id)
{
	uint64_t words[] = { slot, (uintptr_t)kind, id.place, id.cell };
	XXH128_hash_t hash = XXH3_128bits(words, sizeof(words));

	return (struct map_key){ hash.high64, hash.low64 };
}

void *tie_create(struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref id,
		 size_t bytes, enum need need)
{
	struct affairs *affairs = affairs_ensure(&host->cells, slot, host_pool(host), need);
	struct tie *tie = affairs ? pool_alloc_zeroed(host_pool(host), bytes, need) : NULL;
	struct tie_list *ties;

	if (!tie)
		return NULL;
	*tie = (struct tie){
		.entry.key = key_of(slot, kind, id), .kind = kind, .slot = slot, .bytes = bytes
	};
	ties = kind->ends_at_restart ? &affairs->passing_ties : &affairs->lasting_ties;
	map_add(&host->ties, host_pool(host), &tie->entry);
	LIST_INSERT_HEAD(ties, tie, in_actor);
	return tie;
}

void *tie_find(const struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref id)
{
	return cell_affairs(&host->cells, slot) ? map_find(&host->ties, key_of(slot, kind, id))
						: NULL;
}

void tie_free(struct host *host, struct tie *tie)
{
	map_remove(&host->ties, host_pool(host), &tie->entry);
	LIST_REMOVE(tie, in_actor);
	pool_free(host_pool(host), tie, tie->bytes);
}

bool ties_end_some(struct host *host, struct tie_list *ties)
{
	for (unsigned i = 0; i < ENDED_PER_STEP_MAX && !LIST_EMPTY(ties); i++)
		LIST_FIRST(ties)->kind->end(host, LIST_FIRST(ties));
	return LIST_EMPTY(ties);
}

void ties_discard(struct host *host, struct tie_list *ties)
{
	struct tie *tie;
	struct tie *next;

	LIST_FOREACH_SAFE(tie, ties, in_actor, next)
		(tie->kind->discard ?: tie_free)(host, tie);
}
