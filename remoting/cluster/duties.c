/*
 * A region's work that grows with a shard's entities or with the messages that it has kept. Each
 * pass of the worker does a little of it.
 */
#include "remoting/cluster/remembered.h"

#define EFFORT_PER_STEP 256 /* Entities or messages. */
#define FULL_ROUTE_LOOK_NS BRANT_US(100)

/* Whether what the shard keeps has somewhere to go. */
static bool can_release(const struct region *region, const struct shard *shard)
{
	return shard->role == ROLE_HOST || shard->role == ROLE_FORWARDER || region->refusal;
}

static void visit(struct resident *resident, enum duty duty)
{
	if (duty == DUTY_WAKE) {
		if (remembered_take_over(resident))
			resident_wake(resident);
		return;
	}
	/* To be cleared, entities are left only if the node has lost its table, with its cluster.
	 */
	if (duty == DUTY_CLEAR && !resident->actor) {
		resident_free(resident);
		return;
	}
	resident_drop_doubtful_mail(resident);
	resident->is_moving = duty == DUTY_RETIRE && (resident->is_moving || resident->open_actor);
	if (resident->open_actor)
		resident_retire(resident);
}

/* @return Whether it has visited every resident. */
static bool walk_some(struct shard *shard, size_t *effort)
{
	for (; shard->cursor && *effort; --*effort) {
		struct resident *resident = shard->cursor;

		shard->cursor = LIST_NEXT(resident, in_shard);
		visit(resident, shard->duty);
	}
	return !shard->cursor;
}

static void do_duty(struct region *region, struct shard *shard, size_t *effort)
{
	if (shard->duty != DUTY_NONE && shard->duty != DUTY_SHIP && walk_some(shard, effort) &&
	    remembered_walk_some(region, shard, effort)) {
		shard->duty = DUTY_NONE;
		shard->is_in_doubt = false;
		hand_off_note_stop(region, shard);
	}
	if (shard->duty == DUTY_SHIP && cargo_ship_some(region, shard, effort))
		shard->duty = DUTY_NONE;
}

/* Until all that it has kept is on its way, new messages queue behind that. */
static void release_some(struct region *region, struct shard *shard, size_t *effort)
{
	struct route *route = NULL;

	if (!can_release(region, shard) || shard->duty == DUTY_WAKE)
		return;
	if (shard->role == ROLE_FORWARDER && shard->parking.first &&
	    region_route_to(region, shard->owner, &(struct parcel){ 0 }, &route))
		route = NULL;
	turnstile_of(region, shard)->passage = shard->role;
	parking_release(region, &shard->parking, route, effort);
	if (shard->parking.first)
		turnstile_of(region, shard)->passage = ROLE_WAITING;
}

static bool is_behind(const struct region *region, const struct shard *shard)
{
	return can_release(region, shard) && (shard->duty == DUTY_WAKE || shard->parking.first);
}

static void serve_shards(struct region *region, size_t *effort)
{
	struct shard *shard, *next;

	TAILQ_FOREACH_SAFE(shard, &region->busy_shards, in_busy, next) {
		if (!*effort)
			return;
		if (shard->role == ROLE_FORWARDER)
			release_some(region, shard, effort);
		do_duty(region, shard, effort);
		release_some(region, shard, effort);
		if (shard->duty == DUTY_NONE && !is_behind(region, shard)) {
			TAILQ_REMOVE(&region->busy_shards, shard, in_busy);
			shard->is_busy = false;
		}
	}
}

/* Behind fast senders a forwarder's backlog need never end, so only what it began with counts. */
static bool delays_report(const struct region *region, const struct shard *shard)
{
	if (shard->role == ROLE_FORWARDER)
		return parking_oldest_ns(&shard->parking) <= region->edition_ns;
	return turnstile_of(region, shard)->passage != shard->role || is_behind(region, shard);
}

bool duties_are_behind(const struct region *region)
{
	const struct shard *shard;

	TAILQ_FOREACH(shard, &region->busy_shards, in_busy)
		if (delays_report(region, shard))
			return true;
	return false;
}

static void come_back(struct region *region, uint64_t delay_ns)
{
	struct worker *worker = &region->host->worker;

	if (!timer_is_running(&region->step) || region->step.due_ns > worker->now_ns + delay_ns)
		timer_start(&worker->timers, &region->step, worker->now_ns + delay_ns);
}

static void drop_overdue(struct region *region, size_t *effort)
{
	uint64_t now_ns = region->host->worker.now_ns;
	uint64_t before_ns = now_ns - MIN(now_ns, region_settings(region)->wait_ns);

	while (region->unswept_count && *effort) {
		parking_drop_some(region, &region->shards[region->unswept_count - 1].parking,
				  before_ns, BRANT_REASON_NO_OWNER, effort);
		region->unswept_count -= *effort != 0;
	}
}

void duties_step(struct region *region)
{
	/* It keeps up with the senders, however fast, so that every backlog ends. */
	size_t effort = EFFORT_PER_STEP + region->parked_since_step;

	region->parked_since_step = 0;
	if (region->host->is_fenced)
		return;
	while (effort && !TAILQ_EMPTY(&region->feeding))
		resident_feed(TAILQ_FIRST(&region->feeding), &effort);
	serve_shards(region, &effort);
	drop_overdue(region, &effort);
	timer_stop(&region->host->worker.timers, &region->step);
	if (!TAILQ_EMPTY(&region->busy_shards) || !TAILQ_EMPTY(&region->feeding) ||
	    region->unswept_count)
		come_back(region, effort ? FULL_ROUTE_LOOK_NS : 1);
	hand_off_report(region);
}

void duties_rouse(struct region *region)
{
	come_back(region, 1);
}

void duties_sweep(struct region *region)
{
	if (!region->parked_count || region->unswept_count)
		return;
	region->unswept_count = region->kind->type.shards;
	duties_rouse(region);
}

static void enlist(struct region *region, struct shard *shard)
{
	if (!shard->is_busy)
		TAILQ_INSERT_TAIL(&region->busy_shards, shard, in_busy);
	shard->is_busy = true;
	duties_rouse(region);
}

void duties_finish_clearing(struct region *region, struct shard *shard)
{
	if (shard->duty == DUTY_CLEAR)
		do_duty(region, shard, &(size_t){ SIZE_MAX });
}

void duties_assign(struct region *region, struct shard *shard, enum duty duty)
{
	bool has_roll = duty != DUTY_SHIP && remembered_follow_role(region, shard);

	shard->cursor = LIST_FIRST(&shard->residents);
	shard->duty = shard->cursor || has_roll || duty == DUTY_RETIRE || duty == DUTY_SHIP
			      ? duty
			      : DUTY_NONE;
	shard->is_in_doubt &= shard->duty != DUTY_NONE;
	if (shard->duty != DUTY_NONE)
		enlist(region, shard);
}

void duties_set_passage(struct region *region, struct shard *shard)
{
	turnstile_of(region, shard)->passage =
		is_behind(region, shard) ? ROLE_WAITING : shard->role;
	if (is_behind(region, shard))
		enlist(region, shard);
}
