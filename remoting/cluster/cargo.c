/* A shard's luggage, end to end, goes to its next owner as a stream that is cut into cargoes. */
#include "actors/memory/buffer.h"
#include "remoting/cluster/region.h"

#define CARGO_FULL_BYTES KIB(64)
#define BYTES_PER_EFFORT 256
#define REPEAT_DOUBLINGS_MAX 6

static size_t cargo_room(const struct region *region)
{
	size_t most = MIN(CARGO_FULL_BYTES, region->host->system->config.message_max_bytes);

	return (most - sizeof(struct brant_shard_cargo)) / 8 * 8;
}

/* Go on from the cursor, but cut no luggage's head. With @p to NULL, only measure. */
static size_t load(struct shard *shard, uint8_t *to, size_t room)
{
	struct resident *resident = shard->cursor;
	size_t done = shard->stream.done_bytes, size = 0;

	while (resident && room - size >= sizeof(struct luggage)) {
		size_t whole = resident->luggage ? luggage_bytes(resident->luggage) : 0;
		size_t part = MIN(whole - done, room - size);

		if (to && part)
			memcpy(to + size, (const char *)resident->luggage + done, part);
		size += part;
		done += part;
		if (done == whole) {
			resident = LIST_NEXT(resident, in_shard);
			done = 0;
		}
	}
	if (to) {
		shard->cursor = resident;
		shard->stream.done_bytes = done;
		shard->stream.offset += size;
	}
	return size;
}

/* @return Its size. */
static size_t ship_one(struct region *region, struct shard *shard)
{
	struct pool *pool = host_pool(region->host);
	size_t room = cargo_room(region);
	size_t size = sizeof(struct brant_shard_cargo) + load(shard, NULL, room);
	struct buffer *buffer = buffer_create(pool, size, NEED_PROMISED);
	struct brant_shard_cargo *cargo = (void *)buffer->data;

	*cargo = (struct brant_shard_cargo){ .since = shard->since,
					     .offset = shard->stream.offset,
					     .shard = shard - region->shards };
	load(shard, cargo->bytes, room);
	cargo->is_last = !shard->cursor;
	region_send(region, shard->target,
		    (struct parcel){ .type = BRANT_ID(brant_shard_cargo),
				     .size = size,
				     .data = cargo,
				     .buffer = buffer });
	buffer_release(pool, buffer);
	return size;
}

/* A short queue still takes a small shard, so that a busy route does not keep it for ever. */
static bool must_wait(struct region *region, const struct shard *shard)
{
	struct parcel parcel = { 0 };
	struct route *route;

	return shard->stream.offset &&
	       region_route_to(region, shard->target, &parcel, &route) == BRANT_REASON_NONE &&
	       route_holds_up(route, author_of(region->actor));
}

bool cargo_ship_some(struct region *region, struct shard *shard, size_t *effort)
{
	do {
		size_t cost;

		if (!*effort || must_wait(region, shard))
			return false;
		cost = 1 + ship_one(region, shard) / BYTES_PER_EFFORT;
		*effort -= MIN(*effort, cost);
	} while (shard->cursor);
	shard->ship_ns = region->host->worker.now_ns +
			 (REGION_REPEAT_NS << MIN(shard->shipments, REPEAT_DOUBLINGS_MAX));
	shard->shipments++;
	return true;
}

void cargo_forget(struct region *region, struct shard *shard)
{
	struct luggage *luggage = shard->stream.luggage;

	if (luggage)
		pool_free(host_pool(region->host), luggage, luggage_bytes(luggage));
	shard->stream = (struct cargo_stream){ 0 };
}

/* Give the luggage that has all arrived to a new resident. @return false if it is refused. */
static bool house(struct region *region, struct shard *shard, bool is_from_afar)
{
	struct luggage *luggage = shard->stream.luggage;
	uint32_t number = shard - region->shards;
	const char *id = luggage_id(luggage);
	struct resident *resident;

	if (memchr(id, '\0', luggage->id_size) ||
	    kind_shard_of(region->kind, id, luggage->id_size) != number)
		return false;
	if (resident_find(region, id, luggage->id_size)) {
		pool_free(host_pool(region->host), luggage, luggage_bytes(luggage));
	} else {
		resident = resident_add(region, number, id, luggage->id_size, NEED_ORDINARY);
		if (!resident)
			return false;
		resident->luggage = luggage;
		resident->is_from_afar = is_from_afar;
	}
	shard->stream.luggage = NULL;
	shard->stream.done_bytes = 0;
	return true;
}

/* Take the next part of one luggage. @return Its size, or 0 if it is refused. */
static size_t unload(struct region *region, struct shard *shard, brant_bytes bytes,
		     bool is_from_afar)
{
	struct cargo_stream *stream = &shard->stream;
	size_t whole, part;

	if (!stream->luggage) {
		const struct luggage *head = bytes.data;

		if (bytes.size < sizeof(*head) || !luggage_is_sound(head))
			return 0;
		stream->luggage =
			pool_alloc(host_pool(region->host), luggage_bytes(head), NEED_PROMISED);
		*stream->luggage = *head;
	}
	whole = luggage_bytes(stream->luggage);
	part = MIN(whole - stream->done_bytes, bytes.size);
	/* The head that was checked is the one that stays, also when a refused part comes again. */
	if (stream->done_bytes)
		memcpy((char *)stream->luggage + stream->done_bytes, bytes.data, part);
	else if (part >= sizeof(struct luggage))
		memcpy(stream->luggage->bytes, (const char *)bytes.data + sizeof(struct luggage),
		       part - sizeof(struct luggage));
	else
		return 0;
	if (stream->done_bytes + part < whole)
		stream->done_bytes += part;
	else if (!house(region, shard, is_from_afar))
		return 0;
	stream->offset += part;
	return part;
}

void cargo_report_arrival(struct region *region, const struct shard *shard)
{
	struct brant_shard_arrived arrived = { .since = shard->since,
					       .shard = shard - region->shards };

	memcpy(arrived.type, region->kind->name, TYPE_NAME_BYTES);
	region_tell(region, BRANT_NOBODY,
		    (struct parcel){ .type = BRANT_ID(brant_shard_arrived),
				     .data = &arrived,
				     .size = sizeof(arrived) });
}

void cargo_take(struct region *region, const brant_msg *msg)
{
	const struct brant_shard_cargo *cargo = brant_msg_data(msg);
	size_t size = BRANT_TAIL_COUNT(msg, brant_shard_cargo);
	struct shard *shard =
		cargo->shard < region->kind->type.shards ? &region->shards[cargo->shard] : NULL;
	bool is_from_afar = !host_is_local(region->host, msg->sender.place);

	/* After a gap it waits for the stream to be repeated, and skips what it has of that. */
	if (!shard || shard->role != ROLE_TARGET || shard->since != cargo->since ||
	    cargo->offset > shard->stream.offset)
		return;
	duties_finish_clearing(region, shard);
	for (size_t at = shard->stream.offset - cargo->offset, part; at < size; at += part) {
		part = (at | size) % 8 ? 0
				       : unload(region, shard,
						(brant_bytes){ cargo->bytes + at, size - at },
						is_from_afar);
		if (!part) {
			brant_unhandled(&region->host->ctx);
			return;
		}
	}
	if (cargo->is_last)
		cargo_report_arrival(region, shard);
}
