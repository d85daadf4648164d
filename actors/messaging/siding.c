#include "actors/messaging/siding.h"

#include "actors/host.h"

struct parked {
	STAILQ_ENTRY(parked) in_siding;
	alignas(8) char entry[];
};

void yard_open(struct route *route)
{
	route->yard.is_open = true;
	TAILQ_INIT(&route->yard.all);
	TAILQ_INIT(&route->yard.line);
	STAILQ_INIT(&route->yard.express.parked);
}

struct siding *yard_find(const struct route *route, uint64_t author)
{
	if (!route->yard.sidings.count)
		return NULL;
	return (struct siding *)map_find(&route->yard.sidings, (struct map_key){ 0, author });
}

static void set_bytes(struct route *route, struct siding *siding, size_t bytes)
{
	size_t mark_bytes = route->producer->system->config.high_mark_bytes;
	bool is_congested = bytes >= (siding->is_congested ? mark_bytes / 2 : mark_bytes);

	route->may_release |= siding->is_congested && !is_congested;
	route->yard.congested_count += is_congested - siding->is_congested;
	siding->is_congested = is_congested;
	siding->bytes = bytes;
}

void yard_expect(struct route *route, const struct parcel *parcel)
{
	struct pool *pool = host_pool(route->producer);
	struct siding *siding = yard_find(route, parcel_author(parcel));

	if (!siding) {
		siding = pool_alloc_zeroed(pool, sizeof(*siding), NEED_PROMISED);
		siding->entry.key.low = parcel_author(parcel);
		TAILQ_INSERT_TAIL(&route->yard.all, siding, in_yard);
		STAILQ_INIT(&siding->parked);
		map_add(&route->yard.sidings, pool, &siding->entry);
	}
	set_bytes(route, siding, siding->bytes + parcel->size);
}

struct siding *yard_next(struct route *route)
{
	struct siding *siding = TAILQ_FIRST(&route->yard.line);

	if (siding)
		TAILQ_REMOVE(&route->yard.line, siding, in_line);
	return siding;
}

bool yard_yield(struct route *route, struct siding *siding)
{
	if (TAILQ_EMPTY(&route->yard.line))
		return false;
	TAILQ_INSERT_TAIL(&route->yard.line, siding, in_line);
	return true;
}

static size_t parked_bytes(const struct route *route, const struct parcel *parcel)
{
	return sizeof(struct parked) + envelope_bytes(parcel, route->outlet->place);
}

/* What it adds to its siding when it is parked. A large payload was counted when it was sent. */
static size_t weight(const struct route *route, const struct parcel *parcel)
{
	return parked_bytes(route, parcel) +
	       (parcel->buffer && !parcel_is_large(parcel) ? parcel->size : 0);
}

bool siding_park(struct route *route, struct siding *siding, const struct parcel *parcel,
		 enum need need)
{
	size_t bytes = parked_bytes(route, parcel);
	struct parked *parked = pool_alloc(host_pool(route->producer), bytes, need);

	if (!parked)
		return false;
	envelope_write((struct brant_envelope *)parked->entry, parcel, route->outlet->place);
	if (siding_is_empty(siding) && siding != &route->yard.express)
		TAILQ_INSERT_TAIL(&route->yard.line, siding, in_line);
	STAILQ_INSERT_TAIL(&siding->parked, parked, in_siding);
	siding->large_parked += parcel_is_large(parcel);
	route->yard.parked_count++;
	route_charge(route, (ptrdiff_t)bytes, false);
	set_bytes(route, siding, siding->bytes + weight(route, parcel));
	return true;
}

struct parcel siding_first(const struct route *route, const struct siding *siding)
{
	struct parcel parcel;

	envelope_read((const struct brant_envelope *)STAILQ_FIRST(&siding->parked)->entry,
		      route->outlet->place, &parcel);
	return parcel;
}

static void siding_free(struct route *route, struct siding *siding)
{
	set_bytes(route, siding, 0);
	TAILQ_REMOVE(&route->yard.all, siding, in_yard);
	map_remove(&route->yard.sidings, host_pool(route->producer), &siding->entry);
	pool_free(host_pool(route->producer), siding, sizeof(*siding));
}

static void remove_first(struct route *route, struct siding *siding)
{
	struct parked *parked = STAILQ_FIRST(&siding->parked);
	struct parcel parcel = siding_first(route, siding);
	size_t bytes = parked_bytes(route, &parcel);
	bool is_large = parcel_is_large(&parcel);

	STAILQ_REMOVE_HEAD(&siding->parked, in_siding);
	siding->large_parked -= is_large;
	route->yard.parked_count--;
	route_charge(route, -(ptrdiff_t)bytes, false);
	set_bytes(route, siding,
		  siding->bytes - weight(route, &parcel) - (is_large ? parcel.size : 0));
	route_release_buffer(route, &parcel);
	pool_free(host_pool(route->producer), parked, bytes);
}

bool siding_pop(struct route *route, struct siding *siding)
{
	remove_first(route, siding);
	if (!siding_is_empty(siding))
		return true;
	if (!siding->bytes && siding != &route->yard.express)
		siding_free(route, siding);
	return false;
}

static void siding_close(struct route *route, struct siding *siding, brant_reason reason)
{
	while (!siding_is_empty(siding)) {
		struct parcel parcel = siding_first(route, siding);

		transport_dead_letter(&route->producer->ctx, &parcel, reason);
		remove_first(route, siding);
	}
	siding_free(route, siding);
}

void yard_close(struct route *route, brant_reason reason)
{
	struct yard *yard = &route->yard;

	/* First, so that whatever the dead letters set off stays in the lane. */
	yard->is_open = false;
	while (!TAILQ_EMPTY(&yard->all))
		siding_close(route, TAILQ_FIRST(&yard->all), reason);
	map_close(&yard->sidings, host_pool(route->producer));
	while (!siding_is_empty(&yard->express))
		remove_first(route, &yard->express);
}
