#include "actors/messaging/send.h"

#include <errno.h>

#include "actors/asks/ask.h"
#include "actors/delivery/delivery.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/naming/alias.h"
#include "actors/naming/names.h"
#include "actors/trace/trace.h"
#include "dataplane/error.h"

static brant_ref sender_or_origin(const struct host *host, brant_ref sender)
{
	return brant_is_nobody(sender) ? host_nobody(host) : sender;
}

/* The buffer of the message being handled, if a send is of just that payload: then it is shared. */
static struct buffer *buffer_behind(const struct host *host, const void *data, size_t size)
{
	const brant_msg *msg = host->ctx.msg;

	if (size <= BRANT_INLINE_MAX || size != msg->size || data != brant_msg_data(msg))
		return NULL;
	return parcel_of(msg, BRANT_NOBODY).buffer;
}

static int refuse_too_large(struct host *host, brant_ref to, const char *path, uint32_t type,
			    size_t size)
{
	struct parcel parcel = { .to = to, .type = type, .size = MIN(size, UINT32_MAX) };
	char room[BRANT_PATH_MAX];

	if (UNLIKELY(trace_is_on(host))) {
		names_address(host, &parcel, path, room);
		trace_note(host, trace_mark_send(host, &parcel), TRACE_REFUSED,
			   BRANT_REASON_TOO_LARGE);
	}
	return refuse(host, BRANT_REASON_TOO_LARGE);
}

static bool join_tail(struct host *host, struct draft *draft)
{
	const brant_letter *letter = &draft->letter;
	char *payload = draft->payload;

	if (draft->parcel.size > BRANT_INLINE_MAX) {
		draft->parcel.buffer =
			buffer_create(host_pool(host), draft->parcel.size, NEED_ORDINARY);
		if (!draft->parcel.buffer)
			return false;
		payload = draft->parcel.buffer->data;
	}
	if (letter->size)
		memcpy(payload, letter->data, letter->size);
	memcpy(payload + letter->size, letter->tail, letter->tail_size);
	draft->parcel.data = payload;
	return true;
}

/* Those paths are Brant's own: a user publishes with brant_topic_send(). */
static bool is_to_topics(const struct parcel *parcel)
{
	struct path path;

	return parcel->path &&
	       memmem(parcel->path, parcel->path_size, TOPICS_ROOT, strlen(TOPICS_ROOT)) &&
	       path_parse(parcel->path, parcel->path_size, &path) && path.is_topical;
}

int draft_open(struct host *host, const brant_letter *given, size_t size, struct draft *draft)
{
	size_t max_bytes = host->system->config.message_max_bytes;
	const brant_letter *letter = &draft->letter;
	int rc;

	if (!host_is_mine(host))
		return -EPERM;
	tenure_catch_up(host);
	rc = options_read(&draft->letter, sizeof(draft->letter), given, size);
	if (rc < 0)
		return rc;
	if ((letter->size && !letter->data) || (letter->tail_size && !letter->tail) ||
	    (letter->buffer && (letter->size || letter->tail_size)) ||
	    (letter->sender && letter->reply_to))
		return -EINVAL;
	if (letter->buffer) {
		draft->letter.data = brant_buffer_data(letter->buffer);
		draft->letter.size = brant_buffer_size(letter->buffer);
	}
	if (letter->size > max_bytes || letter->tail_size > max_bytes - letter->size)
		return refuse_too_large(host, letter->to, letter->path, letter->type,
					letter->size + letter->tail_size);
	draft->parcel = (struct parcel){
		.to = letter->to,
		.type = letter->type,
		.size = letter->size + letter->tail_size,
		.sender = sender_or_origin(host, letter->sender ? *letter->sender : host->ctx.self),
		.data = letter->data,
	};
	names_address(host, &draft->parcel, letter->path, draft->path);
	if (is_to_topics(&draft->parcel))
		return refuse(host, BRANT_REASON_BAD_PATH);
	if (letter->tail_size)
		return join_tail(host, draft) ? 0 : refuse(host, BRANT_REASON_OVER_BUDGET);
	draft->parcel.buffer =
		(struct buffer *)letter->buffer ?: buffer_behind(host, letter->data, letter->size);
	if (draft->parcel.buffer)
		buffer_hold(draft->parcel.buffer);
	return 0;
}

int draft_lease_sender(struct host *host, struct draft *draft)
{
	char room[BRANT_PATH_MAX];
	struct parcel address;
	struct path path;

	if (!draft->letter.reply_to)
		return 0;
	names_address(host, &address, draft->letter.reply_to, room);
	if (!path_parse(address.path, address.path_size, &path))
		return refuse(host, BRANT_REASON_BAD_PATH);
	if (!alias_lease(host, &address, draft->letter.timeout_ns ?: ASK_DEFAULT_TIMEOUT_NS,
			 &draft->parcel.sender))
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	return 0;
}

void draft_close(struct host *host, struct draft *draft)
{
	buffer_release(host_pool(host), draft->parcel.buffer);
}

int saved_parcel_create(struct host *host, const struct parcel *parcel, struct saved_parcel **saved)
{
	struct pool *pool = host_pool(host);
	struct letter *letter;
	struct path path;

	if (parcel->path && !path_parse(parcel->path, parcel->path_size, &path))
		return refuse(host, BRANT_REASON_BAD_PATH);
	letter = letter_create(pool, parcel, 0, NEED_ORDINARY);
	*saved = letter ? pool_alloc(pool, sizeof(**saved) + parcel->path_size, NEED_ORDINARY)
			: NULL;
	if (!*saved) {
		letter_free(pool, letter);
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	}
	**saved = (struct saved_parcel){ letter, parcel->to, parcel->path_size };
	if (parcel->path)
		memcpy((*saved)->path, parcel->path, parcel->path_size);
	return 0;
}

struct parcel saved_parcel_read(const struct saved_parcel *saved)
{
	struct parcel parcel = letter_parcel(saved->letter, saved->to);

	parcel.path = saved->path_size ? saved->path : NULL;
	parcel.path_size = saved->path_size;
	return parcel;
}

void saved_parcel_free(struct pool *pool, struct saved_parcel *saved)
{
	if (!saved)
		return;
	letter_free(pool, saved->letter);
	pool_free(pool, saved, sizeof(*saved) + saved->path_size);
}

int brant_send_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	struct host *host = host_of(ctx);
	struct draft draft;
	int rc = draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	rc = draft_lease_sender(host, &draft) ?: post_new(host, &draft.parcel);
	draft_close(host, &draft);
	return rc;
}

int brant_tell_slow_(brant_ctx *ctx, uint64_t place, uint64_t cell, uint32_t type, const void *data,
		     size_t size)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host))
		return -EPERM;
	tenure_catch_up(host);
	if (size > host->system->config.message_max_bytes)
		return refuse_too_large(host, (brant_ref){ place, cell }, NULL, type, size);
	return post_new(host, &(struct parcel){ .to = { place, cell },
						.type = type,
						.size = size,
						.sender = sender_or_origin(host, ctx->self),
						.data = data,
						.buffer = buffer_behind(host, data, size) });
}

int brant_forward(brant_ctx *ctx, brant_ref to)
{
	struct host *host = host_of(ctx);
	const struct brant_outlet *outlet;
	struct brant_envelope *envelope;
	const brant_msg *msg;
	struct parcel parcel;

	if (!host_is_mine(host))
		return -EPERM;
	if (!host_has_msg(host))
		return -EALREADY;
	/* An inline send, with the sender put right afterwards. */
	msg = ctx->msg;
	outlet = to.place == ctx->self.place ? &ctx->home
					     : ctx->outlets[brant_outlet_index_(to.place)];
	envelope = (struct brant_envelope *)outlet->cursor;
	if (host_is_local(host, to.place) &&
	    brant_tell_fast_(ctx, to.place, to.cell, msg->type, msg + 1, msg->size)) {
		envelope->msg.sender = msg->sender;
		return 0;
	}
	parcel = parcel_of(msg, to);
	return msg->type == BRANT_ID(brant_delivery) ? inbox_pass_on(host, parcel)
						     : post_new(host, &parcel);
}
