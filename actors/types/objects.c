#include "actors/types/objects.h"

#include <errno.h>

#include "actors/life/guardian.h"
#include "actors/messaging/dead_letter.h"
#include "actors/types/codec.h"

static void workspace_clear(struct workspace *workspace)
{
	arena_clear(&workspace->arena);
	output_clear(&workspace->output);
}

void objects_close(struct host *host)
{
	workspace_clear(&host->objects.handlers);
	workspace_clear(&host->objects.outside);
	host->objects.is_used = false;
}

void objects_end_pass(struct host *host)
{
	if (host->kind == HOST_GUEST && !guardian_is_done(host, SLOT_SYSTEM_GUARDIAN))
		workspace_clear(&host->objects.handlers);
	else
		objects_close(host);
}

static struct workspace *workspace_of(struct host *host)
{
	struct objects *objects = &host->objects;
	struct workspace *workspace =
		host_is_outside(host) ? &objects->outside : &objects->handlers;

	objects->is_used = true;
	workspace->arena.pool = workspace->output.pool = host_pool(host);
	workspace->output.max_bytes = host->system->config.message_max_bytes;
	return workspace;
}

/** @return 0, or what the send returns, already counted. */
static int encode(struct host *host, const brant_message_type *type, const void *object,
		  brant_output *output)
{
	int failure, rc;

	if (output->capacity > POOL_PAGE_BYTES)
		output_clear(output);
	rc = codec_encode(type, object, output);
	if (rc == 0)
		return 0;
	failure = output->failure;
	output_clear(output);
	if (failure == -EMSGSIZE)
		return refuse(host, BRANT_REASON_TOO_LARGE);
	return failure == -ENOBUFS ? refuse(host, BRANT_REASON_OVER_BUDGET) : rc;
}

int brant_encode(brant_ctx *ctx, brant_letter *letter, const brant_message_type *type,
		 const void *object)
{
	struct host *host = host_of(ctx);
	brant_output *output;
	int rc;

	if (!host_is_mine(host))
		return -EPERM;
	output = &workspace_of(host)->output;
	rc = encode(host, type, object, output);
	if (rc < 0)
		return rc;
	letter->type = type->id;
	letter->data = output->data;
	letter->size = output->size;
	return 0;
}

int brant_tell_object(brant_ctx *ctx, brant_ref to, const brant_message_type *type,
		      const void *object)
{
	struct host *host = host_of(ctx);
	brant_output *output;
	int rc;

	if (!host_is_mine(host))
		return -EPERM;
	output = &workspace_of(host)->output;
	rc = encode(host, type, object, output)
		     ?: brant_tell(ctx, to, type->id, output->data, output->size);
	if (output->capacity > POOL_PAGE_BYTES)
		output_clear(output);
	return rc;
}

int brant_reply_object(brant_ctx *ctx, const brant_message_type *type, const void *object)
{
	if (!host_is_mine(host_of(ctx)))
		return -EPERM;
	return brant_tell_object(ctx, ctx->msg->sender, type, object);
}

/* Within one batch no two messages share an address. A spent message has lost its own. */
static bool is_first_decode_of_handler(struct host *host)
{
	bool is_first = !host->batch_has_decoded ||
			(host_has_msg(host) && host->objects.owner != host->ctx.msg);

	host->batch_has_decoded = true;
	host->objects.owner = host->ctx.msg;
	return is_first;
}

int brant_decode(brant_ctx *ctx, const brant_message_type *type, const void *data, size_t size,
		 const void **object)
{
	struct host *host = host_of(ctx);
	brant_arena *arena;
	bool is_first;
	int rc;

	*object = NULL;
	if (!host_is_mine(host))
		return -EPERM;
	arena = &workspace_of(host)->arena;
	is_first = host_is_outside(host) || is_first_decode_of_handler(host);
	if (is_first)
		arena_clear(arena);
	rc = codec_decode(type, data, size, arena, object);
	/* So that a spent budget has room for the dead letter's consequences. */
	if (rc < 0 && is_first)
		arena_clear(arena);
	return rc;
}

static void reject(brant_ctx *ctx, const brant_msg *msg, brant_reason reason)
{
	if (host_is_mine(host_of(ctx)) && msg == ctx->msg)
		dead_letter_being_handled(host_of(ctx), reason);
}

const void *brant_decode_msg(brant_ctx *ctx, const brant_msg *msg, const brant_message_type *type)
{
	const void *object;
	int rc;

	if (msg->type != type->id)
		return NULL;
	rc = brant_decode(ctx, type, brant_msg_data(msg), msg->size, &object);
	if (rc == -EMSGSIZE)
		reject(ctx, msg, BRANT_REASON_TOO_LARGE);
	else if (rc == -ENOBUFS)
		reject(ctx, msg, BRANT_REASON_OVER_BUDGET);
	else if (rc < 0)
		reject(ctx, msg, BRANT_REASON_MALFORMED);
	return object;
}

brant_json brant_json_of(brant_ctx *ctx, const brant_msg *msg)
{
	brant_json value = { 0 };

	if (msg->type != BRANT_JSON)
		return value;
	value = brant_json_parse(brant_msg_data(msg), msg->size);
	if (!value.text)
		reject(ctx, msg, BRANT_REASON_MALFORMED);
	return value;
}
