#include "actors/messaging/dispatch.h"

#include "actors/messaging/deliver.h"
#include "actors/naming/path.h"
#include "actors/trace/trace.h"

#define LANE_BATCH_MAX 256
#define BATCH_TARGET_NS BRANT_US(500)
/* Entries that run no handler, such as those that move to a mailbox, are cheap. */
#define DIVERTED_PER_BATCH_MAX 32768

/* With fewer actors the cells stay in the cache, and looking ahead only costs. */
#define PREFETCH_MIN_ACTORS 4096
#define PREFETCH_CELL_AHEAD 32
#define PREFETCH_HOOK_AHEAD 16
#define PREFETCH_LANE_AHEAD_BYTES 1024

static inline const struct brant_envelope *envelope_after(const struct brant_envelope *envelope)
{
	return (const void *)((const char *)envelope + envelope_plain_bytes(envelope->msg.size));
}

/* The cell table's address and size, held in registers across handler calls. */
struct cell_index {
	char *base;
	uint64_t offset_mask;
	const struct kin *kin; /* Only if it is worth fetching too. */
};

static inline struct cell *cell_for(struct cell_index index, const struct brant_envelope *envelope)
{
	return (struct cell *)(index.base + (envelope->cell & index.offset_mask));
}

/* Deliver the envelope at `*at` and step past it, unless it needs the slow path. */
static inline bool deliver_direct(struct host *host, struct cell_index index,
				  const struct brant_envelope **at)
{
	const struct brant_envelope *envelope = *at;
	uint64_t word = envelope->cell;
	struct cell *cell = cell_for(index, envelope);

	if (UNLIKELY(!envelope_is_plain(envelope) || cell->gate != word))
		return false;
	*at = envelope_after(envelope);
	host_set_running(host, word, &envelope->msg);
	cell->receive(&host->ctx, cell->state, &envelope->msg);
	return true;
}

/* Deliver up to @p batch envelopes before `*end`, which the handlers may move. @return How many. */
static __attribute__((noinline)) unsigned run_plain(struct host *host, char **cursor,
						    const uintptr_t *end, unsigned batch)
{
	struct cell_index index = { host->cells.base, host->cells.offset_mask, NULL };
	const struct brant_envelope *at = (const void *)*cursor;
	unsigned left = batch;

	while (deliver_direct(host, index, &at) && --left && (uintptr_t)at != *end)
		;
	*cursor = (char *)at;
	return batch - left;
}

static inline bool can_look_at(const struct brant_envelope *envelope, const char *end)
{
	return (const char *)envelope != end && envelope_is_plain(envelope);
}

static inline const struct brant_envelope *prefetch_cell(struct cell_index index,
							 const struct brant_envelope *envelope)
{
	__builtin_prefetch(cell_for(index, envelope), 1);
	if (index.kin)
		kin_prefetch(&index.kin[(envelope->cell & index.offset_mask) >> CELL_SLOT_SHIFT]);
	/* A long lane has left the cache as well. */
	__builtin_prefetch((const char *)envelope + PREFETCH_LANE_AHEAD_BYTES);
	return envelope_after(envelope);
}

static inline const struct brant_envelope *prefetch_by_hook(struct cell_index index,
							    const struct brant_envelope *envelope)
{
	struct cell *cell = cell_for(index, envelope);

	if (cell->gate == envelope->cell && cell->type->prefetch)
		cell->type->prefetch(cell_state(cell), &envelope->msg);
	return envelope_after(envelope);
}

/* As run_plain(), with one cursor ahead for cells and one for what their handlers will read. */
static inline __attribute__((always_inline)) unsigned
run_ahead(struct host *host, char **cursor, const char *end, unsigned batch, const struct kin *kin)
{
	struct cell_index index = { host->cells.base, host->cells.offset_mask, kin };
	const struct brant_envelope *at = (const void *)*cursor;
	const struct brant_envelope *cells_ahead = at;
	const struct brant_envelope *hooks_ahead = at;
	unsigned left = batch;

	for (unsigned i = 0; i < PREFETCH_CELL_AHEAD && can_look_at(cells_ahead, end); i++)
		cells_ahead = prefetch_cell(index, cells_ahead);
	for (unsigned i = 0; i < PREFETCH_HOOK_AHEAD && hooks_ahead != cells_ahead; i++)
		hooks_ahead = prefetch_by_hook(index, hooks_ahead);
	while (deliver_direct(host, index, &at) && --left && (const char *)at != end) {
		if (LIKELY(can_look_at(cells_ahead, end)))
			cells_ahead = prefetch_cell(index, cells_ahead);
		if (LIKELY(hooks_ahead != cells_ahead))
			hooks_ahead = prefetch_by_hook(index, hooks_ahead);
	}
	*cursor = (char *)at;
	return batch - left;
}

static __attribute__((noinline)) unsigned run_prefetching(struct host *host, char **cursor,
							  const char *end, unsigned batch)
{
	uint64_t actors = counter_read(&host->actors);
	bool has_turnover = actors != host->actors_at_last_run;

	host->actors_at_last_run = actors;
	/* Handlers that spawn or stop touch the cold halves of their cells too. */
	if (has_turnover)
		return run_ahead(host, cursor, end, batch, host->cells.kin);
	return run_ahead(host, cursor, end, batch, NULL);
}

/* Whether the entry at the head would be delivered by the loops above. */
static bool is_direct(const struct host *host, const struct brant_envelope *envelope)
{
	return envelope_is_plain(envelope) &&
	       cell_at(&host->cells, slot_of(&host->cells, envelope->cell))->gate == envelope->cell;
}

static unsigned run_direct(struct host *host, struct route *route, char *end, unsigned batch)
{
	char **cursor = &route->lane.head.cursor;
	const char *first = *cursor;
	uintptr_t fixed_end = (uintptr_t)end;
	unsigned delivered;

	if (counter_read(&host->actors) >= PREFETCH_MIN_ACTORS &&
	    end - *cursor > PREFETCH_HOOK_AHEAD * (ptrdiff_t)sizeof(struct brant_envelope))
		delivered = run_prefetching(host, cursor, end, batch);
	else
		delivered =
			run_plain(host, cursor,
				  route == host->home ? &host->ctx.home.cursor : &fixed_end, batch);
	if (route == host->home)
		route_publish(route);
	counter_add(&host->tally.lane_out, delivered);
	host_end_batch(host, delivered);
	if (UNLIKELY(host->lookups.is_listening))
		lookups_overhear_run(host, first, delivered);
	return delivered;
}

static bool is_publication(const struct parcel *parcel)
{
	return parcel->path_size > strlen(TOPICS_ROOT) &&
	       memcmp(parcel->path, TOPICS_ROOT, strlen(TOPICS_ROOT)) == 0;
}

/*
 * @return Whether it counts against the batch: a handler ran, or the like. A publication does,
 *         since its publisher hears of congestion only once the pass has ended.
 */
static bool run_slow(struct host *host, struct route *route)
{
	uint64_t handled = counter_read(&host->tally.handled);
	struct parcel parcel;

	/* A thread with no actors may have slept through a whole change of incarnation. */
	if (host->kind != HOST_LCORE && !counter_read(&host->actors))
		host_check_tenure(host);
	route->lane.head.cursor +=
		envelope_read((void *)route->lane.head.cursor, host->ctx.self.place, &parcel);
	deliver_from_lane(host, &parcel);
	counter_add(&host->tally.lane_out, !parcel.is_signal);
	buffer_release(host_pool(host), parcel.buffer);
	return counter_read(&host->tally.handled) != handled || parcel.is_signal ||
	       is_publication(&parcel);
}

static char *peek(struct host *host, struct route *route)
{
	struct lane_page *page = route->lane.head.page;
	char *end;

	if (route == host->home)
		route_publish(route);
	end = lane_peek(&route->lane, host_pool(host));
	/* The producer may be asleep, waiting for room. */
	if (UNLIKELY(page != route->lane.head.page) && route != host->home &&
	    lane_backlog_pages(&route->lane) == host->system->high_mark_pages / 2)
		worker_wake(&route->producer->worker);
	return end;
}

static unsigned dispatch_lane(struct host *host, struct route *route)
{
	unsigned batch = host->lane_pace.batch;
	unsigned delivered = 0;
	unsigned diverted = 0;
	uint64_t queued = counter_read(&host->tally.queued);

	host->source_place = host_worker_ref(host, route->producer->index).place;
	while (delivered < batch && diverted < DIVERTED_PER_BATCH_MAX) {
		char *end = peek(host, route);

		if (end == route->lane.head.cursor) {
			route->backlog.since_ns = 0;
			return delivered + diverted;
		}
		/* What the next incarnation has sent must not meet the last one's fence. */
		if (UNLIKELY(host->is_fenced))
			tenure_follow(host);
		if (LIKELY(!(host->is_fenced | trace_is_hunting(host))) &&
		    is_direct(host, (void *)route->lane.head.cursor)) {
			delivered += run_direct(host, route, end, batch - delivered);
		} else if (run_slow(host, route)) {
			delivered++;
		} else {
			diverted++;
			/* A letter is bigger than its entry was, so let the mailboxes drain first.
			 */
			if (counter_read(&host->tally.queued) > queued &&
			    !budget_allows(&host->system->budget, NEED_ORDINARY))
				break;
		}
	}
	host->lane_pace.was_spent = true;
	fairness_note_backlog(host, route, delivered + diverted);
	return 1;
}

void pace_adapt(struct pace *pace, uint64_t took_ns, unsigned batch_max)
{
	if (took_ns > BATCH_TARGET_NS)
		pace->batch = MAX(1, pace->batch * BATCH_TARGET_NS / took_ns);
	else if (pace->was_spent && took_ns < BATCH_TARGET_NS / 2)
		pace->batch = MIN(2 * pace->batch, batch_max);
	pace->was_spent = false;
}

unsigned dispatch_lanes(struct host *host)
{
	/* Pairs with the release in route_to_worker(). */
	struct route *route = atomic_load_explicit(&host->inbound, memory_order_acquire);
	uint64_t took_ns = host->worker.now_ns - host->lanes_began_ns;
	unsigned work = 0;

	if (host->lane_pace.was_spent)
		pace_adapt(&host->lane_pace, took_ns, LANE_BATCH_MAX);
	else if (took_ns > BATCH_TARGET_NS)
		host->lane_pace.batch = PACE_COLD_BATCH;
	host->lanes_began_ns = host->worker.now_ns;
	for (; route; route = route->next_inbound)
		work |= dispatch_lane(host, route);
	work |= dispatch_lane(host, host->home);
	host->source_place = 0;
	return work;
}
