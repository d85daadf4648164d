#include "compose.h"

#include <errno.h>
#include <stdio.h>

#include "packets.h"

int draft_begin(brant_ctx *ctx, struct draft *draft, size_t size)
{
	draft->buffer = NULL;
	draft->begin = draft->small;
	if (size > sizeof(draft->small)) {
		draft->buffer = brant_buffer_create(ctx, size);
		if (!draft->buffer)
			return -ENOBUFS;
		draft->begin = brant_buffer_data(draft->buffer);
	}
	draft->at = draft->begin;
	return 0;
}

brant_letter draft_letter(struct draft *draft, uint32_t type)
{
	size_t size = draft->at - draft->begin;

	if (!draft->buffer)
		return (brant_letter){ .type = type, .data = draft->begin, .size = size };
	memset(draft->at, 0, brant_buffer_size(draft->buffer) - size);
	return (brant_letter){ .type = type, .buffer = draft->buffer };
}

void draft_end(brant_ctx *ctx, struct draft *draft)
{
	if (draft->buffer)
		brant_buffer_release(ctx, draft->buffer);
}

int draft_send(brant_ctx *ctx, struct draft *draft, brant_ref to, uint32_t type)
{
	brant_letter letter;
	int rc;

	if (!draft->buffer)
		return brant_tell(ctx, to, type, draft->begin, draft->at - draft->begin);
	letter = draft_letter(draft, type);
	letter.to = to;
	rc = brant_send(ctx, &letter);
	draft_end(ctx, draft);
	return rc;
}

size_t quoted_size(const char *text)
{
	size_t size = 2;

	for (const unsigned char *at = (const unsigned char *)text; *at; at++)
		size += *at < ' ' ? 6 : *at == '"' || *at == '\\' ? 2 : 1;
	return size;
}

void draft_add_quoted(struct draft *draft, const char *text)
{
	*draft->at++ = '"';
	for (; *text; text++) {
		if ((unsigned char)*text < ' ') {
			/* The NUL lands where at least the closing quote will go. */
			draft->at += sprintf(draft->at, "\\u%04x", *text);
			continue;
		}
		if (*text == '"' || *text == '\\')
			*draft->at++ = '\\';
		*draft->at++ = *text;
	}
	*draft->at++ = '"';
}

size_t attachments_size(const brant_bytes *attachments, size_t count)
{
	size_t size = 0;

	for (size_t i = 0; i < count; i++)
		size += sizeof(uint32_t) + attachments[i].size;
	return size;
}

void draft_add_attachments(struct draft *draft, const brant_bytes *attachments, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		uint32_t size = attachments[i].size;

		draft_add(draft, &size, sizeof(size));
		draft_add(draft, attachments[i].data, size);
	}
}

bool push_body_read(struct push_body body, const void *data, size_t size,
		    brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX])
{
	size_t at = body.json_size;

	if (at > size || body.attachment_count > BRANT_PUSH_ATTACHMENTS_MAX)
		return false;
	for (uint32_t i = 0; i < body.attachment_count; i++) {
		uint32_t length;

		if (size - at < sizeof(length))
			return false;
		memcpy(&length, (const char *)data + at, sizeof(length));
		at += sizeof(length);
		if (size - at < length)
			return false;
		attachments[i] = (brant_bytes){ (const char *)data + at, length };
		at += length;
	}
	return true;
}

static int check_name(const char *name, size_t max)
{
	size_t size = name ? strnlen(name, max + 1) : 0;

	if (size > max)
		return -ENAMETOOLONG;
	return size && packet_is_utf8(name, size) ? 0 : -EINVAL;
}

int check_namespace(const char *nsp)
{
	return check_name(nsp, BRANT_PUSH_NAMESPACE_MAX)
		       ?: *nsp == '/' && !strchr(nsp, ',') ? 0
							   : -EINVAL;
}

int check_room(const char *room)
{
	return check_name(room, BRANT_PUSH_ROOM_MAX);
}

int check_device(const char *device)
{
	static const char letters[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_";

	return device && strspn(device, letters) == BRANT_PUSH_ID_SIZE &&
			       !device[BRANT_PUSH_ID_SIZE]
		       ? 0
		       : -EINVAL;
}

bool is_body(struct push_body body, const void *data, size_t size)
{
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];

	return body.json_size >= 2 && push_body_read(body, data, size, attachments);
}

static bool suits_its_verb(const struct push_order *order, brant_bytes bytes)
{
	if (order->verb == PUSH_EMIT || order->verb == PUSH_ASK || order->verb == PUSH_POST)
		return is_body(order->body, bytes.data, bytes.size);
	if (order->verb == PUSH_JOIN || order->verb == PUSH_LEAVE)
		return *order->data && !bytes.size;
	return order->verb == PUSH_DISMISS;
}

const struct push_order *order_of(const brant_msg *msg)
{
	const struct push_order *order = BRANT_AS(msg, push_order);
	size_t room_size;

	if (!order || order->names_size > BRANT_TAIL_COUNT(msg, push_order) ||
	    order->device[BRANT_PUSH_ID_SIZE])
		return NULL;
	room_size = strnlen(order->data, order->names_size);
	if (room_size > BRANT_PUSH_ROOM_MAX || room_size + 2 > order->names_size ||
	    order->names_size - room_size - 2 > BRANT_PUSH_NAMESPACE_MAX ||
	    order->data[order->names_size - 1])
		return NULL;
	return suits_its_verb(order, order_bytes(msg, order)) ? order : NULL;
}
