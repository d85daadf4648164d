/* Starting and stopping the entities of a region. */
#include <errno.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "actors/spawn.h"
#include "actors/traits.h"
#include "remoting/cluster/remembered.h"

#define SWEEP_MIN 1024
#define SWEEPS_PER_ROUND 16
#define EVICTION_LOOKS_MAX 8
#define RETIRE_AGAIN_NS BRANT_SECONDS(1)

/* Should two ids ever share a keyed hash of 128 bits, the second is refused. */
static struct map_key key_of(const struct region *region, const char *id, size_t size)
{
	XXH128_hash_t hash = XXH3_128bits_withSeed(id, size, region->id_seed);

	return (struct map_key){ hash.high64, hash.low64 };
}

static struct resident *tenant_of(const struct region *region, struct map_key key)
{
	struct map_entry *entry = map_find(&region->residents, key);

	return entry ? CONTAINER_OF(entry, struct resident, entry) : NULL;
}

struct resident *resident_find(const struct region *region, const char *id, size_t size)
{
	struct resident *resident = tenant_of(region, key_of(region, id, size));

	return resident && resident->id_size == size && !memcmp(resident->id, id, size) ? resident
											: NULL;
}

struct resident *resident_add(struct region *region, uint32_t shard, const char *id, size_t size,
			      enum need need)
{
	struct pool *pool = host_pool(region->host);
	struct map_key key = key_of(region, id, size);
	struct resident *resident = tenant_of(region, key)
					    ? NULL
					    : pool_alloc(pool, sizeof(*resident) + size + 1, need);

	if (!resident)
		return NULL;
	*resident = (struct resident){
		.region = region, .shard = shard, .entry.key = key, .id_size = size
	};
	*(char *)mempcpy(resident->id, id, size) = '\0';
	map_add(&region->residents, pool, &resident->entry);
	LIST_INSERT_HEAD(&region->shards[shard].residents, resident, in_shard);
	TAILQ_INSERT_TAIL(&region->queue, resident, in_region);
	return resident;
}

static void drop_luggage(struct resident *resident)
{
	struct region *region = resident->region;

	if (!resident->luggage)
		return;
	pool_free(host_pool(region->host), resident->luggage, luggage_bytes(resident->luggage));
	resident->luggage = NULL;
	region->shards[resident->shard].luggage_count--;
}

void resident_free(struct resident *resident)
{
	struct region *region = resident->region;
	struct pool *pool = host_pool(region->host);

	drop_luggage(resident);
	parking_discard(region, &resident->parking);
	map_remove(&region->residents, pool, &resident->entry);
	LIST_REMOVE(resident, in_shard);
	TAILQ_REMOVE(&region->queue, resident, in_region);
	pool_free(pool, resident, sizeof(*resident) + resident->id_size + 1);
}

static void tell(struct resident *resident, uint32_t type, const void *data, size_t size)
{
	struct region *region = resident->region;

	region_tell(region, (brant_ref){ region->actor.place, resident->actor },
		    (struct parcel){ .type = type, .data = data, .size = size });
}

static struct resident *rotate(struct region *region)
{
	struct resident *resident = TAILQ_FIRST(&region->queue);

	TAILQ_REMOVE(&region->queue, resident, in_region);
	TAILQ_INSERT_TAIL(&region->queue, resident, in_region);
	return resident;
}

static void make_room(struct region *region)
{
	unsigned lcores = region->host->system->config.lcores;
	uint32_t most = region->kind->type.entities_max;
	struct resident *idlest = NULL;

	if (!most || region->open_count < MAX(most / lcores, 1))
		return;
	for (size_t i = 0; i < region->residents.count && (i < EVICTION_LOOKS_MAX || !idlest);
	     i++) {
		struct resident *resident = rotate(region);

		if (resident->open_actor && (!idlest || resident->used_tick < idlest->used_tick))
			idlest = resident;
	}
	if (idlest)
		resident_retire(idlest);
}

int resident_wake(struct resident *resident)
{
	struct region *region = resident->region;
	const brant_entity_type *type = &region->kind->type;
	struct host *host = region->host;
	brant_ref actor;
	uint32_t slot;
	int rc;

	if (resident->actor)
		return 0;
	make_room(region);
	rc = spawn_under(host, region->tie.slot, type->actor,
			 &(brant_spawn_options){ .placement = BRANT_PLACE_HERE,
						 .mailbox = type->mailbox,
						 .mailbox_capacity = type->mailbox_capacity,
						 .stash_capacity = type->stash_capacity,
						 .supervision = type->supervision,
						 .id = resident->id,
						 .id_size = resident->id_size },
			 &actor);
	if (rc < 0)
		return rc;
	slot = slot_of(&host->cells, actor.cell);
	cell_at(&host->cells, slot)->side->traits->resident = resident;
	host->cells.kin[slot].path_size =
		strlen(SHARDED_PREFIX) + region->kind->name_size + 1 + resident->id_size;
	resident->actor = resident->open_actor = actor.cell;
	resident->used_tick = region->tick;
	region->shards[resident->shard].live++;
	region->open_count++;
	if (resident->luggage && resident->luggage->has_state)
		tell(resident, SHARDED_RESUME_ID, resident->luggage,
		     luggage_bytes(resident->luggage));
	drop_luggage(resident);
	remembered_note_start(resident);
	return 0;
}

void resident_retire(struct resident *resident)
{
	struct region *region = resident->region;

	region->open_count -= resident->open_actor != 0;
	resident->open_actor = 0;
	resident->closing_ns = resident->closing_ns ?: region->host->worker.now_ns ?: 1;
	tell(resident, SHARDED_RETIRE_ID, "", 1);
}

/* What waited for its end came before all that waits for the shard, so it must be handled here. */
static void serve_parked(struct resident *resident, const struct shard *shard)
{
	struct region *region = resident->region;
	int rc = shard->role == ROLE_HOST || shard->role == ROLE_SOURCE ? resident_wake(resident)
									: -ESHUTDOWN;

	if (rc < 0) {
		parking_drop(region, &resident->parking, TIME_NEVER,
			     rc == -ESHUTDOWN ? BRANT_REASON_SHUTDOWN : BRANT_REASON_OVER_BUDGET);
		return;
	}
	parking_deliver(region, &resident->parking,
			(brant_ref){ region->actor.place, resident->actor });
	resident->is_moving = shard->role == ROLE_SOURCE;
	if (resident->is_moving)
		resident_retire(resident);
}

void resident_stopped(struct host *host, void *argument)
{
	struct resident *resident = argument;
	struct region *region = resident->region;
	struct shard *shard = &region->shards[resident->shard];

	(void)host;
	remembered_note_stop(resident);
	region->open_count -= resident->open_actor != 0;
	resident->actor = resident->open_actor = resident->closing_ns = 0;
	resident->is_moving = false;
	shard->live--;
	if (resident->parking.first)
		serve_parked(resident, shard);
	/* A move that was called off leaves it here. */
	if (shard->role == ROLE_HOST && resident->luggage)
		resident_wake(resident);
	if (!resident->actor &&
	    !(resident->luggage && (shard->role == ROLE_SOURCE || shard->role == ROLE_HOST)))
		resident_free(resident);
	hand_off_note_stop(region, shard);
}

void residents_sweep(struct region *region)
{
	uint64_t idle_ticks = region->kind->type.idle_ns / REGION_SWEEP_NS;
	size_t count = region->residents.count;

	for (size_t left = MIN(count, MAX(SWEEP_MIN, count / SWEEPS_PER_ROUND)); left; left--) {
		struct resident *resident = rotate(region);

		/* A restart may have lost the request. */
		if (resident->open_actor
			    ? region->tick - resident->used_tick > idle_ticks + 1
			    : resident->actor &&
				      region->host->worker.now_ns - resident->closing_ns >
					      RETIRE_AGAIN_NS &&
				      retirement_is_lost(resident))
			resident_retire(resident);
	}
}

static struct resident *resident_of(const brant_ctx *ctx)
{
	const struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	const struct traits *traits = slot == SLOT_NONE ? NULL : cell_traits(&host->cells, slot);

	return traits ? traits->resident : NULL;
}

const char *brant_entity_id(const brant_ctx *ctx, size_t *size)
{
	const struct resident *resident = resident_of(ctx);

	if (size)
		*size = resident ? resident->id_size : 0;
	return resident ? resident->id : NULL;
}

int brant_passivate(brant_ctx *ctx)
{
	struct resident *resident = resident_of(ctx);

	if (resident && resident->open_actor)
		resident_retire(resident);
	return resident ? 0 : -EPERM;
}
