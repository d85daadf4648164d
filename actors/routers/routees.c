#include "actors/routers/routees.h"

#include <xxhash.h>

#include "actors/naming/names.h"

#define FIRST_CAPACITY 8

struct routee *routee_create(struct host *host, brant_ref ref, const char *path, size_t path_size)
{
	struct routee *routee =
		pool_alloc_zeroed(host_pool(host), sizeof(*routee) + path_size + 1, NEED_ORDINARY);

	if (!routee)
		return NULL;
	routee->ref = ref;
	routee->identity = path_size ? XXH3_64bits(path, path_size) : brant_incarnation(ref);
	routee->path_size = path_size;
	memcpy(routee->path, path, path_size);
	return routee;
}

void routee_free(struct host *host, struct routee *routee)
{
	gauge_close(host, routee->gauge);
	pool_free(host_pool(host), routee, sizeof(*routee) + routee->path_size + 1);
}

brant_ref routee_resolve(struct host *host, const struct routee *routee)
{
	brant_ref ref = routee->ref;

	if (brant_is_nobody(ref))
		brant_resolve(&host->ctx, routee->path, &ref);
	return ref;
}

void routee_measure(struct host *host, struct routee *routee)
{
	brant_ref actor = routee_resolve(host, routee);

	if (routee->gauge && brant_ref_equal(routee->gauge->actor, actor))
		return;
	gauge_close(host, routee->gauge);
	routee->gauge = brant_is_nobody(actor) ? NULL : gauge_open(host, actor);
	routee->sent = 0;
}

static bool is_stalled(const struct gauge *gauge)
{
	return atomic_load_explicit(&gauge->is_suspended, memory_order_relaxed);
}

static bool is_remote(const struct host *host, const struct routee *routee)
{
	struct path path;

	if (!brant_is_nobody(routee->ref))
		return !host_is_local(host, routee->ref.place);
	path_parse(routee->path, routee->path_size, &path);
	return !names_is_local(host->system, &path);
}

uint64_t routee_load(const struct routee *routee)
{
	const struct gauge *gauge = routee->gauge;
	uint64_t finished;

	if (!gauge)
		return 0;
	finished = counter_read(&gauge->finished);
	return is_stalled(gauge) +
	       MAX(MAX(routee->sent, finished) - finished, counter_read(&gauge->waiting));
}

uint64_t routee_backlog(struct host *host, struct routee *routee)
{
	if (!routee->gauge && is_remote(host, routee))
		return BACKLOG_UNKNOWN;
	/* Its path may have a new tenant. */
	if (!routee->gauge || is_stalled(routee->gauge))
		routee_measure(host, routee);
	if (!routee->gauge || is_stalled(routee->gauge))
		return BACKLOG_STALLED;
	return routee_load(routee);
}

static size_t list_bytes(unsigned count)
{
	return count * sizeof(struct routee *);
}

bool routees_append(struct host *host, struct routees *routees, struct routee *routee)
{
	if (routees->count == routees->capacity) {
		unsigned capacity = 2 * routees->capacity ?: FIRST_CAPACITY;
		struct routee **all =
			pool_alloc(host_pool(host), list_bytes(capacity), NEED_ORDINARY);

		if (!all)
			return false;
		if (routees->count)
			memcpy(all, routees->all, list_bytes(routees->count));
		pool_free(host_pool(host), routees->all, list_bytes(routees->capacity));
		routees->all = all;
		routees->capacity = capacity;
	}
	routees->all[routees->count++] = routee;
	return true;
}

void routees_remove(struct routees *routees, const struct routee *routee)
{
	unsigned at = --routees->count;

	while (routees->all[at] != routee)
		at--;
	memmove(&routees->all[at], &routees->all[at + 1], list_bytes(routees->count - at));
}

struct routee *routees_find(const struct routees *routees, brant_ref ref, const char *path,
			    size_t path_size)
{
	bool is_by_path = brant_is_nobody(ref);
	uint64_t identity = is_by_path ? XXH3_64bits(path, path_size) : 0;

	for (unsigned i = 0; i < routees->count; i++) {
		struct routee *routee = routees->all[i];

		if (!is_by_path ? brant_ref_equal(routee->ref, ref)
				: routee->identity == identity && routee->path_size == path_size &&
					  memcmp(routee->path, path, path_size) == 0)
			return routee;
	}
	return NULL;
}

void routees_close(struct host *host, struct routees *routees)
{
	for (unsigned i = 0; i < routees->count; i++)
		routee_free(host, routees->all[i]);
	pool_free(host_pool(host), routees->all, list_bytes(routees->capacity));
}
