#include "actors/send.h"

#include <errno.h>

#include "actors/dead_letter.h"
#include "actors/post.h"
#include "dataplane/error.h"

static brant_ref sender_or_origin(const struct host *host, brant_ref sender)
{
	return brant_is_nobody(sender) ? host_nobody(host) : sender;
}

void parcel_set_path(struct parcel *parcel, const char *path)
{
	parcel->path = path;
	parcel->path_size = path ? strnlen(path, BRANT_PATH_MAX) : 0;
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

int draft_open(struct host *host, const brant_letter *given, size_t size, struct draft *draft)
{
	size_t max_bytes = host->system->config.message_max_bytes;
	const brant_letter *letter = &draft->letter;
	int rc;

	if (!host_is_mine(host))
		return -EPERM;
	rc = options_read(&draft->letter, sizeof(draft->letter), given, size);
	if (rc < 0)
		return rc;
	if ((letter->size && !letter->data) || (letter->tail_size && !letter->tail))
		return -EINVAL;
	if (letter->size > max_bytes || letter->tail_size > max_bytes - letter->size)
		return refuse(host, BRANT_REASON_TOO_LARGE);
	draft->parcel = (struct parcel){
		.to = letter->to,
		.type = letter->type,
		.size = letter->size + letter->tail_size,
		.sender = sender_or_origin(host, letter->sender ? *letter->sender : host->ctx.self),
		.data = letter->data,
	};
	parcel_set_path(&draft->parcel, letter->path);
	if (letter->tail_size && !join_tail(host, draft))
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	return 0;
}

void draft_close(struct host *host, struct draft *draft)
{
	buffer_release(host_pool(host), draft->parcel.buffer);
}

int brant_send_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	struct host *host = host_of(ctx);
	struct draft draft;
	int rc = draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	rc = post_new(host, &draft.parcel);
	draft_close(host, &draft);
	return rc;
}

int brant_tell_slow_(brant_ctx *ctx, uint64_t place, uint64_t cell, uint32_t type, const void *data,
		     size_t size)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host))
		return -EPERM;
	if (size > host->system->config.message_max_bytes)
		return refuse(host, BRANT_REASON_TOO_LARGE);
	return post_new(host, &(struct parcel){ .to = { place, cell },
						.type = type,
						.size = size,
						.sender = sender_or_origin(host, ctx->self),
						.data = data });
}
