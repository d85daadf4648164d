/* What business logic sends: straight to a gateway, or as an order to its node's courier. */
#include <errno.h>
#include <sys/param.h>

#include "../sized.h"
#include "compose.h"
#include "packets.h"

/* A packet that has been checked. */
struct content {
	brant_push_packet given;
	brant_json inner; /* The arguments without their brackets. */
	struct push_body body;
	size_t size;
};

static brant_ref gateway_of(const brant_push_event *event)
{
	return (brant_ref){ event->route[0], event->route[1] };
}

static uint64_t link_of(const brant_push_event *event)
{
	return event->route[2];
}

static uint64_t ack_id_of(const brant_push_event *event)
{
	return event->route[3];
}

static bool is_text(const char *text)
{
	return packet_is_utf8(text, strlen(text));
}

static bool is_event_name(const char *name)
{
	static const char *const reserved[] = {
		"connect",       "connect_error", "disconnect",
		"disconnecting", "newListener",   "removeListener"
	};

	if (!name)
		return false;
	for (size_t i = 0; i < sizeof(reserved) / sizeof(*reserved); i++)
		if (*name == *reserved[i] && strcmp(name, reserved[i]) == 0)
			return false;
	return is_text(name);
}

/*
 * A client closes its connection at a placeholder for which it has no attachment. This looks at
 * each key once, so nesting costs nothing more. The text is JSON.
 */
static bool are_placeholders_sound(brant_json json, size_t count)
{
	struct {
		bool is_placeholder;
		bool has_attachment;
	} open[BRANT_JSON_DEPTH_MAX + 1] = { 0 }, *object = open;
	const char *end = json.text + json.size;

	for (const char *at = json.text; at < end; at++) {
		brant_json key = { at, 0 }, value;
		uint64_t number;

		if (*at == '{')
			memset(++object, 0, sizeof(*object));
		if (*at == '}' && object->is_placeholder && !object->has_attachment)
			return false;
		object -= *at == '}';
		if (*at != '"')
			continue;
		for (at++; *at != '"'; at++)
			at += *at == '\\';
		key.size = at + 1 - key.text;
		value.text = at + 1 + strspn(at + 1, " \t\r\n");
		if (*value.text++ != ':')
			continue;
		value.text += strspn(value.text, " \t\r\n");
		for (value.size = 0; !strchr(",}]{[\" \t\r\n", value.text[value.size]);)
			value.size++;
		if (brant_json_equals(key, "_placeholder"))
			object->is_placeholder = *value.text == 't';
		else if (brant_json_equals(key, "num"))
			object->has_attachment =
				brant_json_uint64(value, &number) && number < count;
	}
	return true;
}

static int read_arguments(struct content *content)
{
	const brant_push_packet *given = &content->given;
	brant_json json =
		given->json ? (brant_json){ given->json, strlen(given->json) } : given->arguments;
	const char *inner;

	if (!!given->json + !!given->text + !!given->arguments.text > 1)
		return -EINVAL;
	if (given->text)
		return is_text(given->text) ? 0 : -EBADMSG;
	if (!json.text)
		return 0;
	json = brant_json_parse(json.text, json.size);
	if (brant_json_kind_of(json) != BRANT_JSON_ARRAY || !packet_is_utf8(json.text, json.size) ||
	    (given->attachment_count && !are_placeholders_sound(json, given->attachment_count)))
		return -EBADMSG;
	for (inner = json.text + 1; (unsigned char)*inner <= ' ';)
		inner++;
	content->inner = (brant_json){ inner, json.text + json.size - 1 - inner };
	return 0;
}

static int check_attachments(const brant_push_packet *given)
{
	if (given->attachment_count > BRANT_PUSH_ATTACHMENTS_MAX)
		return -E2BIG;
	if (given->attachment_count && !given->attachments)
		return -EINVAL;
	for (size_t i = 0; i < given->attachment_count; i++) {
		if (given->attachments[i].size && !given->attachments[i].data)
			return -EINVAL;
		if (given->attachments[i].size > BRANT_PUSH_PACKET_MAX)
			return -EMSGSIZE;
	}
	return 0;
}

static int read_content(struct content *content, const brant_push_packet *packet, size_t size,
			bool has_name)
{
	const brant_push_packet *given = &content->given;
	size_t json_size;
	int rc;

	*content = (struct content){ 0 };
	if (!packet)
		return -EINVAL;
	if (!sized_copy(&content->given, sizeof(*given), packet, size))
		return -ENOTSUP;
	if (has_name ? !is_event_name(given->name) : given->name != NULL)
		return -EINVAL;
	rc = check_attachments(given) ?: read_arguments(content);
	if (rc < 0)
		return rc;
	json_size = given->text ? quoted_size(given->text) : content->inner.size;
	json_size += 2 + (has_name ? quoted_size(given->name) + (json_size != 0) : 0);
	content->body = (struct push_body){ json_size, given->attachment_count };
	content->size = json_size + attachments_size(given->attachments, given->attachment_count);
	return content->size > BRANT_PUSH_PACKET_MAX ? -EMSGSIZE : 0;
}

static void add_content(struct draft *draft, const struct content *content)
{
	const brant_push_packet *given = &content->given;

	draft_add(draft, "[", 1);
	if (given->name) {
		draft_add_quoted(draft, given->name);
		draft_add(draft, ",", given->text || content->inner.size);
	}
	if (given->text)
		draft_add_quoted(draft, given->text);
	draft_add(draft, content->inner.text, content->inner.size);
	draft_add(draft, "]", 1);
	draft_add_attachments(draft, given->attachments, given->attachment_count);
}

static int send_straight(brant_ctx *ctx, const brant_push_event *event,
			 const struct content *content, enum push_packet_kind kind)
{
	struct push_packet head = { link_of(event), kind == PUSH_ACK ? ack_id_of(event) : 0, kind,
				    .body = content->body };
	struct draft draft;

	if (draft_begin(ctx, &draft, sizeof(head) + content->size) < 0)
		return -ENOBUFS;
	draft_add(&draft, &head, sizeof(head));
	add_content(&draft, content);
	return draft_send(ctx, &draft, gateway_of(event), BRANT_ID(push_packet));
}

/* One order of any size may wait alone. */
static bool reserve(struct push_sessions *sessions, size_t size)
{
	uint64_t count = atomic_fetch_add(&sessions->orders, 1);
	uint64_t bytes = atomic_fetch_add(&sessions->order_bytes, size) + size;

	return count < sessions->waiting && (bytes <= sessions->waiting_bytes || !count);
}

/* @p content may be NULL. */
static int send_order(brant_ctx *ctx, struct push_order head, const char *device, const char *room,
		      const char *nsp, const struct content *content)
{
	struct push_sessions *sessions = sessions_of(ctx);
	struct draft draft;
	size_t size;
	int rc;

	if (!sessions || !sessions->is_started)
		return -ENODEV;
	if (head.tag && brant_is_nobody(brant_self(ctx)))
		return -EPERM;
	memcpy(head.device, device, strlen(device));
	head.names_size = strlen(room) + strlen(nsp) + 2;
	size = sizeof(head) + head.names_size + (content ? content->size : 0);
	rc = reserve(sessions, size) ? draft_begin(ctx, &draft, size) : -EAGAIN;
	if (rc == 0) {
		draft_add(&draft, &head, sizeof(head));
		draft_add(&draft, room, strlen(room) + 1);
		draft_add(&draft, nsp, strlen(nsp) + 1);
		if (content)
			add_content(&draft, content);
		rc = draft_send(ctx, &draft, sessions->courier, BRANT_ID(push_order));
	}
	if (rc < 0)
		sessions_release(sessions, size);
	return rc;
}

static int emit(brant_ctx *ctx, const struct content *content)
{
	const brant_push_packet *given = &content->given;
	struct push_order head = { .tag = given->tag,
				   .ack_timeout_ns = given->ack_timeout_ns,
				   .verb = given->ack_timeout_ns ? PUSH_ASK : PUSH_EMIT,
				   .body = content->body };
	const char *nsp = given->nsp ?: "/";
	int rc;

	if (given->ack_timeout_ns && (!given->device || !given->tag))
		return -EINVAL;
	if (given->device && (given->room || given->except))
		return -EINVAL;
	if (given->device)
		return check_device(given->device)
			       ?: send_order(ctx, head, given->device, "", "", content);
	rc = check_namespace(nsp);
	if (rc == 0 && given->room)
		rc = check_room(given->room);
	if (rc == 0 && given->except)
		rc = check_device(given->except);
	head.verb = PUSH_POST;
	return rc ?: send_order(ctx, head, given->except ?: "", given->room ?: "", nsp, content);
}

int brant_push_emit_sized(brant_ctx *ctx, const brant_push_packet *packet, size_t size)
{
	struct content content;

	return read_content(&content, packet, size, true) ?: emit(ctx, &content);
}

int brant_push_reply_sized(brant_ctx *ctx, const brant_push_event *event,
			   const brant_push_packet *packet, size_t size)
{
	struct content content;
	brant_push_packet *given = &content.given;
	int rc = read_content(&content, packet, size, true);

	if (rc < 0)
		return rc;
	if (!event || event->kind == BRANT_PUSH_KNOCK || given->device || given->room ||
	    given->except)
		return -EINVAL;
	if (!event->is_recoverable && !given->tag && !given->ack_timeout_ns &&
	    (event->kind == BRANT_PUSH_EVENT || event->kind == BRANT_PUSH_CONNECT))
		return send_straight(ctx, event, &content, PUSH_REPLY);
	given->device = event->device;
	return emit(ctx, &content);
}

int brant_push_ack_sized(brant_ctx *ctx, const brant_push_event *event,
			 const brant_push_packet *packet, size_t size)
{
	struct content content;
	int rc = read_content(&content, packet, size, false);

	if (rc < 0)
		return rc;
	if (!event || content.given.tag || content.given.ack_timeout_ns)
		return -EINVAL;
	return event->wants_ack ? send_straight(ctx, event, &content, PUSH_ACK) : -ENOMSG;
}

/* With no @p reason it accepts. */
static int judge(brant_ctx *ctx, const brant_push_event *knock, const char *reason)
{
	struct push_verdict head = { .is_accepted = !reason };
	struct draft draft;

	if (!knock || knock->kind != BRANT_PUSH_KNOCK || (reason && !is_text(reason)))
		return -EINVAL;
	if (draft_begin(ctx, &draft, sizeof(head) + (reason ? quoted_size(reason) : 0)) < 0)
		return -ENOBUFS;
	head.link = link_of(knock);
	draft_add(&draft, &head, sizeof(head));
	if (reason)
		draft_add_quoted(&draft, reason);
	return draft_send(ctx, &draft, gateway_of(knock), BRANT_ID(push_verdict));
}

int brant_push_accept(brant_ctx *ctx, const brant_push_event *knock)
{
	return judge(ctx, knock, NULL);
}

int brant_push_refuse(brant_ctx *ctx, const brant_push_event *knock, const char *reason)
{
	return judge(ctx, knock, reason ?: "refused");
}

static int order(brant_ctx *ctx, enum push_verb verb, const char *device, const char *room,
		 uint64_t tag)
{
	return check_device(device)
		       ?: send_order(ctx, (struct push_order){ .verb = verb, .tag = tag }, device,
				     room, "", NULL);
}

int brant_push_join(brant_ctx *ctx, const char *device, const char *room, uint64_t tag)
{
	return check_room(room) ?: order(ctx, PUSH_JOIN, device, room, tag);
}

int brant_push_leave(brant_ctx *ctx, const char *device, const char *room, uint64_t tag)
{
	return check_room(room) ?: order(ctx, PUSH_LEAVE, device, room, tag);
}

int brant_push_disconnect(brant_ctx *ctx, const char *device, uint64_t tag)
{
	return order(ctx, PUSH_DISMISS, device, "", tag);
}
