/* A region's part in moving shards. seats.h has the steps. */
#include "actors/cluster/members.h"
#include "dataplane/table.h"
#include "remoting/cluster/remembered.h"

/* It keeps the luggage until the shard opens elsewhere, in case the target is lost. */
void hand_off_note_stop(struct region *region, struct shard *shard)
{
	if (shard->role != ROLE_SOURCE || shard->live || shard->duty != DUTY_NONE ||
	    region->host->is_fenced)
		return;
	if (shard->is_closing) {
		cargo_report_arrival(region, shard);
		return;
	}
	cargo_forget(region, shard);
	duties_assign(region, shard, DUTY_SHIP);
}

/* No shard moves on until then, so what an owner has kept is ahead of its entities' retirement. */
void hand_off_report(struct region *region)
{
	struct brant_region_settled settled = { .edition = region->edition };

	if (!region->owes_report || region->awaited_count || duties_are_behind(region))
		return;
	region->owes_report = false;
	for (uint32_t i = 0; region->parked_count && i < region->kind->type.shards; i++)
		settled.waiting +=
			region->shards[i].parking.first && region->shards[i].role != ROLE_FORWARDER;
	memcpy(settled.type, region->kind->name, TYPE_NAME_BYTES);
	region_tell(region, BRANT_NOBODY,
		    (struct parcel){ .type = BRANT_ID(brant_region_settled),
				     .data = &settled,
				     .size = sizeof(settled) });
}

static unsigned find_awaited(const struct region *region, uint64_t place)
{
	unsigned at = 0;

	while (at < region->awaited_count && region->awaited[at] != place)
		at++;
	return at;
}

void hand_off_receive(struct region *region, const brant_msg *msg)
{
	const struct brant_shard_marker *marker = BRANT_AS(msg, brant_shard_marker);
	const struct brant_shard_cargo *cargo = BRANT_AS(msg, brant_shard_cargo);
	const struct brant_shard_echo *echo = BRANT_AS(msg, brant_shard_echo);
	unsigned at = find_awaited(region, msg->sender.place);

	if (marker) {
		region_tell(region, msg->sender,
			    (struct parcel){ BRANT_BODY(brant_shard_echo, marker->edition) });
	} else if (cargo) {
		cargo_take(region, msg);
	} else if (!echo) {
		brant_unhandled(&region->host->ctx);
	} else if (echo->edition == region->edition && at < region->awaited_count) {
		region->awaited[at] = region->awaited[--region->awaited_count];
		hand_off_report(region);
	}
}

static void send_markers(struct region *region)
{
	region->marked_ns = region->host->worker.now_ns;
	for (unsigned i = 0; i < region->awaited_count; i++)
		region_send(region, region->awaited[i],
			    (struct parcel){ BRANT_BODY(brant_shard_marker, region->edition) });
}

static enum shard_role role_in(const struct region *region, const struct seat *seat)
{
	if (seat->owner == region->actor.place)
		return seat->phase == SEAT_MOVING ? ROLE_SOURCE : ROLE_HOST;
	if (seat->target == region->actor.place)
		return ROLE_TARGET;
	return seat->owner && seat->phase == SEAT_OPEN && !seat->is_held ? ROLE_FORWARDER
									 : ROLE_WAITING;
}

static bool has_failed(const struct region *region, uint64_t place)
{
	const struct member_view *view = members_view(region->host->system);

	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].incarnation == place_incarnation(place))
			return view->members[i].status >= BRANT_MEMBER_DOWN;
	return true;
}

/* Take up another role, or the same in another move. */
static void change_role(struct region *region, struct shard *shard)
{
	bool is_here = shard->role == ROLE_HOST || shard->role == ROLE_SOURCE;

	if (is_here)
		duties_finish_clearing(region, shard);
	cargo_forget(region, shard);
	shard->shipments = 0;
	duties_assign(region, shard,
		      !is_here                   ? DUTY_CLEAR
		      : shard->role == ROLE_HOST ? DUTY_WAKE
						 : DUTY_RETIRE);
}

static void take_seat(struct region *region, struct shard *shard, const struct seat *seat)
{
	enum shard_role role = region->refusal ? ROLE_WAITING : role_in(region, seat);
	bool is_new_move = shard->since != seat->since && role >= ROLE_SOURCE;
	bool is_new = role != shard->role || is_new_move;

	/* A target that had it all may have opened the shard, unknown to those that outlived it. */
	if (is_new && shard->shipments && (role == ROLE_HOST || role == ROLE_SOURCE))
		shard->is_in_doubt |= has_failed(region, shard->target);
	shard->role = role;
	shard->owner = seat->owner;
	shard->target = seat->target;
	shard->since = seat->since;
	shard->is_closing = seat_is_closing(seat);
	if (is_new)
		change_role(region, shard);
	duties_set_passage(region, shard);
	if (seat->phase == SEAT_FREEZING && seat->owner && shard->role != ROLE_HOST &&
	    !region->refusal && find_awaited(region, seat->owner) == region->awaited_count)
		region->awaited[region->awaited_count++] = seat->owner;
}

void hand_off_follow(struct region *region)
{
	const struct kind *kind = region->kind;
	bool entered = rcu_enter();
	const struct seating *seating = table_find(sharding_of(region->host->system)->seatings,
						   &kind->index, sizeof(kind->index));

	if (seating && seating->incarnation == place_incarnation(region->actor.place) &&
	    seating->edition != region->edition) {
		region->edition = seating->edition;
		region->edition_ns = region->host->worker.now_ns;
		region->refusal = seating->refusal;
		region->awaited_count = 0;
		for (uint32_t i = 0; i < kind->type.shards; i++)
			take_seat(region, &region->shards[i],
				  i < seating->count ? &seating->seats[i] : &(struct seat){ 0 });
		send_markers(region);
		region->owes_report = true;
		duties_step(region);
	}
	rcu_leave(entered);
}

void hand_off_sweep(struct region *region)
{
	uint64_t now_ns = region->host->worker.now_ns;

	if (now_ns - region->marked_ns >= REGION_REPEAT_NS)
		send_markers(region);
	for (uint32_t i = 0; i < region->kind->type.shards; i++)
		if (region->shards[i].role == ROLE_SOURCE && now_ns >= region->shards[i].ship_ns)
			hand_off_note_stop(region, &region->shards[i]);
}
