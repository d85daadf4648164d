/* Starting and stopping the entities of a region. */
#include <errno.h>
#include <stdlib.h>

#include "actors/life/lifecycle.h"
#include "actors/life/spawn.h"
#include "actors/life/traits.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"
#include "actors/persistence/entity.h"
#include "actors/threads/dispatcher.h"
#include "remoting/cluster/remembered.h"

#define SWEEP_MIN 1024
#define SWEEPS_PER_ROUND 16
#define EVICTION_LOOKS 8
#define EVICTION_LOOKS_MAX 64
#define FED_AT_ONCE 32
#define RETIRE_AGAIN_NS BRANT_SECONDS(1)

struct resident *resident_find(const struct region *region, const char *id, size_t size)
{
	return badges_find(&region->residents, id, size);
}

struct resident *resident_add(struct region *region, uint32_t shard, const char *id, size_t size,
			      enum need need)
{
	struct pool *pool = host_pool(region->host);
	struct resident *resident = pool_alloc(pool, sizeof(*resident) + size + 1, need);

	if (!resident)
		return NULL;
	*resident = (struct resident){ .region = region, .shard = shard, .id_size = size };
	*(char *)mempcpy(resident->id, id, size) = '\0';
	/* Should two ids ever share a keyed hash of 119 bits, the second is refused. */
	if (!badges_add(&region->residents, pool, resident)) {
		pool_free(pool, resident, sizeof(*resident) + size + 1);
		return NULL;
	}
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
}

static void set_feeding(struct resident *resident, bool is_feeding)
{
	if (resident->is_feeding)
		TAILQ_REMOVE(&resident->region->feeding, resident, in_feeding);
	resident->is_feeding = is_feeding;
	if (!is_feeding)
		return;
	TAILQ_INSERT_TAIL(&resident->region->feeding, resident, in_feeding);
	duties_rouse(resident->region);
}

void resident_free(struct resident *resident)
{
	struct region *region = resident->region;
	struct shard *shard = &region->shards[resident->shard];
	struct pool *pool = host_pool(region->host);

	if (shard->cursor == resident)
		shard->cursor = LIST_NEXT(resident, in_shard);
	set_feeding(resident, false);
	drop_luggage(resident);
	free(resident->heirloom);
	parking_discard(region, &resident->parking);
	badges_remove(&region->residents, pool, resident);
	LIST_REMOVE(resident, in_shard);
	TAILQ_REMOVE(resident->closing_ns ? &region->closing : &region->queue, resident, in_region);
	pool_free(pool, resident, sizeof(*resident) + resident->id_size + 1);
}

static struct resident *requeue(struct resident *resident, struct resident_queue *from,
				struct resident_queue *to)
{
	TAILQ_REMOVE(from, resident, in_region);
	TAILQ_INSERT_TAIL(to, resident, in_region);
	return resident;
}

static struct resident *rotate(struct resident_queue *queue)
{
	return requeue(TAILQ_FIRST(queue), queue, queue);
}

static void set_open_actor(struct resident *resident, uint64_t actor)
{
	resident->region->open_count += (actor != 0) - (resident->open_actor != 0);
	resident->open_actor = resident->badge->open_actor = actor;
}

static bool can_rest(const struct resident *resident)
{
	return resident->open_actor && !retirement_is_untimely(resident);
}

/* Retire one, if they would be over the limit with @p more. @return Whether it has. */
static bool make_room(struct region *region, unsigned more)
{
	unsigned lcores = __builtin_popcountll(dispatcher_default_lcores(region->host->system));
	uint32_t most = region->kind->type.entities_max;
	struct resident *idlest = NULL;

	if (!most || region->open_count + more <= MAX(most / lcores, 1))
		return false;
	for (unsigned i = 0; i < (idlest ? EVICTION_LOOKS : EVICTION_LOOKS_MAX); i++) {
		struct resident *resident = rotate(&region->queue);

		if ((!idlest || resident->badge->used_tick < idlest->badge->used_tick) &&
		    can_rest(resident))
			idlest = resident;
	}
	if (idlest)
		resident_retire(idlest);
	return idlest != NULL;
}

/* Its mailbox is shut while it recovers, so it fetches this. Without memory it replays. */
static void bequeath(struct resident *resident, const struct luggage *luggage)
{
	if (!heirloom_is_sound((const void *)luggage->bytes, luggage->state_size))
		return;
	free(resident->heirloom);
	resident->heirloom = malloc(luggage->state_size);
	if (resident->heirloom)
		memcpy(resident->heirloom, luggage->bytes, luggage->state_size);
}

struct heirloom *resident_inherit(void *argument)
{
	struct resident *resident = argument;
	struct heirloom *heirloom = resident->heirloom;

	resident->heirloom = NULL;
	return heirloom;
}

void resident_drop_doubtful_mail(struct resident *resident)
{
	if (resident->region->shards[resident->shard].is_in_doubt)
		luggage_drop_mail(resident, BRANT_REASON_CONNECTION_LOST);
}

/* The state goes in last, and so comes first, ahead of urgent messages too. */
static void open_luggage(struct resident *resident, uint32_t slot)
{
	const struct luggage *luggage = resident->luggage;
	struct region *region = resident->region;
	struct parcel resume = { .type = SHARDED_RESUME_ID,
				 .size = sizeof(*luggage) + luggage->state_size,
				 .sender = region->actor,
				 .data = luggage };
	struct letter *last = NULL;

	resident_drop_doubtful_mail(resident);
	luggage_unpack(resident, slot);
	if (kind_is_persistent(region->kind)) {
		bequeath(resident, luggage);
	} else if (luggage->has_state) {
		letters_append(&last,
			       letter_create(host_pool(region->host), &resume, 0, NEED_PROMISED));
		mailbox_put_first(region->host, slot, last);
	}
	drop_luggage(resident);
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
	if (host->is_fenced ||
	    atomic_load(&host->system->stopping_guardian) >= SLOT_SYSTEM_GUARDIAN)
		return -ESHUTDOWN;
	make_room(region, 1);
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
	resident->actor = actor.cell;
	set_open_actor(resident, actor.cell);
	resident->badge->used_tick = region->tick;
	region->shards[resident->shard].live++;
	if (resident->luggage)
		open_luggage(resident, slot);
	remembered_note_start(resident);
	return 0;
}

void resident_retire(struct resident *resident)
{
	struct region *region = resident->region;

	set_open_actor(resident, 0);
	set_feeding(resident, false);
	if (!resident->closing_ns)
		requeue(resident, &region->queue, &region->closing);
	resident->closing_ns = resident->closing_ns ?: region->host->worker.now_ns ?: 1;
	region_tell(region, (brant_ref){ region->actor.place, resident->actor },
		    (struct parcel){ .type = SHARDED_RETIRE_ID,
				     .data = &resident->closing_ns,
				     .size = sizeof(resident->closing_ns) });
}

void resident_feed(struct resident *resident, size_t *effort)
{
	struct region *region = resident->region;
	enum shard_role role = region->shards[resident->shard].role;

	parking_deliver(region, &resident->parking,
			(brant_ref){ region->actor.place, resident->actor }, effort);
	set_feeding(resident, resident->parking.first != NULL);
	set_open_actor(resident, resident->is_feeding ? 0 : resident->actor);
	if (resident->is_feeding || role == ROLE_HOST)
		return;
	resident->is_moving = role == ROLE_SOURCE;
	resident_retire(resident);
}

static void end_closing(struct resident *resident)
{
	if (resident->closing_ns)
		requeue(resident, &resident->region->closing, &resident->region->queue);
	resident->closing_ns = 0;
	resident->is_moving = resident->wants_rest = resident->has_retired = false;
}

void resident_stay(struct resident *resident)
{
	end_closing(resident);
	resident_feed(resident, &(size_t){ FED_AT_ONCE });
}

/* What waited for its end came before all that waits for the shard, so it must be handled here. */
static void serve_parked(struct resident *resident, const struct shard *shard)
{
	struct region *region = resident->region;
	int rc = shard->role == ROLE_HOST || shard->role == ROLE_SOURCE ? resident_wake(resident)
									: -ESHUTDOWN;

	if (rc < 0) {
		parking_drop(region, &resident->parking,
			     rc == -ESHUTDOWN ? BRANT_REASON_SHUTDOWN : BRANT_REASON_OVER_BUDGET);
		return;
	}
	resident_feed(resident, &(size_t){ FED_AT_ONCE });
}

void resident_stopped(struct host *host, void *argument)
{
	struct resident *resident = argument;
	struct region *region = resident->region;
	struct shard *shard = &region->shards[resident->shard];

	(void)host;
	remembered_note_stop(resident);
	set_open_actor(resident, 0);
	set_feeding(resident, false);
	end_closing(resident);
	resident->actor = 0;
	shard->live--;
	if (resident->parking.first)
		serve_parked(resident, shard);
	/* It has passivated with work left, or its move was called off. */
	if (shard->role == ROLE_HOST && resident->luggage)
		resident_wake(resident);
	if (!resident->actor &&
	    !(resident->luggage && (shard->role == ROLE_SOURCE || shard->role == ROLE_HOST)))
		resident_free(resident);
	hand_off_note_stop(region, shard);
}

static void hurry(struct resident *resident)
{
	struct host *host = resident->region->host;
	uint64_t waited_ns = host->worker.now_ns - resident->closing_ns;
	uint32_t slot = slot_of(&host->cells, resident->actor);

	/* A restart may have lost the request, and one that only fails must not hold its shard. */
	if (waited_ns > RETIRE_AGAIN_NS && retirement_is_lost(resident)) {
		resident_retire(resident);
	} else if (waited_ns > region_settings(resident->region)->wait_ns &&
		   cell_phase(&host->cells, slot) != PHASE_RUNNING) {
		resident->has_retired = true;
		actor_stop(host, slot);
	}
}

void residents_sweep(struct region *region)
{
	uint64_t idle_ticks = region->kind->type.idle_ns / REGION_SWEEP_NS;
	size_t count = region->residents.count;
	size_t looks = MIN(count, MAX(SWEEP_MIN, count / SWEEPS_PER_ROUND));

	for (size_t left = looks; left && !TAILQ_EMPTY(&region->closing); left--) {
		struct resident *resident = rotate(&region->closing);

		if (resident->hurried_tick == region->tick)
			break;
		resident->hurried_tick = region->tick;
		hurry(resident);
	}
	for (size_t left = looks; left && !TAILQ_EMPTY(&region->queue); left--) {
		struct resident *resident = rotate(&region->queue);

		if (region->tick - resident->badge->used_tick > idle_ticks + 1 &&
		    can_rest(resident))
			resident_retire(resident);
	}
	while (looks-- && make_room(region, 0))
		;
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

	if (!resident)
		return -EPERM;
	resident->wants_rest = true;
	if (!resident->closing_ns)
		resident_retire(resident);
	return 0;
}
