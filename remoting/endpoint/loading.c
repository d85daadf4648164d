/* Which of a route's messages go into the next segment. */
#include "remoting/endpoint/state.h"
#include "remoting/wire/pack.h"

/* Each has one message at most that is partly sent. */
enum {
	STREAM_LANE,
	STREAM_EXPRESS,
	STREAM_FIRST_SIDING,
};

_Static_assert(STREAM_FIRST_SIDING + CONDUIT_SIDINGS <= RECORD_STREAMS, "each needs a stream");
_Static_assert(PACK_SLACK_BYTES <= LANE_SLACK_BYTES, "packing would read past a page");

struct load {
	struct conduit *conduit;
	struct route *route;
	size_t message_max_bytes;
	struct packer packer;
	struct filling filling;
};

/* @return Whether that was the last of it. If not, the segment is full. */
static bool load_parcel(struct load *load, const struct parcel *parcel, unsigned stream)
{
	if (!parcel->is_signal && parcel->size > load->message_max_bytes) {
		transport_dead_letter(load->conduit->endpoint->sink.ctx, parcel,
				      BRANT_REASON_TOO_LARGE);
		return true;
	}
	load->packer.stream = stream;
	load->filling.is_full =
		!pack_parcel(&load->packer, parcel, &load->conduit->progress[stream]);
	load->filling.messages += !load->filling.is_full && !parcel->is_signal;
	if (UNLIKELY(parcel->mark) && !load->filling.is_full)
		conduit_trace_send(load->conduit, parcel->mark);
	return !load->filling.is_full;
}

static void load_express(struct load *load)
{
	struct siding *express = &load->route->yard.express;

	while (!siding_is_empty(express)) {
		struct parcel parcel = siding_first(load->route, express);

		if (!load_parcel(load, &parcel, STREAM_EXPRESS))
			return;
		siding_pop(load->route, express);
	}
}

/* Load the first parcel of a siding that is being served. */
static void load_parked(struct load *load, unsigned slot)
{
	struct siding **siding = &load->conduit->served[slot];
	struct parcel parcel = siding_first(load->route, *siding);

	if (!load_parcel(load, &parcel, STREAM_FIRST_SIDING + slot))
		return;
	if (!siding_pop(load->route, *siding)) {
		*siding = NULL;
		return;
	}
	parcel = siding_first(load->route, *siding);
	if (parcel_is_large(&parcel) && yard_yield(load->route, *siding))
		*siding = NULL;
}

static void load_sidings(struct load *load)
{
	struct conduit *conduit = load->conduit;

	for (unsigned i = 0; i < CONDUIT_SIDINGS && !load->filling.is_full; i++) {
		unsigned slot = conduit->next_served++ % CONDUIT_SIDINGS;
		struct siding **siding = &conduit->served[slot];

		while (!load->filling.is_full && (*siding = *siding ?: yard_next(load->route)))
			load_parked(load, slot);
	}
}

/* A siding with nothing large parked is always being served, since only a large one yields. */
static unsigned slot_serving(const struct conduit *conduit, const struct siding *siding)
{
	unsigned slot = 0;

	while (conduit->served[slot] != siding)
		slot++;
	return slot;
}

/* Take the lane's first entry the slow way. It stays there until it is parked or all loaded. */
static void load_entry(struct load *load, const char *entry)
{
	struct route *route = load->route;
	struct parcel parcel;
	size_t length =
		envelope_read((const struct brant_envelope *)entry, route->outlet->place, &parcel);
	struct siding *siding = yard_find(route, parcel_author(&parcel));

	if (siding && (siding->large_parked || parcel_is_large(&parcel))) {
		siding_park(route, siding, &parcel, NEED_PROMISED);
		transport_take(route, entry + length, !parcel.is_signal);
	} else if (siding && !siding_is_empty(siding)) {
		/* Parking this too could keep a busy author off the fast path for good. */
		load_parked(load, slot_serving(load->conduit, siding));
	} else if (load_parcel(load, &parcel, STREAM_LANE)) {
		transport_take(route, entry + length, !parcel.is_signal);
		route_release_buffer(route, &parcel);
	}
}

static void load_lane(struct load *load)
{
	struct route *route = load->route;

	while (!load->filling.is_full) {
		const char *entry;
		const char *end = transport_peek(route, &entry);
		unsigned count = 0;

		if (entry == end)
			break;
		if (load->message_max_bytes >= BRANT_INLINE_MAX && !route->yard.parked_count &&
		    !load->conduit->progress[STREAM_LANE])
			entry = pack_envelopes(&load->packer, entry, end, &count);
		if (count)
			transport_take(route, entry, count);
		load->filling.messages += count;
		if (entry == end)
			continue;
		if (count && packer_is_full_for(&load->packer, entry))
			load->filling.is_full = true;
		else
			load_entry(load, entry);
	}
}

struct filling conduit_load(struct conduit *conduit, uint8_t *records, size_t capacity)
{
	struct route *route = conduit->route;
	struct load load;

	load.conduit = conduit;
	load.route = route;
	load.message_max_bytes = conduit->association->listing.profile.message_max_bytes;
	load.filling = (struct filling){ 0 };
	packer_start(&load.packer, records, capacity, conduit->endpoint->place,
		     conduit->unpacker.from_place);
	if (UNLIKELY(route->yard.parked_count)) {
		load_express(&load);
		/* The sidings and the lane take turns to go first. */
		conduit->sidings_lead = !conduit->sidings_lead;
		if (conduit->sidings_lead)
			load_sidings(&load);
	}
	load_lane(&load);
	if (UNLIKELY(route->yard.parked_count))
		load_sidings(&load);
	route_charge_pages(route);
	load.filling.bytes = load.packer.cursor - records;
	return load.filling;
}
