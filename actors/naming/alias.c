#include "actors/naming/alias.h"

#include <xxhash.h>

#include "actors/messaging/post.h"

struct alias {
	struct map_entry entry;
	struct timer lease;
	uint64_t leased_until_ns;
	struct host *host;
	uint32_t slot;
	uint32_t path_size;
	char path[];
};

void alias_free(struct host *host, uint32_t slot)
{
	struct alias *alias = cell_at(&host->cells, slot)->alias;

	timer_stop(&host->worker.timers, &alias->lease);
	map_remove(&host->aliases, host_pool(host), &alias->entry);
	pool_free(host_pool(host), alias, sizeof(*alias) + alias->path_size);
	cells_release(&host->cells, slot);
}

static void lease_check(struct timer *lease)
{
	struct alias *alias = CONTAINER_OF(lease, struct alias, lease);

	if (alias->leased_until_ns > lease->due_ns)
		timer_start(&alias->host->worker.timers, lease, alias->leased_until_ns);
	else
		alias_free(alias->host, alias->slot);
}

static struct alias *alias_create(struct host *host, const struct parcel *address,
				  struct map_key key)
{
	size_t bytes = sizeof(struct alias) + address->path_size;
	struct alias *alias = pool_alloc(host_pool(host), bytes, NEED_ORDINARY);
	uint32_t slot = alias ? cells_take(&host->cells) : SLOT_NONE;

	if (slot == SLOT_NONE) {
		pool_free(host_pool(host), alias, bytes);
		return NULL;
	}
	*alias = (struct alias){ .entry.key = key,
				 .lease.fire = lease_check,
				 .host = host,
				 .slot = slot,
				 .path_size = address->path_size };
	memcpy(alias->path, address->path, address->path_size);
	map_add(&host->aliases, host_pool(host), &alias->entry);
	cell_at(&host->cells, slot)->alias = alias;
	cell_set_phase(&host->cells, slot, PHASE_ALIAS);
	return alias;
}

bool alias_lease(struct host *host, const struct parcel *address, uint64_t lease_ns, brant_ref *ref)
{
	XXH128_hash_t hash = XXH3_128bits(address->path, address->path_size);
	struct map_key key = { hash.high64, hash.low64 };
	struct alias *alias = (struct alias *)map_find(&host->aliases, key);
	uint64_t until_ns = time_after(host_clock_ns(host), lease_ns);

	if (!alias) {
		alias = alias_create(host, address, key);
		if (!alias)
			return false;
		timer_start(&host->worker.timers, &alias->lease, until_ns);
	}
	alias->leased_until_ns = MAX(alias->leased_until_ns, until_ns);
	*ref = host_ref(host, alias->slot);
	return true;
}

void alias_pass_on(struct host *host, uint32_t slot, const struct parcel *parcel, enum need need)
{
	const struct alias *alias = cell_at(&host->cells, slot)->alias;
	struct parcel reply = *parcel;

	reply.to = BRANT_NOBODY;
	reply.path = alias->path;
	reply.path_size = alias->path_size;
	post_onward(host, &reply, need);
}
