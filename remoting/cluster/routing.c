/* From a type and an id to an entity, or to the lcore that has it. */
#include <errno.h>

#include "actors/delivery/delivery.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "dataplane/table.h"
#include "remoting/cluster/region.h"

struct address {
	const struct kind *kind;
	const char *id; /* NULL if the path has none. */
	size_t id_size;
};

static inline uint32_t shard_of(const struct kind *kind, const char *id, size_t size)
{
	if (kind->type.shard_of)
		return kind->type.shard_of(id, size) % kind->type.shards;
	return (XXH3_64bits(id, size) >> 32) * kind->type.shards >> 32;
}

uint32_t kind_shard_of(const struct kind *kind, const char *id, size_t size)
{
	return shard_of(kind, id, size);
}

static bool is_for_region(const struct parcel *parcel)
{
	return parcel->type == BRANT_ID(brant_shard_marker) ||
	       parcel->type == BRANT_ID(brant_shard_cargo);
}

/* It has one id, which its path may leave out. */
static brant_reason address_singleton(const struct parcel *parcel, struct address *address)
{
	if (!address->id && !is_for_region(parcel))
		*address = (struct address){ address->kind, SINGLETON_ID, strlen(SINGLETON_ID) };
	return !address->id || (address->id_size == strlen(SINGLETON_ID) &&
				!memcmp(address->id, SINGLETON_ID, address->id_size))
		       ? BRANT_REASON_NONE
		       : BRANT_REASON_NO_SUCH_PATH;
}

static brant_reason read_address(struct host *host, const struct parcel *parcel,
				 struct address *address)
{
	const char *name = parcel->path + strlen(SHARDED_PREFIX);
	const char *end = parcel->path + parcel->path_size;
	const char *slash = memchr(name, '/', end - name);
	size_t size = (slash ?: end) - name;
	unsigned index = 0;

	*address = (struct address){ 0 };
	if (slash)
		*address = (struct address){ .id = slash + 1, .id_size = end - slash - 1 };
	while ((address->kind = kinds_next(host->system, &index)))
		if (address->kind->name_size == size && !memcmp(address->kind->name, name, size))
			return address->kind->is_singleton ? address_singleton(parcel, address)
							   : BRANT_REASON_NONE;
	return BRANT_REASON_NO_SUCH_PATH;
}

/* One author, so that no message, however large, is overtaken by a marker. */
brant_reason region_route_to(struct region *region, uint64_t place, struct parcel *parcel,
			     struct route **route)
{
	struct host *host = region->host;

	if (host_is_local(host, place)) {
		*route = route_to_worker(host, place_worker(place));
		return *route ? BRANT_REASON_NONE : BRANT_REASON_NO_OWNER;
	}
	parcel->author = author_of(region->actor);
	return host->transport ? host->transport->route_to_place(host->transport, place, route)
			       : BRANT_REASON_UNKNOWN_NODE;
}

static brant_reason route_home(struct host *host, uint64_t cell, struct parcel *parcel,
			       struct route **route)
{
	parcel->to = (brant_ref){ host->ctx.self.place, cell };
	parcel->path = NULL;
	parcel->path_size = 0;
	parcel->author = 0;
	*route = host->home;
	return BRANT_REASON_NONE;
}

static struct region *find_region(const struct host *host, const brant_entity_type *type)
{
	struct region *region = host->regions;

	while (region && region->kind->given != type)
		region = region->next;
	return region;
}

static inline struct badge *find_badge(const struct region *region, const char *id, size_t size)
{
	const struct resident *resident;
	struct badge *badge;

	if (region->residents.count && id_is_short(id, size)) {
		badge = badges_probe(&region->residents, short_key(id, size));
		return badge_is_free(badge) ? NULL : badge;
	}
	resident = resident_find(region, id, size);
	return resident ? resident->badge : NULL;
}

/* @return The entity's cell, or 0 if it is not open here. */
static inline uint64_t use_entity(struct region *region, struct turnstile *shard, const char *id,
				  size_t size)
{
	struct badge *badge = shard->passage == ROLE_HOST ? find_badge(region, id, size) : NULL;

	if (!badge)
		return 0;
	badge->used_tick = region->tick;
	badge->messages++;
	shard->messages++;
	return badge->open_actor;
}

static uint64_t peek_entity(const struct region *region, const struct turnstile *shard,
			    const char *id, size_t size)
{
	const struct resident *resident = resident_find(region, id, size);

	return resident && shard->passage == ROLE_HOST ? resident->open_actor : 0;
}

brant_reason routing_find(struct host *host, struct parcel *parcel, struct route **route)
{
	struct address address;
	brant_reason reason = read_address(host, parcel, &address);
	struct region *region = address.kind ? find_region(host, address.kind->given) : NULL;
	struct turnstile *shard;
	uint64_t cell;

	if (reason || !region)
		return reason ?: POST_MUST_WAIT;
	if (!address.id && is_for_region(parcel))
		return route_home(host, region->actor.cell, parcel, route);
	if (region->refusal || !address.id)
		return region->refusal ?: POST_MUST_WAIT;
	shard = &region->turnstiles[shard_of(address.kind, address.id, address.id_size)];
	if (shard->passage == ROLE_FORWARDER)
		return region_route_to(region, region->shards[shard - region->turnstiles].owner,
				       parcel, route);
	/* A question about room has no type, and is no use of the entity. */
	cell = parcel->type ? use_entity(region, shard, address.id, address.id_size)
			    : peek_entity(region, shard, address.id, address.id_size);
	return cell ? route_home(host, cell, parcel, route) : POST_MUST_WAIT;
}

static void address_by_content(struct host *host, const struct kind *kind, struct parcel parcel,
			       enum need need)
{
	char path[ENTITY_PATH_MAX], id[BRANT_ENTITY_ID_MAX];
	size_t size = kind_extract_id(host, kind, &parcel, id);

	if (!size || size > BRANT_ENTITY_ID_MAX || memchr(id, '\0', size)) {
		dead_letter(host, &parcel, BRANT_REASON_NO_ID);
		return;
	}
	parcel.path = path;
	parcel.path_size = kind_write_path(kind, id, size, path);
	post_onward(host, &parcel, need);
}

static void admit_here(struct region *region, uint32_t shard, const struct address *address,
		       const struct parcel *parcel, enum need need)
{
	struct resident *resident = resident_find(region, address->id, address->id_size)
					    ?: resident_add(region, shard, address->id,
							    address->id_size, NEED_ORDINARY);
	int rc = resident ? 0 : -ENOBUFS;

	if (resident && resident->actor && !resident->open_actor) {
		parking_add(region, &resident->parking, parcel, need);
		return;
	}
	rc = rc ?: resident_wake(resident);
	if (rc == 0) {
		post_onward(region->host, parcel, need);
		return;
	}
	if (resident && !resident->luggage)
		resident_free(resident);
	dead_letter(region->host, parcel,
		    rc == -ESHUTDOWN ? BRANT_REASON_SHUTDOWN : BRANT_REASON_OVER_BUDGET);
}

void routing_admit(struct host *host, const struct parcel *parcel, enum need need)
{
	struct address address;
	bool is_known = read_address(host, parcel, &address) == BRANT_REASON_NONE;
	bool had_region = is_known && find_region(host, address.kind->given);
	struct region *region = is_known ? region_ensure(host, address.kind) : NULL;
	uint32_t shard;

	if (!region) {
		dead_letter(host, parcel, BRANT_REASON_SHUTDOWN);
	} else if (!had_region) {
		post_onward(host, parcel, need);
	} else if (!address.id) {
		address_by_content(host, address.kind, *parcel, need);
	} else {
		shard = shard_of(address.kind, address.id, address.id_size);
		if (region->turnstiles[shard].passage != ROLE_HOST)
			parking_add(region, &region->shards[shard].parking, parcel, need);
		else if (parcel->type == BRANT_ID(brant_bequeathed_outcome) &&
			 !resident_find(region, address.id, address.id_size))
			dead_letter(host, parcel, BRANT_REASON_LATE_REPLY);
		else
			admit_here(region, shard, &address, parcel, need);
	}
}

static struct seat published_seat(const struct host *host, struct sharded_aim aim)
{
	bool entered = rcu_enter();
	const struct seating *seating =
		table_find(sharding_of(host->system)->seatings, &aim.kind, sizeof(aim.kind));
	struct seat seat = { 0 };

	if (seating && aim.shard < seating->count)
		seat = seating->seats[aim.shard];
	rcu_leave(entered);
	return seat;
}

struct sharded_aim routing_aim(struct host *host, const struct parcel *parcel,
			       const struct path *path)
{
	struct parcel local = { .path = path->local, .path_size = path->local_size };
	struct sharded_aim aim = { 0 };
	char id[BRANT_ENTITY_ID_MAX];
	struct address address;
	struct seat seat;

	if (read_address(host, &local, &address) != BRANT_REASON_NONE)
		return aim;
	if (!address.id)
		address = (struct address){ address.kind, id,
					    kind_extract_id(host, address.kind, parcel, id) };
	if (!address.id_size || address.id_size > BRANT_ENTITY_ID_MAX)
		return aim;
	aim.kind = address.kind->index;
	aim.shard = shard_of(address.kind, address.id, address.id_size);
	seat = published_seat(host, aim);
	if (seat.phase == SEAT_OPEN && !seat.is_held)
		aim.node = place_incarnation(seat.owner);
	return aim;
}

bool routing_has_moved(struct host *host, struct sharded_aim aim)
{
	struct seat seat = published_seat(host, aim);
	bool is_handed_over = seat.phase == SEAT_MOVING ||
			      (seat.phase == SEAT_FREEZING && (seat.owner || seat.is_held));

	/* A member that has handed it over may be gone before the news of its opening is here. */
	return (seat.owner && place_incarnation(seat.owner) != aim.node) ||
	       (is_handed_over && place_incarnation(seat.target) != aim.node);
}

/* Terminated. @return false if it is no id. */
static bool write_path(const brant_entity_type *type, const char *id, size_t id_size,
		       char path[ENTITY_PATH_MAX])
{
	size_t name_size = strnlen(type->actor->name, BRANT_ENTITY_TYPE_MAX);
	char *end = mempcpy(stpcpy(path, SHARDED_PREFIX), type->actor->name, name_size);

	if (!id_size || id_size > BRANT_ENTITY_ID_MAX || memchr(id, '\0', id_size))
		return false;
	*end++ = '/';
	*(char *)mempcpy(end, id, id_size) = '\0';
	return true;
}

int brant_forward_to_entity(brant_ctx *ctx, const brant_entity_type *type, const char *id,
			    size_t id_size)
{
	struct host *host = host_of(ctx);
	char path[ENTITY_PATH_MAX];
	struct parcel parcel;

	if (!host_is_mine(host))
		return -EPERM;
	if (!host_has_msg(host))
		return -EALREADY;
	if (!write_path(type, id, id_size, path))
		return refuse(host, BRANT_REASON_BAD_PATH);
	parcel = parcel_of(ctx->msg, BRANT_NOBODY);
	parcel.path = path;
	parcel.path_size = strlen(path);
	return parcel.type == BRANT_ID(brant_delivery) ? inbox_pass_on(host, parcel)
						       : post_new(host, &parcel);
}

static __attribute__((noinline)) int tell_by_path(brant_ctx *ctx, const brant_entity_type *type,
						  const char *id, size_t id_size,
						  uint32_t message_type, const void *data,
						  size_t size)
{
	char path[ENTITY_PATH_MAX];

	if (!host_is_mine(host_of(ctx)))
		return -EPERM;
	if (!write_path(type, id, id_size, path))
		return refuse(host_of(ctx), BRANT_REASON_BAD_PATH);
	return brant_send(
		ctx,
		&(brant_letter){ .path = path, .type = message_type, .data = data, .size = size });
}

__attribute__((flatten)) int brant_tell_entity(brant_ctx *ctx, const brant_entity_type *type,
					       const char *id, size_t id_size,
					       uint32_t message_type, const void *data, size_t size)
{
	struct host *host = host_of(ctx);
	struct region *region = host_is_mine(host) ? find_region(host, type) : NULL;
	uint64_t cell =
		region && !host->held && id_size - 1 < BRANT_ENTITY_ID_MAX
			? use_entity(region,
				     &region->turnstiles[shard_of(region->kind, id, id_size)], id,
				     id_size)
			: 0;

	if (LIKELY(cell))
		return brant_tell(ctx, (brant_ref){ ctx->self.place, cell }, message_type, data,
				  size);
	return tell_by_path(ctx, type, id, id_size, message_type, data, size);
}

__attribute__((flatten)) void brant_prefetch_entity(const brant_ctx *ctx,
						    const brant_entity_type *type, const char *id,
						    size_t id_size)
{
	const struct host *host = host_of(ctx);
	const struct region *region = host_is_mine(host) ? find_region(host, type) : NULL;
	const struct badges *table = region ? &region->residents : NULL;
	struct badge_key key;

	if (!table || !table->count || !id_size || id_size > BRANT_ENTITY_ID_MAX)
		return;
	key = id_is_short(id, id_size) ? short_key(id, id_size) : badges_key(table, id, id_size);
	__builtin_prefetch(&table->badges[badges_home(table, key)], 1);
}
