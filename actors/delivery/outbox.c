/* The outbox follows from records, as a state does from events. */
#include "actors/delivery/outbox.h"

#include <errno.h>

#include <xxhash.h>

#include "actors/naming/path.h"

static int compare_paths(const struct stream *a, const struct stream *b)
{
	return COMPARE(a->path_size, b->path_size) ?: memcmp(a->path, b->path, a->path_size);
}

static int compare_ids(const struct stream *a, const struct stream *b)
{
	return stream_id_compare(a->id, b->id);
}

/* NOLINTBEGIN: the library's own code. */
RB_GENERATE_INTERNAL(stream_paths, stream, by_path, compare_paths, TREE_FUNCTIONS)
RB_GENERATE_INTERNAL(stream_ids, stream, by_id, compare_ids, TREE_FUNCTIONS)
/* NOLINTEND */

struct stream *outbox_find_path(struct outbox *outbox, const char *path, size_t size)
{
	struct stream wanted;

	wanted.path = path;
	wanted.path_size = size;
	return outbox ? RB_FIND(stream_paths, &outbox->paths, &wanted) : NULL;
}

struct stream *outbox_find_id(struct outbox *outbox, struct stream_id id)
{
	struct stream wanted;

	wanted.id = id;
	return outbox ? RB_FIND(stream_ids, &outbox->ids, &wanted) : NULL;
}

static struct stream *ensure_stream(struct host *host, struct entity *entity,
				    const struct stored_outgoing *head)
{
	struct stream *stream = outbox_find_path(entity->outbox, head->path, head->path_size);

	if (stream)
		return stream;
	if (!entity->outbox && (entity->outbox = brant_alloc(&host->ctx, sizeof(struct outbox))))
		*entity->outbox = (struct outbox){ 0 };
	stream = entity->outbox ? brant_alloc(&host->ctx, sizeof(*stream) + head->path_size + 1)
				: NULL;
	if (!stream)
		return NULL;
	*stream = (struct stream){
		.id = { head->nonce, XXH64(head->path, head->path_size,
					   XXH64(entity->id.data, entity->id.size, 0)) },
		.base = head->first,
		.stored_base = head->first,
		.path = (const char *)(stream + 1),
		.path_size = head->path_size,
	};
	*(char *)mempcpy(stream + 1, head->path, head->path_size) = '\0';
	RB_INSERT(stream_paths, &entity->outbox->paths, stream);
	RB_INSERT(stream_ids, &entity->outbox->ids, stream);
	return stream;
}

static size_t payload_offset(const struct stored_outgoing *head)
{
	return align_up(sizeof(*head) + head->path_size, 8);
}

void outbox_refresh(struct outbox *outbox, struct stream *stream)
{
	if (!stream->is_fresh)
		LIST_INSERT_HEAD(&outbox->fresh, stream, in_fresh);
	stream->is_fresh = true;
}

static int add_message(struct host *host, struct outbox *outbox, struct stream *stream,
		       const struct record *record)
{
	const struct stored_outgoing *head = (const void *)record->payload;
	size_t size = record->size - payload_offset(head);
	struct outgoing *message = brant_alloc(&host->ctx, sizeof(*message) + size);

	if (!message)
		return -ENOBUFS;
	*message = (struct outgoing){ .flags = head->flags, .type = record->type, .size = size };
	memcpy(message->data, record->payload + payload_offset(head), size);
	if (!stream->count++)
		LIST_INSERT_HEAD(&outbox->busy, stream, in_busy);
	outbox_refresh(outbox, stream);
	*(stream->first ? &stream->last->next : &stream->first) = message;
	stream->last = message;
	stream->flow.next = stream->flow.next ?: message;
	outbox->count++;
	return 0;
}

void outbox_advance(struct host *host, struct outbox *outbox, struct stream *stream)
{
	struct outgoing *message = stream->first;

	stream->first = message->next;
	if (stream->flow.passed) {
		stream->flow.passed--;
		stream->flow.passed_bytes -= message->size;
	} else {
		stream->flow.next = stream->first;
	}
	window_set(stream->flow.confirmed, stream->base++, false);
	if (!--stream->count)
		LIST_REMOVE(stream, in_busy);
	outbox->count--;
	brant_free(&host->ctx, message);
}

static int apply_confirmed(struct host *host, struct outbox *outbox, const struct record *record)
{
	const struct stream_place *place = (const void *)record->payload;
	struct stream *stream =
		record->size == sizeof(*place) ? outbox_find_id(outbox, place->stream) : NULL;

	if (!stream || place->base > stream->base + stream->count)
		return -EBADMSG;
	while (stream->base < place->base)
		outbox_advance(host, outbox, stream);
	stream->stored_base = place->base;
	return 0;
}

static bool is_sound(const struct record *record)
{
	const struct stored_outgoing *head = (const void *)record->payload;
	struct path path;

	return record->size >= sizeof(*head) && record->size >= payload_offset(head) &&
	       head->first && head->first <= STREAM_NUMBER_MAX && !(head->flags & ~DELIVERY_ONCE) &&
	       (record->kind == RECORD_STREAM || delivery_may_carry(record->type)) &&
	       path_parse(head->path, head->path_size, &path) && !path.has_wildcard;
}

int outbox_apply(struct host *host, struct entity *entity, const struct record *record)
{
	const struct stored_outgoing *head = (const void *)record->payload;
	struct stream *stream;

	if (record->kind == RECORD_CONFIRMED)
		return apply_confirmed(host, entity->outbox, record);
	if (!is_sound(record))
		return -EBADMSG;
	stream = ensure_stream(host, entity, head);
	if (!stream)
		return -ENOBUFS;
	return record->kind == RECORD_STREAM ? 0
					     : add_message(host, entity->outbox, stream, record);
}

bool outbox_write(struct host *host, struct entity *entity, enum record_kind kind,
		  struct stored_outgoing head, const struct parcel *parcel)
{
	struct record *record;

	head.path_size = parcel->path_size;
	record = change_add(host, entity,
			    (struct record){ .kind = kind,
					     .type = parcel->type,
					     .size = payload_offset(&head) + parcel->size });
	if (!record)
		return false;
	memset(record->payload, 0, payload_offset(&head));
	memcpy(mempcpy(record->payload, &head, sizeof(head)), parcel->path, parcel->path_size);
	if (parcel->size)
		memcpy(record->payload + payload_offset(&head), parcel->data, parcel->size);
	return true;
}

void outbox_save(struct host *host, struct entity *entity)
{
	struct stream *stream = entity->outbox ? RB_MIN(stream_ids, &entity->outbox->ids) : NULL;

	for (; stream; stream = RB_NEXT(stream_ids, NULL, stream)) {
		struct stored_outgoing head = { .nonce = stream->id.nonce, .first = stream->base };
		struct parcel parcel = { .path = stream->path, .path_size = stream->path_size };
		bool has_room = outbox_write(host, entity, RECORD_STREAM, head, &parcel);

		for (const struct outgoing *at = stream->first; at && has_room; at = at->next) {
			head.flags = at->flags;
			parcel.type = at->type;
			parcel.size = at->size;
			parcel.data = at->data;
			has_room = outbox_write(host, entity, RECORD_OUTGOING, head, &parcel);
		}
		if (!has_room)
			return;
	}
}
