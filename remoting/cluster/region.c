/* A region's beginning and end, its actor, and its own messages. */
#include "remoting/cluster/remembered.h"

#include "actors/life/spawn.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"

#define LEAVE_LOOK_NS BRANT_MS(1)

static size_t tables_bytes(const struct kind *kind)
{
	return kind->type.shards *
	       (sizeof(struct turnstile) + sizeof(struct shard) + sizeof(uint64_t));
}

static void region_free(struct host *host, struct tie *tie)
{
	struct region *region = (struct region *)tie;
	struct region **link = &host->regions;

	while (*link != region)
		link = &(*link)->next;
	*link = region->next;
	remembered_close(region);
	for (uint32_t i = 0; i < region->kind->type.shards; i++) {
		parking_discard(region, &region->shards[i].parking);
		cargo_forget(region, &region->shards[i]);
		while (!LIST_EMPTY(&region->shards[i].residents))
			resident_free(LIST_FIRST(&region->shards[i].residents));
	}
	pressure_discard(&region->dams);
	timer_stop(&host->worker.timers, &region->sweep);
	timer_stop(&host->worker.timers, &region->step);
	pool_free(host_pool(host), region->turnstiles, tables_bytes(region->kind));
	tie_free(host, tie);
}

/* Its entities have stopped by now. */
static void region_end(struct host *host, struct tie *tie)
{
	struct region *region = (struct region *)tie;

	for (uint32_t i = 0; i < region->kind->type.shards; i++) {
		struct shard *shard = &region->shards[i];
		struct resident *resident;

		/* Luggage that has been shipped, or is a copy, may yet be opened elsewhere. */
		if (shard->role == ROLE_HOST || (shard->role == ROLE_SOURCE && !shard->shipments))
			LIST_FOREACH(resident, &shard->residents, in_shard)
				luggage_drop_mail(resident, BRANT_REASON_SHUTDOWN);
		parking_drop(region, &shard->parking, BRANT_REASON_SHUTDOWN);
	}
	region_free(host, tie);
}

static const struct tie_kind region_tie = { false, region_end, region_free };

static bool has_heir(const struct region *region)
{
	for (uint32_t i = 0; i < region->kind->type.shards; i++)
		if (region->shards[i].is_closing)
			return false;
	return true;
}

/* It holds a graceful stop until the asks that its entities have left here have ended. */
static void await_outcomes(brant_ctx *ctx, const struct region *region)
{
	if ((!asks_of(region->host, region->tie.slot) && !region->parked_outcomes) ||
	    !has_heir(region) ||
	    brant_schedule(ctx,
			   &(brant_letter){ BRANT_BODY(brant_leave, .phase = BRANT_LEAVE_HAND_OVER),
					    .tag = 1, .delay_ns = LEAVE_LOOK_NS }) < 0)
		brant_leave_done(ctx, BRANT_LEAVE_HAND_OVER);
}

static void region_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct host *host = host_of(ctx);
	struct region *region = tie_find(host, host_caller(host), &region_tie, BRANT_NOBODY);

	(void)state;
	if (msg->type == BRANT_ID(brant_leave))
		await_outcomes(ctx, region);
	else
		hand_off_receive(region, msg);
}

static const brant_actor_type region_actor = { .name = "region", .receive = region_receive };

static void sweep(struct timer *timer)
{
	struct region *region = CONTAINER_OF(timer, struct region, sweep);
	struct worker *worker = &region->host->worker;

	region->tick++;
	timer_start(&worker->timers, timer, worker->now_ns + REGION_SWEEP_NS);
	if (region->host->is_fenced)
		return;
	duties_sweep(region);
	residents_sweep(region);
	hand_off_sweep(region);
	remembered_sweep(region);
}

static void step(struct timer *timer)
{
	duties_step(CONTAINER_OF(timer, struct region, step));
}

static struct region *region_create(struct host *host, const struct kind *kind)
{
	struct region *region;
	brant_ref actor;

	if (spawn_under(host, SLOT_NONE, &region_actor,
			&(brant_spawn_options){ .placement = BRANT_PLACE_HERE, .is_system = true },
			&actor) < 0)
		return NULL;
	region = tie_create(host, slot_of(&host->cells, actor.cell), &region_tie, BRANT_NOBODY,
			    sizeof(*region), NEED_PROMISED);
	region->next = host->regions;
	region->host = host;
	region->kind = kind;
	region->actor = actor;
	region->residents.seed = host_random(host);
	region->turnstiles = pool_alloc_zeroed(host_pool(host), tables_bytes(kind), NEED_PROMISED);
	region->shards = (struct shard *)(region->turnstiles + kind->type.shards);
	region->awaited = (uint64_t *)(region->shards + kind->type.shards);
	TAILQ_INIT(&region->queue);
	TAILQ_INIT(&region->closing);
	TAILQ_INIT(&region->feeding);
	TAILQ_INIT(&region->busy_shards);
	region->step.fire = step;
	region->sweep.fire = sweep;
	timer_start(&host->worker.timers, &region->sweep, host_clock_ns(host) + REGION_SWEEP_NS);
	return host->regions = region;
}

struct region *region_ensure(struct host *host, const struct kind *kind)
{
	struct region *region = host->regions;

	if (host->is_fenced ||
	    atomic_load(&kind->incarnation) != place_incarnation(host->ctx.self.place))
		return NULL;
	while (region && region->kind != kind)
		region = region->next;
	return region ?: region_create(host, kind);
}

size_t kind_write_path(const struct kind *kind, const char *id, size_t id_size,
		       char path[ENTITY_PATH_MAX])
{
	char *end = mempcpy(mempcpy(path, SHARDED_PREFIX, strlen(SHARDED_PREFIX)), kind->name,
			    kind->name_size);

	if (id_size)
		end = mempcpy(mempcpy(end, "/", 1), id, id_size);
	return end - path;
}

void region_send(struct region *region, uint64_t place, struct parcel parcel)
{
	char path[ENTITY_PATH_MAX];
	struct route *route;
	brant_reason reason;

	parcel.path = path;
	parcel.path_size = kind_write_path(region->kind, NULL, 0, path);
	parcel.sender = region->actor;
	reason = region_route_to(region, place, &parcel, &route);
	counter_add(&region->host->tally.sent, 1);
	if (reason == BRANT_REASON_NONE)
		route_push(route, &parcel, NEED_PROMISED);
	else
		dead_letter(region->host, &parcel, reason);
}

void region_tell(struct region *region, brant_ref to, struct parcel parcel)
{
	parcel.to = to;
	parcel.sender = region->actor;
	if (brant_is_nobody(to)) {
		parcel.path = PLACEMENT_PATH;
		parcel.path_size = strlen(PLACEMENT_PATH);
	}
	counter_add(&region->host->tally.sent, 1);
	post_onward(region->host, &parcel, NEED_PROMISED);
}
