/*
 * Emits for those that have no C. It takes JSON, {"event":"news","arguments":[1],"room":"a"}, and
 * answers once the session tier has it. `arguments` may also be a string that holds the array.
 */
#include "operator.h"

#include <errno.h>
#include <stdio.h>

#include <brant/push.h>

#define ASKERS_MAX 4096

/* An emit's tag is its asker's place, counted from 1. */
struct operator_state {
	brant_ref *askers;
	uint16_t *vacant;
	unsigned vacant_count;
};

static const struct {
	int error;
	const char *reason;
	const char *detail;
} failures[] = {
	{ -ENOENT, "no_such_device", "no session has that id; see 'brantctl push list'" },
	{ -EINVAL, "bad_request",
	  "give an event's name that the client does not reserve, and a device's id of 20 "
	  "characters, or else a room and a namespace that begins with /" },
	{ -ENAMETOOLONG, "bad_request", "a namespace has at most 100 bytes, and a room 128" },
	{ -EBADMSG, "bad_json", "the arguments must be a JSON array, such as [1,2]" },
	{ -EMSGSIZE, "too_large", "the event is too large" },
	{ -EAGAIN, "congested", "too many emits wait on this node; try again" },
	{ -ETIMEDOUT, "timeout", "the session tier did not answer within push.emit_timeout" },
};

static void answer(brant_ctx *ctx, brant_ref asker, int error)
{
	const char *reason = "failed", *detail = strerror(-error);
	char text[256] = "{\"emitted\":true}";

	for (size_t i = 0; i < sizeof(failures) / sizeof(*failures); i++) {
		if (failures[i].error == error) {
			reason = failures[i].reason;
			detail = failures[i].detail;
		}
	}
	if (error)
		snprintf(text, sizeof(text), "{\"error\":\"%s\",\"detail\":\"%s\"}", reason,
			 detail);
	if (!brant_is_nobody(asker))
		brant_tell(ctx, asker, BRANT_JSON, text, strlen(text));
	else if (error)
		brant_log(ctx, BRANT_WARNING, "an emit failed: %s", detail);
}

/* Unescape @p value at @p room, which moves on. @return false if it is no string without a NUL. */
static bool take_text(brant_json value, char **room, const char **text)
{
	ptrdiff_t size = brant_json_string(value, *room, value.size);

	if (size < 0 || strlen(*room) != (size_t)size)
		return false;
	*text = *room;
	*room += size + 1;
	return true;
}

/* A misspelt "room" must not reach a whole namespace, so any unknown key is refused. */
static bool read_order(brant_json order, char *room, brant_push_packet *packet)
{
	for (brant_json_item item = { 0 }; brant_json_next(order, &item);) {
		const char **text = brant_json_equals(item.key, "event")       ? &packet->name
				    : brant_json_equals(item.key, "device")    ? &packet->device
				    : brant_json_equals(item.key, "room")      ? &packet->room
				    : brant_json_equals(item.key, "namespace") ? &packet->nsp
				    : brant_json_equals(item.key, "arguments") ? &packet->json
									       : NULL;

		if (text == &packet->json && brant_json_kind_of(item.value) != BRANT_JSON_STRING)
			packet->arguments = item.value;
		else if (!text || !take_text(item.value, &room, text))
			return false;
	}
	return packet->name && !(packet->device && (packet->room || packet->nsp));
}

static int emit(brant_ctx *ctx, brant_json order, uint64_t tag)
{
	brant_push_packet packet = { .tag = tag };
	char *room = brant_alloc(ctx, order.size);
	int rc = -ENOBUFS;

	if (room)
		rc = read_order(order, room, &packet)
			     ? brant_push_emit_sized(ctx, &packet, sizeof(packet))
			     : -EINVAL;
	brant_free(ctx, room);
	return rc;
}

static void take_order(brant_ctx *ctx, struct operator_state *self, const brant_msg *msg)
{
	brant_json order = brant_json_of(ctx, msg);
	int rc;

	if (!order.text)
		return;
	rc = self->vacant_count ? emit(ctx, order, self->vacant[self->vacant_count - 1] + 1)
				: -EAGAIN;
	if (rc < 0)
		answer(ctx, msg->sender, rc);
	else
		self->askers[self->vacant[--self->vacant_count]] = msg->sender;
}

static void operator_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct operator_state *self = state;
	brant_push_event event;

	if (msg->type == BRANT_JSON) {
		take_order(ctx, self, msg);
	} else if (brant_push_event_of(msg, &event) && event.kind == BRANT_PUSH_OUTCOME &&
		   event.tag - 1 < ASKERS_MAX && self->vacant_count < ASKERS_MAX) {
		answer(ctx, self->askers[event.tag - 1], event.error);
		self->vacant[self->vacant_count++] = event.tag - 1;
	} else {
		brant_unhandled(ctx);
	}
}

static int operator_pre_start(brant_ctx *ctx, void *state)
{
	struct operator_state *self = state;

	self->askers = brant_alloc(ctx, ASKERS_MAX * sizeof(*self->askers));
	self->vacant = brant_alloc(ctx, ASKERS_MAX * sizeof(*self->vacant));
	if (!self->askers || !self->vacant)
		return -ENOBUFS;
	for (unsigned i = 0; i < ASKERS_MAX; i++) {
		self->askers[i] = BRANT_NOBODY;
		self->vacant[self->vacant_count++] = i;
	}
	return 0;
}

int operator_start(brant_ctx *ctx)
{
	static const brant_actor_type type = { .name = "push-operator",
					       .state_size = sizeof(struct operator_state),
					       .receive = operator_receive,
					       .pre_start = operator_pre_start };

	return brant_spawn(ctx, &type, &(brant_spawn_options){ .name = "push-operator" }, NULL);
}
