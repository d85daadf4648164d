#include "tests/remoting/push/stand_in.h"
#include "actors/types/registry.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>

#define REBIND_NS BRANT_SECONDS(1)

struct town town;

struct whim {
	void (*deed)(brant_ctx *ctx);
};
BRANT_MESSAGE(whim, 0x7700);

struct dial {
	struct phone *phone;
};
BRANT_MESSAGE(dial, 0x7701);

BRANT_EMPTY_MESSAGE(round, 0x7702);

__attribute__((format(printf, 2, 3))) static void note(char *text, const char *format, ...)
{
	size_t size = strlen(text);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text + size, TEXT_BYTES - size, format, arguments);
	va_end(arguments);
}

static void note_attachments(char *text, const brant_bytes *attachments, size_t count)
{
	for (size_t i = 0; i < count; i++)
		note(text, "+%.*s", (int)attachments[i].size, (const char *)attachments[i].data);
}

static void handler_receive(brant_ctx *ctx, __attribute__((unused)) void *state,
			    const brant_msg *msg)
{
	brant_push_event event;

	if (BRANT_AS(msg, whim)) {
		BRANT_AS(msg, whim)->deed(ctx);
	} else if (!brant_push_event_of(msg, &event)) {
		fleet_condemn("a handler has got the type %#x", msg->type);
	} else if (event.kind == BRANT_PUSH_KNOCK) {
		if (brant_json_get(event.auth, "banned").size)
			brant_push_refuse(ctx, &event, "not \"you\"");
		else
			brant_push_accept(ctx, &event);
	} else if (event.kind == BRANT_PUSH_OUTCOME && event.tag == TAG_COUNTED) {
		town.confirmed += !event.error;
	} else if (event.kind == BRANT_PUSH_OUTCOME) {
		note(town.told, "(%u %s %.*s)", (unsigned)event.tag,
		     event.error ? strerrorname_np(-event.error) : "ok", (int)event.arguments.size,
		     event.arguments.text);
	} else if (event.kind == BRANT_PUSH_EXPIRE) {
		note(town.told, "(%c: %s)", event.device[0], event.name);
	} else if (event.wants_ack) {
		brant_push_ack(ctx, &event, BRANT_PUSH_ARGUMENTS_OF(&event));
	} else if (event.kind == BRANT_PUSH_EVENT) {
		brant_push_reply(ctx, &event, .name = event.name, BRANT_PUSH_ARGUMENTS_OF(&event));
	}
}

static int handler_start(brant_ctx *ctx, __attribute__((unused)) void *state)
{
	return brant_push_handle(ctx, "/");
}

static const char *path_of(const struct phone *phone)
{
	static char path[64];

	sprintf(path, PUSH_DEVICES "%s", phone->sid);
	return path;
}

static void send_bind(brant_ctx *ctx, struct phone *phone)
{
	phone->binding = phone->binding ?: PUSH_BIND_AGAIN;
	phone->bind_at_ns = brant_now(ctx);
	brant_send(ctx, &(brant_letter){ .path = path_of(phone),
					 BRANT_BODY(push_bind, brant_self(ctx), phone->link,
						    phone->last, .binding = phone->binding),
					 .tail = "/",
					 .tail_size = 1 });
}

static void count(struct phone *phone, unsigned *counter, brant_json json)
{
	uint64_t number = 0;

	brant_json_uint64(brant_json_at(json, 1), &number);
	if (phone->is_late && !*counter)
		*counter = number - 1;
	if (number != ++*counter)
		fleet_condemn("%s expects %u, and gets %.*s", phone->sid, *counter, (int)json.size,
			      json.text);
}

static void deliver(struct phone *phone, const struct push_packet *packet, size_t size)
{
	brant_json json = brant_json_parse(packet->data, packet->body.json_size);
	brant_bytes attachments[BRANT_PUSH_ATTACHMENTS_MAX];

	if (phone->is_deaf || packet->kind == PUSH_BLANK)
		return;
	if (!json.size || !push_body_read(packet->body, packet->data, size, attachments)) {
		fleet_condemn("%s gets a malformed packet", phone->sid);
		return;
	}
	if (packet->kind == PUSH_EVENT)
		phone->offset = packet->number;
	if (brant_json_equals(brant_json_at(json, 0), "own")) {
		count(phone, &phone->own, json);
	} else if (brant_json_equals(brant_json_at(json, 0), "all")) {
		count(phone, &phone->all, json);
	} else {
		if (packet->kind == PUSH_QUESTION || packet->kind == PUSH_ACK)
			note(phone->heard, "%u", (unsigned)packet->number);
		note(phone->heard, "%.*s", (int)json.size, json.text);
		note_attachments(phone->heard, attachments, packet->body.attachment_count);
	}
}

static void take_packet(brant_ctx *ctx, struct phone *phone, const brant_msg *msg)
{
	const struct push_packet *packet = BRANT_AS(msg, push_packet);

	if (packet->kind != PUSH_ACK && packet->kind != PUSH_REPLY) {
		if (phone->binding || packet->number <= phone->last)
			return;
		if (packet->kind == PUSH_MARK || packet->number != phone->last + 1) {
			send_bind(ctx, phone);
			return;
		}
		phone->last++;
	}
	deliver(phone, packet, BRANT_TAIL_COUNT(msg, push_packet));
}

static void take_bound(brant_ctx *ctx, struct phone *phone, const brant_msg *msg)
{
	const struct push_bound *bound = BRANT_AS(msg, push_bound);

	if (!phone->binding)
		return;
	phone->binding = 0;
	phone->error = bound->error;
	if (bound->error) {
		phone->link = 0;
		return;
	}
	phone->is_recoverable = bound->is_recoverable;
	phone->last = MAX(phone->last, bound->last);
	phone->entity = msg->sender;
	brant_watch(ctx, msg->sender);
}

/* Each of these messages begins with its link. */
static void take_linked(brant_ctx *ctx, struct phone *phone, const brant_msg *msg)
{
	const struct push_verdict *verdict = BRANT_AS(msg, push_verdict);

	if (BRANT_AS(msg, push_packet)) {
		take_packet(ctx, phone, msg);
	} else if (BRANT_AS(msg, push_bound)) {
		take_bound(ctx, phone, msg);
	} else if (BRANT_AS(msg, push_rebind)) {
		send_bind(ctx, phone);
	} else if (BRANT_AS(msg, push_close)) {
		phone->cause = BRANT_AS(msg, push_close)->cause;
		phone->link = 0;
	} else if (verdict) {
		phone->handler = msg->sender;
		note(phone->heard, "%s%.*s", verdict->is_accepted ? "accepted" : "",
		     (int)BRANT_TAIL_COUNT(msg, push_verdict), verdict->reason);
	}
}

static bool concerns(brant_ctx *ctx, const struct phone *phone, const brant_msg *msg)
{
	if (BRANT_AS(msg, brant_terminated))
		return brant_ref_equal(phone->entity, BRANT_AS(msg, brant_terminated)->actor);
	return BRANT_AS(msg, round) && phone->binding &&
	       phone->bind_at_ns + REBIND_NS <= brant_now(ctx);
}

static void gateway_receive(brant_ctx *ctx, __attribute__((unused)) void *state,
			    const brant_msg *msg)
{
	bool is_linked = type_id_is_service(msg->type) && msg->size >= sizeof(uint64_t);

	if (BRANT_AS(msg, whim))
		BRANT_AS(msg, whim)->deed(ctx);
	if (BRANT_AS(msg, dial))
		send_bind(ctx, BRANT_AS(msg, dial)->phone);
	for (struct phone *phone = town.phones; phone < town.phones + PHONES; phone++) {
		if (!phone->link || !brant_ref_equal(town.gateways[phone->node], brant_self(ctx)))
			continue;
		if (is_linked && *(const uint64_t *)brant_msg_data(msg) == phone->link)
			take_linked(ctx, phone, msg);
		else if (concerns(ctx, phone, msg))
			send_bind(ctx, phone);
	}
}

static int gateway_start(brant_ctx *ctx, __attribute__((unused)) void *state)
{
	return brant_schedule(ctx, &(brant_letter){ BRANT_BODY(round, 0), .delay_ns = REBIND_NS,
						    .period_ns = REBIND_NS });
}

struct push {
	struct push_sessions sessions;
	uint64_t gateway; /* Its node's number, from 1. */
};

static int push_start(brant_ctx *ctx)
{
	static const brant_actor_type gateway = { .receive = gateway_receive,
						  .pre_start = gateway_start };
	static const brant_actor_type handler = { .receive = handler_receive,
						  .pre_start = handler_start };
	const struct push *push = brant_module_state(ctx, PUSH_MODULE);
	int rc = push_sessions_start(ctx, !push->gateway);

	if (rc < 0 || !push->gateway)
		return rc;
	return brant_spawn(ctx, &gateway, NULL, &town.gateways[push->gateway - 1])
		       ?: brant_spawn(ctx, &handler, NULL, &town.handlers[push->gateway - 1]);
}

static const brant_setting push_settings[] = {
	BRANT_SETTING(struct push, gateway, COUNT, "gateway"),
	PUSH_SESSION_SETTINGS,
	{ 0 },
};

BRANT_MODULE(push, push_start, .state_size = sizeof(struct push), .settings = push_settings);

void town_begin(uint64_t seed, unsigned hosts, const char *settings)
{
	char own[32];

	memset(&town, 0, sizeof(town));
	for (unsigned i = 0; i < PHONES; i++)
		memset(town.phones[i].sid, 'a' + (int)i, BRANT_PUSH_ID_SIZE);
	fleet_begin(seed, GATEWAYS, settings);
	sprintf(strchr(fleet.settings, '\0'), " journal=postgresql://db/brant");
	fleet.module = &push_module;
	for (unsigned node = 0; node < GATEWAYS + hosts; node++) {
		sprintf(own, "push.gateway=%u", node < GATEWAYS ? node + 1 : 0);
		fleet_start(node, own);
	}
	REQUIRE(fleet_converge(BRANT_SECONDS(30)) != TIME_NEVER);
	fleet_run(BRANT_SECONDS(1));
}

static brant_ctx *ctx_of(unsigned node)
{
	return brant_sim_ctx(fleet.nodes[node].machine);
}

void handler_begin(unsigned node, void (*deed)(brant_ctx *ctx))
{
	REQUIRE(BRANT_TELL(ctx_of(node), town.handlers[node], whim, deed) == 0);
}

void as_handler(unsigned node, void (*deed)(brant_ctx *ctx))
{
	handler_begin(node, deed);
	fleet_run(BRANT_MS(50));
}

void as_gateway(unsigned node, void (*deed)(brant_ctx *ctx))
{
	REQUIRE(BRANT_TELL(ctx_of(node), town.gateways[node], whim, deed) == 0);
	fleet_run(BRANT_MS(50));
}

void phone_begin_dialling(struct phone *phone, unsigned node, enum push_binding binding)
{
	phone->node = node;
	phone->link = ++town.links;
	phone->last = phone->offset = binding == PUSH_BIND_NEW ? 0 : phone->offset;
	phone->binding = binding;
	phone->is_deaf = false;
	REQUIRE(BRANT_TELL(ctx_of(node), town.gateways[node], dial, phone) == 0);
}

void phone_dial(struct phone *phone, unsigned node, enum push_binding binding)
{
	phone_begin_dialling(phone, node, binding);
	fleet_run(BRANT_MS(20));
}

void phone_hang_up(struct phone *phone, bool is_final)
{
	REQUIRE(brant_send(ctx_of(phone->node),
			   &(brant_letter){ .path = path_of(phone),
					    BRANT_BODY(push_unbind, town.gateways[phone->node],
						       phone->link, .is_final = is_final) }) == 0);
	phone->link = 0;
	fleet_run(BRANT_MS(20));
}

void phone_answer(struct phone *phone, uint64_t number, const char *json)
{
	REQUIRE(brant_send(ctx_of(phone->node),
			   &(brant_letter){ .path = path_of(phone),
					    BRANT_BODY(push_answer, number, { strlen(json), 0 }),
					    .tail = json,
					    .tail_size = strlen(json) }) == 0);
	fleet_run(BRANT_MS(20));
}
