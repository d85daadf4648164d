/* Following a region's entities in its rolls, and starting those that should run. */
#include "remoting/cluster/remembered.h"

#include "actors/life/spawn.h"
#include "actors/supervision/recovery.h"
#include "remoting/cluster/roll.h"

#define STARTS_PER_TICK 16
#define REST_MIN_NS REGION_SWEEP_NS
#define REST_MAX_NS BRANT_SECONDS(10) /* A life this long ends a run of short ones. */
#define STUMBLES_MAX 16

static size_t remembered_bytes(const struct region *region)
{
	return sizeof(struct remembered) + region->kind->type.shards * sizeof(struct roll);
}

/* The first time, at once. */
static void start_again(struct remembered *self, struct roll_entry *entry)
{
	entry->due_ns = self->region->host->worker.now_ns;
	if (entry->stumbles)
		entry->due_ns += brant_backoff_ns(entry->stumbles - 1, REST_MIN_NS, REST_MAX_NS);
	roll_entry_queue(entry, entry->stumbles ? &self->resting : &self->waking);
	entry->stumbles = MIN(entry->stumbles + 1, STUMBLES_MAX);
	rolls_rouse(self);
}

static struct resident *ensure_resident(struct remembered *self, const struct roll_entry *entry,
					enum need need)
{
	return resident_find(self->region, entry->id, entry->id_size)
		       ?: resident_add(self->region, roll_shard(self, entry->roll), entry->id,
				       entry->id_size, need);
}

static void wake(struct remembered *self, struct roll_entry *entry)
{
	const struct shard *shard = &self->region->shards[roll_shard(self, entry->roll)];
	struct resident *resident;

	roll_entry_queue(entry, NULL);
	if (shard->role != ROLE_HOST)
		return;
	resident = ensure_resident(self, entry, NEED_ORDINARY);
	/* Its luggage, which the shard's duty has yet to reach, may say that it is forgotten. */
	if (resident && !resident->actor && resident->luggage && shard->duty == DUTY_WAKE)
		return;
	/* One with an actor is still stopping, from an earlier time of the shard here. */
	if (resident && !resident->actor && resident_wake(resident) == 0)
		return;
	if (resident && !resident->actor && !resident->luggage)
		resident_free(resident);
	start_again(self, entry);
}

static bool is_ending(const struct region *region)
{
	return region->host->is_fenced ||
	       !phase_takes_mail(cell_phase(&region->host->cells, region->tie.slot));
}

static void tick(struct timer *timer)
{
	struct remembered *self = CONTAINER_OF(timer, struct remembered, tick);

	if (is_ending(self->region))
		return;
	for (unsigned i = 0; i < STARTS_PER_TICK && !TAILQ_EMPTY(&self->waking); i++)
		wake(self, TAILQ_FIRST(&self->waking));
	roll_store_tick(self);
	if (!TAILQ_EMPTY(&self->waking))
		rolls_rouse(self);
}

static int scribe_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_on_leave(ctx, BRANT_LEAVE_HAND_OVER);
}

/* It holds a graceful stop until its lcore's rolls are stored, or the journal has failed. */
static void scribe_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	bool is_behind = false;

	(void)state, (void)msg;
	for (const struct region *region = host_of(ctx)->regions; region; region = region->next)
		is_behind |= region->remembered && roll_store_is_behind(region->remembered);
	if (!is_behind ||
	    brant_schedule(ctx,
			   &(brant_letter){ BRANT_BODY(brant_leave, .phase = BRANT_LEAVE_HAND_OVER),
					    .tag = 1, .delay_ns = ROLL_TICK_NS }) < 0)
		brant_leave_done(ctx, BRANT_LEAVE_HAND_OVER);
}

static const brant_actor_type scribe = { .name = "scribe",
					 .pre_start = scribe_start,
					 .receive = scribe_receive };

static struct remembered *remembered_create(struct region *region)
{
	struct remembered *self =
		pool_alloc_zeroed(host_pool(region->host), remembered_bytes(region), NEED_PROMISED);
	brant_ref unused;

	self->region = region;
	self->tick.fire = tick;
	TAILQ_INIT(&self->waking);
	TAILQ_INIT(&self->resting);
	TAILQ_INIT(&self->queue);
	roll_store_sweep(self);
	if (self->keeping != KEEPING_NEEDLESS)
		spawn_under(
			region->host, SLOT_NONE, &scribe,
			&(brant_spawn_options){ .placement = BRANT_PLACE_HERE, .is_system = true },
			&unused);
	return region->remembered = self;
}

/* An id with no state tells the next owner what the journal may not know yet. */
static void pack_id(struct resident *resident, bool is_forgotten)
{
	struct luggage head = { .version = is_forgotten ? LUGGAGE_FORGOTTEN : 0,
				.id_size = resident->id_size };

	if (resident->luggage)
		return;
	resident->luggage = pool_alloc_zeroed(host_pool(resident->region->host),
					      luggage_bytes(&head), NEED_PROMISED);
	*resident->luggage = head;
	memcpy(luggage_id(resident->luggage), resident->id, resident->id_size);
}

/* Those that run are packed as they stop. */
static void pack_absent(struct remembered *self, const struct roll_entry *entry)
{
	struct resident *resident = ensure_resident(self, entry, NEED_PROMISED);

	if (resident && !resident->actor)
		pack_id(resident, entry->is_forgotten);
}

/* What has a state starts at once. */
bool remembered_take_over(struct resident *resident)
{
	struct remembered *self = resident->region->remembered;
	struct roll_entry *entry;

	if (!self || !resident->luggage || resident->actor)
		return true;
	entry = roll_enter(self, &self->rolls[resident->shard], resident->id, resident->id_size);
	if (!luggage_is_bare(resident->luggage))
		return true;
	if (resident->luggage->version == LUGGAGE_FORGOTTEN) {
		roll_forget(self, entry);
	} else {
		roll_entry_queue(entry, &self->waking);
		rolls_rouse(self);
	}
	resident_free(resident);
	return false;
}

bool remembered_walk_some(struct region *region, struct shard *shard, size_t *effort)
{
	struct remembered *self = region->remembered;
	struct roll *roll = self ? &self->rolls[shard - region->shards] : NULL;

	for (; roll && roll->cursor && *effort; --*effort) {
		struct roll_entry *entry = roll->cursor;

		roll->cursor = TAILQ_NEXT(entry, in_roll);
		if (shard->duty == DUTY_CLEAR) {
			roll_entry_free(self, entry);
		} else if (shard->duty == DUTY_RETIRE) {
			pack_absent(self, entry);
		} else if (!entry->is_running && !entry->is_forgotten) {
			roll_entry_queue(entry, &self->waking);
			rolls_rouse(self);
		}
	}
	return !roll || !roll->cursor;
}

bool remembered_follow_role(struct region *region, struct shard *shard)
{
	bool is_here = shard->role == ROLE_HOST || shard->role == ROLE_SOURCE;
	struct remembered *self = region->remembered;
	struct roll *roll;

	if (!region->kind->type.is_remembered || (!self && !is_here))
		return false;
	self = self ?: remembered_create(region);
	roll = &self->rolls[shard - region->shards];
	if (!is_here)
		roll_close(self, roll);
	else if (roll->state == ROLL_AWAY)
		roll_open(self, roll);
	if (shard->role == ROLE_HOST && region->kind->is_singleton)
		roll_enter(self, roll, SINGLETON_ID, strlen(SINGLETON_ID));
	roll->cursor = TAILQ_FIRST(&roll->entries);
	return roll->cursor != NULL;
}

void remembered_note_start(struct resident *resident)
{
	struct remembered *self = resident->region->remembered;
	struct roll_entry *entry;

	if (!self || self->rolls[resident->shard].state == ROLL_AWAY)
		return;
	entry = roll_enter(self, &self->rolls[resident->shard], resident->id, resident->id_size);
	entry->is_running = true;
	entry->started_ns = resident->region->host->worker.now_ns;
	roll_entry_queue(entry, NULL);
}

/* It was fenced, or could not read its history: neither is a wish to be forgotten. */
static bool has_lost_its_history(const struct resident *resident)
{
	const struct cells *cells = &resident->region->host->cells;
	const struct recovery *recovery =
		cell_at(cells, slot_of(cells, resident->actor))->side->recovery;

	return recovery && recovery->must_restart;
}

void remembered_note_stop(struct resident *resident)
{
	struct region *region = resident->region;
	struct remembered *self = region->remembered;
	struct roll_entry *entry = self ? roll_find(self, resident->id, resident->id_size) : NULL;
	bool is_passivated = resident->closing_ns && !resident->is_moving;
	bool stays;

	if (!entry || !entry->is_running || entry->roll->state == ROLL_AWAY || is_ending(region))
		return;
	stays = region->kind->is_singleton || (resident->is_moving && resident->has_retired) ||
		(!is_passivated && has_lost_its_history(resident));
	entry->is_running = false;
	if (region->host->worker.now_ns - entry->started_ns >= REST_MAX_NS)
		entry->stumbles = 0;
	if (region->shards[resident->shard].role == ROLE_SOURCE)
		pack_id(resident, !stays);
	if (stays)
		start_again(self, entry);
	else
		roll_forget(self, entry);
}

void remembered_sweep(struct region *region)
{
	struct remembered *self = region->remembered;
	struct roll_entry *entry, *next;

	if (!self)
		return;
	TAILQ_FOREACH_SAFE(entry, &self->resting, in_queue, next)
		if (entry->due_ns <= region->host->worker.now_ns)
			roll_entry_queue(entry, &self->waking);
	roll_store_sweep(self);
	if (!TAILQ_EMPTY(&self->waking))
		rolls_rouse(self);
}

void remembered_close(struct region *region)
{
	struct remembered *self = region->remembered;

	if (!self)
		return;
	for (uint32_t i = 0; i < region->kind->type.shards; i++) {
		roll_close(self, &self->rolls[i]);
		while (!TAILQ_EMPTY(&self->rolls[i].entries))
			roll_entry_free(self, TAILQ_FIRST(&self->rolls[i].entries));
	}
	roll_store_close(self);
	timer_stop(&region->host->worker.timers, &self->tick);
	map_close(&self->entries, host_pool(region->host));
	pool_free(host_pool(region->host), self, remembered_bytes(region));
	region->remembered = NULL;
}
