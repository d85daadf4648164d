/* A region's part in moving shards. seats.h has the steps. */
#include "actors/buffer.h"
#include "dataplane/table.h"
#include "remoting/cluster/remembered.h"

#define CARGO_FULL_BYTES KIB(64)
#define REPEAT_NS BRANT_SECONDS(1)
#define REPEAT_DOUBLINGS_MAX 6

static void ship_run(struct region *region, const struct shard *shard, const struct resident *first,
		     const struct resident *end, size_t size)
{
	struct pool *pool = host_pool(region->host);
	struct buffer *buffer =
		buffer_create(pool, sizeof(struct brant_shard_cargo) + size, NEED_PROMISED);
	struct brant_shard_cargo *cargo = (void *)buffer->data;
	uint8_t *at = cargo->bytes;

	*cargo = (struct brant_shard_cargo){ shard->since, shard - region->shards,
					     shard->luggage_count };
	for (; first != end; first = LIST_NEXT(first, in_shard))
		at = mempcpy(at, first->luggage, luggage_bytes(first->luggage));
	region_send(region, shard->target,
		    (struct parcel){ .type = BRANT_ID(brant_shard_cargo),
				     .size = sizeof(*cargo) + size,
				     .data = cargo,
				     .buffer = buffer });
	buffer_release(pool, buffer);
}

/* It keeps the luggage until the shard opens elsewhere, in case the target is lost. */
static void ship(struct region *region, struct shard *shard)
{
	size_t full = MIN(CARGO_FULL_BYTES, region->host->system->config.message_max_bytes -
						    sizeof(struct brant_shard_cargo));
	const struct resident *first = LIST_FIRST(&shard->residents), *at;
	size_t size = 0;

	LIST_FOREACH(at, &shard->residents, in_shard) {
		if (size && size + luggage_bytes(at->luggage) > full) {
			ship_run(region, shard, first, at, size);
			first = at;
			size = 0;
		}
		size += luggage_bytes(at->luggage);
	}
	ship_run(region, shard, first, NULL, size);
	shard->ship_ns = region->host->worker.now_ns +
			 (REPEAT_NS << MIN(shard->shipments, REPEAT_DOUBLINGS_MAX));
	shard->shipments++;
}

static void report_arrival(struct region *region, const struct shard *shard)
{
	struct brant_shard_arrived arrived = { .since = shard->since,
					       .shard = shard - region->shards };

	memcpy(arrived.type, region->kind->name, TYPE_NAME_BYTES);
	region_tell(region, BRANT_NOBODY,
		    (struct parcel){ .type = BRANT_ID(brant_shard_arrived),
				     .data = &arrived,
				     .size = sizeof(arrived) });
}

void hand_off_note_stop(struct region *region, struct shard *shard)
{
	if (shard->role != ROLE_SOURCE || shard->live || region->host->is_fenced)
		return;
	if (shard->target == shard->owner) /* It closes, for want of an heir. */
		report_arrival(region, shard);
	else
		ship(region, shard);
}

static bool unpack(struct region *region, uint32_t shard, const struct luggage *luggage)
{
	const char *id = luggage_id(luggage);
	struct resident *resident;

	if (!luggage->id_size || luggage->id_size > BRANT_ENTITY_ID_MAX ||
	    kind_shard_of(region->kind, id, luggage->id_size) != shard)
		return false;
	if (resident_find(region, id, luggage->id_size))
		return true;
	resident = resident_add(region, shard, id, luggage->id_size, NEED_ORDINARY);
	if (!resident)
		return false;
	resident->luggage =
		memcpy(pool_alloc(host_pool(region->host), luggage_bytes(luggage), NEED_PROMISED),
		       luggage, luggage_bytes(luggage));
	region->shards[shard].luggage_count++;
	return true;
}

static void take_cargo(struct region *region, const struct brant_shard_cargo *cargo, size_t size)
{
	struct shard *shard =
		cargo->shard < region->kind->type.shards ? &region->shards[cargo->shard] : NULL;

	if (!shard || shard->role != ROLE_TARGET || shard->since != cargo->since)
		return;
	for (size_t at = 0; at < size;) {
		const struct luggage *luggage = (const void *)(cargo->bytes + at);

		if (size - at < sizeof(*luggage) || size - at < luggage_bytes(luggage) ||
		    !unpack(region, cargo->shard, luggage)) {
			brant_unhandled(&region->host->ctx);
			return;
		}
		at += luggage_bytes(luggage);
	}
	if (shard->luggage_count >= cargo->total)
		report_arrival(region, shard);
}

static void report_if_settled(struct region *region)
{
	struct brant_region_settled settled = { .edition = region->edition };

	if (region->awaited_count)
		return;
	for (uint32_t i = 0; region->parked_count && i < region->kind->type.shards; i++)
		settled.waiting += region->shards[i].parking.first != NULL;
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
		take_cargo(region, cargo, BRANT_TAIL_COUNT(msg, brant_shard_cargo));
	} else if (!echo) {
		brant_unhandled(&region->host->ctx);
	} else if (echo->edition == region->edition && at < region->awaited_count) {
		region->awaited[at] = region->awaited[--region->awaited_count];
		report_if_settled(region);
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

static void move_out(struct region *region, struct shard *shard)
{
	struct resident *resident;

	shard->shipments = 0;
	LIST_FOREACH(resident, &shard->residents, in_shard) {
		resident->is_moving |= resident->open_actor != 0;
		if (resident->open_actor)
			resident_retire(resident);
	}
	hand_off_note_stop(region, shard);
}

/* Entities are left only if the node has lost its table, with its cluster. */
static void clear(struct shard *shard)
{
	struct resident *resident, *next;

	LIST_FOREACH_SAFE(resident, &shard->residents, in_shard, next) {
		resident->is_moving = false;
		if (!resident->actor)
			resident_free(resident);
		else if (resident->open_actor)
			resident_retire(resident);
	}
}

static void move_in(struct shard *shard)
{
	struct resident *resident;

	LIST_FOREACH(resident, &shard->residents, in_shard)
		resident_wake(resident);
}

static void take_seat(struct region *region, struct shard *shard, const struct seat *seat)
{
	enum shard_role before = shard->role;
	bool is_same_move = shard->since == seat->since;

	shard->role = region->refusal ? ROLE_WAITING : role_in(region, seat);
	shard->owner = seat->owner;
	shard->target = seat->target;
	shard->since = seat->since;
	/* First, since it adds luggage to what leaves, and takes some from what arrives. */
	if (shard->role != before)
		remembered_follow_role(region, shard, before);
	if (shard->role == ROLE_SOURCE && (before != ROLE_SOURCE || !is_same_move))
		move_out(region, shard);
	else if (shard->role == ROLE_HOST && before != ROLE_HOST)
		move_in(shard);
	else if (shard->role < ROLE_HOST ||
		 (shard->role == ROLE_TARGET && (before != ROLE_TARGET || !is_same_move)))
		clear(shard);
	if (shard->role == ROLE_HOST || shard->role == ROLE_FORWARDER || region->refusal)
		parking_release(region, &shard->parking);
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
		region->refusal = seating->refusal;
		region->awaited_count = 0;
		for (uint32_t i = 0; i < kind->type.shards; i++)
			take_seat(region, &region->shards[i],
				  i < seating->count ? &seating->seats[i] : &(struct seat){ 0 });
		send_markers(region);
		report_if_settled(region);
	}
	rcu_leave(entered);
}

void hand_off_sweep(struct region *region)
{
	uint64_t now_ns = region->host->worker.now_ns;

	if (now_ns - region->marked_ns >= REPEAT_NS)
		send_markers(region);
	for (uint32_t i = 0; i < region->kind->type.shards; i++)
		if (region->shards[i].role == ROLE_SOURCE && now_ns >= region->shards[i].ship_ns)
			hand_off_note_stop(region, &region->shards[i]);
}
