/* Messages that wait for a shard to open, or for an entity to finish stopping. */
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/trace/trace.h"
#include "remoting/cluster/region.h"

struct parked_parcel {
	struct parked_parcel *next;
	struct letter *letter;
	brant_ref receipt;
	uint64_t since_ns;
	uint32_t path_size;
	char path[];
};

static bool is_outcome(const struct parcel *parcel)
{
	return parcel->type == BRANT_ID(brant_bequeathed_outcome);
}

void parking_add(struct region *region, struct parking *parking, const struct parcel *parcel,
		 enum need need)
{
	struct host *host = region->host;
	/* As a full mailbox does, it takes the outcome of an ask. */
	bool is_full =
		region->parked_count >= region_settings(region)->buffer_max && !is_outcome(parcel);
	struct letter *letter = is_full ? NULL : letter_create(host_pool(host), parcel, 0, need);
	struct parked_parcel *parked;

	if (!letter) {
		dead_letter(host, parcel,
			    is_full ? BRANT_REASON_BUFFER_FULL : BRANT_REASON_OVER_BUDGET);
		return;
	}
	parked = pool_alloc(host_pool(host), sizeof(*parked) + parcel->path_size, NEED_PROMISED);
	*parked = (struct parked_parcel){ NULL, letter, parcel->receipt, host->worker.now_ns,
					  parcel->path_size };
	memcpy(parked->path, parcel->path, parcel->path_size);
	*(parking->first ? &parking->last->next : &parking->first) = parked;
	parking->last = parked;
	region->parked_count++;
	trace_note(host, parcel->mark, TRACE_PARKED, 0);
	region->parked_outcomes += is_outcome(parcel);
	region->parked_since_step += timer_is_running(&region->step);
	counter_add(&host->tally.queued, 1);
	if (region->parked_count > region_settings(region)->buffer_max / 2 ||
	    !budget_allows(&host->system->budget, NEED_CONGESTED))
		pressure_dam_path(host, &region->dams, parcel, 0);
}

static struct parked_parcel *take(struct region *region, struct parking *parking,
				  struct parcel *parcel)
{
	struct parked_parcel *parked = parking->first;

	parking->first = parked->next;
	*parcel = letter_parcel(parked->letter, BRANT_NOBODY);
	parcel->path = parked->path;
	parcel->path_size = parked->path_size;
	parcel->receipt = parked->receipt;
	region->parked_count--;
	region->parked_outcomes -= is_outcome(parcel);
	counter_subtract(&region->host->tally.queued, 1);
	return parked;
}

static void parked_free(struct region *region, struct parked_parcel *parked)
{
	letter_free(host_pool(region->host), parked->letter);
	pool_free(host_pool(region->host), parked, sizeof(*parked) + parked->path_size);
}

static void lift_if_drained(struct region *region)
{
	if (region->parked_count <= region_settings(region)->buffer_max / 4)
		pressure_lift(&region->dams);
}

static bool has_room_for_first(const struct route *route, const struct parking *parking)
{
	return !route ||
	       route_admits(route, &(struct parcel){ .size = parking->first->letter->msg.size });
}

static void pass_on(struct region *region, struct parking *parking, brant_ref actor)
{
	struct parcel parcel;
	struct parked_parcel *parked = take(region, parking, &parcel);

	if (!brant_is_nobody(actor)) {
		parcel.to = actor;
		parcel.path = NULL;
		parcel.path_size = 0;
	}
	post_onward(region->host, &parcel, NEED_PROMISED);
	parked_free(region, parked);
	lift_if_drained(region);
}

void parking_deliver(struct region *region, struct parking *parking, brant_ref actor,
		     size_t *effort)
{
	for (; parking->first && *effort; --*effort)
		pass_on(region, parking, actor);
}

void parking_release(struct region *region, struct parking *parking, const struct route *route,
		     size_t *effort)
{
	for (; parking->first && *effort && has_room_for_first(route, parking); --*effort)
		pass_on(region, parking, BRANT_NOBODY);
}

uint64_t parking_oldest_ns(const struct parking *parking)
{
	return parking->first ? parking->first->since_ns : TIME_NEVER;
}

void parking_drop_some(struct region *region, struct parking *parking, uint64_t before_ns,
		       brant_reason reason, size_t *effort)
{
	struct parcel parcel;

	for (; parking_oldest_ns(parking) < before_ns && *effort; --*effort) {
		struct parked_parcel *parked = take(region, parking, &parcel);

		dead_letter(region->host, &parcel, reason);
		parked_free(region, parked);
		lift_if_drained(region);
	}
}

void parking_drop(struct region *region, struct parking *parking, brant_reason reason)
{
	parking_drop_some(region, parking, TIME_NEVER, reason, &(size_t){ SIZE_MAX });
}

void parking_discard(struct region *region, struct parking *parking)
{
	struct parcel parcel;

	while (parking->first)
		parked_free(region, take(region, parking, &parcel));
}
