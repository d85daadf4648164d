/*
 * The receiver's side. The handler sees the payload, while the context's message stays the whole
 * delivery, so that is what a stash keeps and a forward passes on.
 */
#include <bsd/sys/tree.h>
#include <errno.h>

#include "actors/behaviour/vigil.h"
#include "actors/delivery/delivery.h"
#include "actors/delivery/window.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/supervision/recovery.h"

/** What a persistent actor has handled of one stream. */
struct seen {
	RB_ENTRY(seen) in_inbox;
	struct stream_id stream;
	uint64_t base; /* All before it have been handled, here or elsewhere. */
	uint64_t bits[WINDOW_WORDS];
	uint64_t passed_on; /* The highest that it has passed on in its turn. Not stored. */
};

RB_HEAD(inbox, seen);

static int compare_streams(const struct seen *a, const struct seen *b)
{
	return stream_id_compare(a->stream, b->stream);
}

/* NOLINTBEGIN: the library's own code. */
RB_GENERATE_INTERNAL(inbox, seen, in_inbox, compare_streams, TREE_FUNCTIONS)
/* NOLINTEND */

static struct seen *find(const struct entity *entity, struct stream_id stream)
{
	struct seen wanted;

	wanted.stream = stream;
	return entity->inbox ? RB_FIND(inbox, entity->inbox, &wanted) : NULL;
}

static struct seen *ensure(struct host *host, struct entity *entity, struct stream_id stream)
{
	struct seen *seen = find(entity, stream);

	if (seen)
		return seen;
	if (!entity->inbox && (entity->inbox = brant_alloc(&host->ctx, sizeof(struct inbox))))
		RB_INIT(entity->inbox);
	seen = entity->inbox ? brant_alloc(&host->ctx, sizeof(*seen)) : NULL;
	if (seen) {
		*seen = (struct seen){ .stream = stream, .base = 1 };
		RB_INSERT(inbox, entity->inbox, seen);
	}
	return seen;
}

int inbox_apply(struct host *host, struct entity *entity, const struct record *record)
{
	const struct stored_seen *stored = (const void *)record->payload;
	const struct stream_place *place = (const void *)record->payload;
	bool is_whole = record->size == sizeof(*stored);
	struct seen *seen;

	if (is_whole ? place->base > STREAM_NUMBER_MAX
		     : record->size != sizeof(*place) || !stream_place_is_sound(place))
		return -EBADMSG;
	seen = ensure(host, entity, place->stream);
	if (!seen)
		return -ENOBUFS;
	for (unsigned i = 0; seen->base + i < place->base && i < STREAM_WINDOW_MAX; i++)
		window_set(seen->bits, seen->base + i, false);
	seen->base = MAX(seen->base, place->base);
	if (is_whole)
		memcpy(seen->bits, stored->bits, sizeof(seen->bits));
	else if (place->number >= seen->base)
		window_set(seen->bits, place->number, true);
	return 0;
}

static void add_record(struct host *host, struct entity *entity, const void *data, uint32_t size)
{
	struct record *record =
		change_add(host, entity, (struct record){ .kind = RECORD_SEEN, .size = size });

	if (record)
		memcpy(record->payload, data, size);
}

void inbox_save(struct host *host, struct entity *entity)
{
	struct seen *seen = entity->inbox ? RB_MIN(inbox, entity->inbox) : NULL;

	for (; seen; seen = RB_NEXT(inbox, NULL, seen)) {
		struct stored_seen stored = { .place = { seen->stream, seen->base, 0 } };

		memcpy(stored.bits, seen->bits, sizeof(stored.bits));
		add_record(host, entity, &stored, sizeof(stored));
	}
}

static bool has_seen(const struct seen *seen, uint64_t number)
{
	return seen && (number < seen->base || (number - seen->base < STREAM_WINDOW_MAX &&
						window_bit(seen->bits, number)));
}

/* What has been passed on to it is only a part of its stream, so that is never early. */
static bool is_early(const struct seen *seen, const struct brant_delivery *delivery)
{
	uint64_t before = delivery->place.number - 1;

	return (delivery->flags & (DELIVERY_ONCE | DELIVERY_PASSED_ON)) == DELIVERY_ONCE &&
	       before >= delivery->place.base && !has_seen(seen, before) &&
	       !(seen && before <= seen->passed_on);
}

static void note_passing_on(struct host *host, struct entity *entity,
			    const struct stream_place *place)
{
	struct seen *seen = ensure(host, entity, place->stream);

	if (seen)
		seen->passed_on = MAX(seen->passed_on, place->number);
}

static void confirm(struct host *host, const brant_msg *whole, uint32_t flags)
{
	const struct brant_delivery *delivery = brant_msg_data(whole);

	BRANT_TELL(&host->ctx, whole->sender, brant_confirmation, delivery->place.stream,
		   delivery->place.number,
		   flags | (delivery->flags & (DELIVERY_PASSED_ON | DELIVERY_PROBE)), 0);
}

/* Not if it was stashed, declined or passed on, or the actor has failed. */
static bool was_handled(const struct host *host)
{
	return host_has_msg(host) && !host->has_passed_on &&
	       !recovery_has_failed(host, host_caller(host));
}

static void decide_once(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const brant_msg *whole = ctx->msg;
	const struct brant_delivery *delivery = brant_msg_data(whole);
	const struct stream_place *place = &delivery->place;
	struct entity *entity = entity_of_caller(ctx);
	const struct seen *seen = find(entity, place->stream);
	bool is_once = delivery->flags & DELIVERY_ONCE;
	struct host *host = host_of(ctx);

	if (is_once && has_seen(seen, place->number)) {
		confirm(host, whole, 0);
		dead_letter_being_handled(host, BRANT_REASON_DUPLICATE);
		return;
	}
	if (is_early(seen, delivery)) {
		confirm(host, whole, DELIVERY_EARLY);
		dead_letter_being_handled(host, BRANT_REASON_OUT_OF_ORDER);
		return;
	}
	entity->type->decide(ctx, state, command);
	if (is_once && host->has_passed_on)
		note_passing_on(host, entity, place);
	if (!was_handled(host))
		return;
	if (is_once)
		add_record(host, entity, place, sizeof(*place));
	confirm(host, whole, 0);
}

static brant_reason check(struct host *host, const brant_msg *msg)
{
	const struct brant_delivery *delivery = BRANT_AS(msg, brant_delivery);

	if (!delivery || !stream_place_is_sound(&delivery->place) ||
	    !delivery_may_carry(delivery->type))
		return BRANT_REASON_MALFORMED;
	if (host_is_local(host, msg->sender.place))
		return BRANT_REASON_NONE;
	return screen_check(&host->screen, host->system->types, delivery->type,
			    BRANT_TAIL_COUNT(msg, brant_delivery));
}

void inbox_receive(struct host *host, const brant_msg *msg)
{
	const struct brant_delivery *delivery = brant_msg_data(msg);
	uint32_t slot = host_caller(host);
	const struct affairs *affairs = cell_affairs(&host->cells, slot);
	struct cell *cell = cell_at(&host->cells, slot);
	brant_reason reason = check(host, msg);
	struct msg_copy inner;

	if (reason != BRANT_REASON_NONE) {
		dead_letter_being_handled(host, reason);
		return;
	}
	msg_write(&inner.msg, &(struct parcel){ .type = delivery->type,
						.size = BRANT_TAIL_COUNT(msg, brant_delivery),
						.sender = msg->sender,
						.data = delivery->data });
	if (affairs && affairs->vigil)
		vigil_note_message(affairs->vigil);
	host->has_passed_on = false;
	if (affairs && affairs->is_persistent) {
		command_run(host, affairs->entity, decide_once, &inner.msg);
		return;
	}
	cell->receive(&host->ctx, cell->state, &inner.msg);
	if (was_handled(host))
		confirm(host, msg, delivery->flags & DELIVERY_ONCE);
}

int inbox_pass_on(struct host *host, struct parcel parcel)
{
	const brant_msg *msg = host->ctx.msg;
	struct brant_delivery *copy = pool_alloc(host_pool(host), msg->size, NEED_ORDINARY);
	int rc;

	host->has_passed_on = true;
	if (!copy)
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	parcel.type = msg->type;
	parcel.size = msg->size;
	parcel.data = memcpy(copy, brant_msg_data(msg), msg->size);
	parcel.buffer = NULL;
	copy->flags |= DELIVERY_PASSED_ON;
	rc = post_new(host, &parcel);
	pool_free(host_pool(host), copy, msg->size);
	return rc;
}
