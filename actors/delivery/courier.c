/* The sender's side. All of it runs as commands, so nothing leaves before its record is durable. */
#include <errno.h>

#include <brant/delivery.h>

#include "actors/delivery/outbox.h"
#include "actors/life/traits.h"
#include "actors/messaging/send.h"
#include "actors/naming/names.h"

#define TIMER_TAG (BRANT_FIRST_RESERVED_TAG + BRANT_ID(brant_redeliver))
#define LOOKS_PER_WAIT 4
#define STORES_PER_LOOK_MAX 4096
#define UNSTORED_MAX 256 /* Confirmations that a crash may forget. */

static brant_guarantee guarantee_of(const struct host *host, const struct entity *entity)
{
	const struct traits *traits = cell_traits(&host->cells, entity->slot);

	return (traits ? traits->guarantee : 0)
		       ?: entity->type->guarantee ?: delivery_settings(host)->guarantee;
}

static bool is_deliverable(const struct draft *draft)
{
	const brant_letter *letter = &draft->letter;
	struct path path;

	return letter->path && !letter->sender && !letter->reply_to &&
	       delivery_may_carry(letter->type) &&
	       path_parse(draft->parcel.path, draft->parcel.path_size, &path) && !path.has_wildcard;
}

/* Sending takes memory too, so outboxes that had spent the budget might never drain. */
static bool is_full(struct host *host, const struct stream *stream)
{
	return stream->count >= delivery_settings(host)->outbox_max ||
	       (stream->count && !budget_allows(host_pool(host)->budget, NEED_CONGESTED));
}

static int deliver(struct host *host, struct entity *entity, const struct draft *draft)
{
	const struct parcel *parcel = &draft->parcel;
	brant_guarantee guarantee = guarantee_of(host, entity);
	const struct stream *stream;

	if (!is_deliverable(draft))
		return -EINVAL;
	if (parcel->size + sizeof(struct brant_delivery) > host->system->config.message_max_bytes)
		return -EMSGSIZE;
	if (guarantee == BRANT_AT_MOST_ONCE)
		return brant_send(&host->ctx, &(brant_letter){ .path = draft->letter.path,
							       .type = parcel->type,
							       .data = parcel->data,
							       .size = parcel->size });
	stream = outbox_find_path(entity->outbox, parcel->path, parcel->path_size);
	if (stream && is_full(host, stream))
		return -EAGAIN;
	outbox_write(host, entity, RECORD_OUTGOING,
		     (struct stored_outgoing){
			     .nonce = stream ? stream->id.nonce : host_random(host),
			     .first = 1,
			     .flags = guarantee == BRANT_EXACTLY_ONCE ? DELIVERY_ONCE : 0 },
		     parcel);
	return entity->change->rc;
}

int brant_deliver_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	struct entity *entity = entity_of_caller(ctx);
	struct draft draft;
	int rc;

	if (!entity || entity->hook != HOOK_DECIDE)
		return -EPERM;
	rc = draft_open(host_of(ctx), letter, letter_size, &draft);
	if (rc == 0) {
		rc = deliver(host_of(ctx), entity, &draft);
		draft_close(host_of(ctx), &draft);
	}
	entity->change->rc = entity->change->rc ?: rc;
	return rc;
}

uint64_t brant_unconfirmed(const brant_ctx *ctx, const char *path)
{
	const struct entity *entity = entity_of_caller(ctx);
	char room[BRANT_PATH_MAX];
	const struct stream *stream;
	struct parcel address;

	if (!entity || !entity->outbox)
		return 0;
	if (!path)
		return entity->outbox->count;
	names_address(host_of(ctx), &address, path, room);
	stream = outbox_find_path(entity->outbox, address.path, address.path_size);
	return stream ? stream->count : 0;
}

static void keep_looking(struct host *host, uint64_t delay_ns)
{
	int rc = brant_is_scheduled(&host->ctx, TIMER_TAG)
			 ? 0
			 : brant_schedule(
				   &host->ctx,
				   &(brant_letter){ BRANT_BODY(brant_redeliver, 0),
						    .tag = TIMER_TAG, .delay_ns = delay_ns,
						    .period_ns = delivery_settings(host)->retry_ns /
								 LOOKS_PER_WAIT });

	if (rc < 0)
		brant_fail(&host->ctx, rc, "the memory budget leaves no room to send again");
}

void courier_send_new(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	struct outbox *outbox = entity_of_caller(ctx)->outbox;
	struct host *host = host_of(ctx);
	struct stream *stream;

	(void)state;
	(void)command;
	if (!LIST_EMPTY(&outbox->fresh))
		keep_looking(host, delivery_settings(host)->retry_ns / LOOKS_PER_WAIT);
	while ((stream = LIST_FIRST(&outbox->fresh))) {
		LIST_REMOVE(stream, in_fresh);
		stream->is_fresh = false;
		flow_send(host, stream);
	}
}

void courier_resume(struct host *host, struct entity *entity)
{
	if (entity->outbox && entity->outbox->count)
		keep_looking(host, 0);
}

static void store_base(struct host *host, struct entity *entity, const struct stream *stream)
{
	struct stream_place place = { stream->id, stream->base, 0 };
	struct record *record = stream->stored_base == stream->base
					? NULL
					: change_add(host, entity,
						     (struct record){ .kind = RECORD_CONFIRMED,
								      .size = sizeof(place) });

	if (record)
		memcpy(record->payload, &place, sizeof(place));
}

static void look(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	struct entity *entity = entity_of_caller(ctx);
	struct host *host = host_of(ctx);
	struct stream *stream;

	(void)state;
	(void)command;
	if (LIST_EMPTY(&entity->outbox->busy))
		brant_cancel(ctx, TIMER_TAG);
	LIST_FOREACH(stream, &entity->outbox->busy, in_busy) {
		flow_check_silence(host, stream);
		outbox_refresh(entity->outbox, stream);
		if (entity->change->count < STORES_PER_LOOK_MAX)
			store_base(host, entity, stream);
	}
}

/* It only marks the stream. The hook may get the command rejected, and its sends with it. */
static void take_confirmation(brant_ctx *ctx, const void *state, const brant_msg *command)
{
	const struct brant_confirmation *confirmation = brant_msg_data(command);
	struct entity *entity = entity_of_caller(ctx);
	struct stream *stream = outbox_find_id(entity->outbox, confirmation->stream);
	uint64_t count = stream ? stream->count : 0;
	struct host *host = host_of(ctx);

	if (!stream || confirmation->number - stream->base >= MIN(count, STREAM_WINDOW_MAX))
		return;
	if (confirmation->flags & DELIVERY_ONCE && !stream->has_warned)
		brant_log(ctx, BRANT_WARNING,
			  "%s is not a persistent actor, so it gets messages at least once, not "
			  "exactly once",
			  stream->path);
	stream->has_warned |= confirmation->flags & DELIVERY_ONCE;
	flow_take_answer(host, entity->outbox, stream, confirmation);
	outbox_refresh(entity->outbox, stream);
	if (stream->count == count)
		return;
	if (!stream->count || stream->base - stream->stored_base >= UNSTORED_MAX)
		store_base(host, entity, stream);
	if (entity->type->confirmed)
		entity->type->confirmed(ctx, state, stream->path, stream->count);
}

void courier_receive_control(struct host *host, const brant_msg *msg)
{
	struct entity *entity = entity_of_caller(&host->ctx);
	bool has_outbox = entity && entity->outbox;

	if (has_outbox && BRANT_AS(msg, brant_confirmation))
		command_run(host, entity, take_confirmation, msg);
	else if (has_outbox && msg->type == BRANT_ID(brant_redeliver) && host->tag == TIMER_TAG)
		command_run(host, entity, look, msg);
	else
		brant_unhandled(&host->ctx);
}
