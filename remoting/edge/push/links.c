/* A device's two ties: to its handler, and to its entity. tiers.h has the conversation. */
#include <errno.h>

#include "gateway.h"

#define BIND_TIMEOUT_NS BRANT_SECONDS(4)
#define BIND_PAUSE_NS BRANT_MS(200)
#define UNBIND_RETRIES 5
#define QUESTIONS_MAX 256 /* That a session may owe from an earlier connection. */

struct path {
	char text[sizeof(PUSH_DEVICES) + PUSH_SID_ROOM];
};

static struct path path_of(const char *sid)
{
	struct path path = { PUSH_DEVICES };

	memcpy(path.text + strlen(PUSH_DEVICES), sid, strnlen(sid, BRANT_PUSH_ID_SIZE));
	return path;
}

static void describe(const struct device *device, struct push_report *report)
{
	report->sid = device->sid;
	report->nsp = device->nsp;
	report->link = device->link;
	if (report->kind != BRANT_PUSH_DISCONNECT)
		report->is_recoverable = device->is_recoverable;
}

static brant_json auth_of(const struct device *device)
{
	return (brant_json){ device->auth.data, device->auth.size };
}

static bool has_room(struct gateway *gateway, struct handler *handler)
{
	if (!handler || brant_has_room(gateway->ctx, handler->watch.actor))
		return true;
	if (!handler->is_awaited)
		handler->is_awaited = brant_await_room(gateway->ctx, handler->watch.actor) == 0;
	return !handler->is_awaited;
}

void link_report(struct gateway *gateway, struct device *device, struct push_report *report)
{
	int rc;

	describe(device, report);
	rc = push_report(gateway->ctx, device->handler->watch.actor, report);
	if (rc == -EMSGSIZE)
		client_end(gateway, device->client, "forced server close", 1009,
			   "the packet is too large");
	else if (rc < 0)
		client_shed(gateway, device->client);
	else if (!has_room(gateway, device->handler))
		client_hold(gateway, device->client, true);
}

static void release_clients(struct gateway *gateway)
{
	for (struct wait *wait = TAILQ_FIRST(&gateway->held), *next; wait; wait = next) {
		struct client *client = OWNER_OF(wait, struct client, hold);
		struct device *device = client->devices;

		next = TAILQ_NEXT(wait, link);
		while (device && has_room(gateway, device->handler))
			device = device->next;
		if (!device)
			client_hold(gateway, client, false);
	}
}

static struct handler *find_handler(const struct gateway *gateway, brant_ref actor)
{
	struct watch *watch = watch_find(&gateway->handlers, actor);

	return watch ? OWNER_OF(watch, struct handler, watch) : NULL;
}

static bool take_handler(struct gateway *gateway, struct device *device, brant_ref actor)
{
	struct handler *handler = find_handler(gateway, actor);

	if (!handler) {
		handler = brant_alloc(gateway->ctx, sizeof(*handler));
		if (!handler)
			return false;
		*handler = (struct handler){ 0 };
		if (watch_begin(gateway->ctx, &gateway->handlers, &handler->watch, actor) < 0) {
			brant_free(gateway->ctx, handler);
			return false;
		}
	}
	handler->devices++;
	device->handler = handler;
	return true;
}

static void drop_handler(struct gateway *gateway, struct device *device)
{
	struct handler *handler = device->handler;

	device->handler = NULL;
	if (!handler || --handler->devices)
		return;
	watch_end(gateway->ctx, &gateway->handlers, &handler->watch);
	brant_free(gateway->ctx, handler);
}

static void forget(struct gateway *gateway, struct device *device)
{
	struct device **at = &device->client->devices;

	while (*at != device)
		at = &(*at)->next;
	*at = device->next;
	drop_handler(gateway, device);
	watch_end(gateway->ctx, &gateway->entities, &device->entity);
	wait_end(&device->connecting);
	wait_end(&device->binding);
	pile_free(gateway->ctx, &device->auth);
	pile_free(gateway->ctx, &device->early);
	slots_remove(&gateway->devices, device->link);
	brant_free(gateway->ctx, device);
}

static void refuse(struct gateway *gateway, struct device *device, brant_bytes reason)
{
	socket_refuse(gateway, device->client, (brant_bytes){ device->nsp, device->nsp_size },
		      reason);
	forget(gateway, device);
}

static void knock(struct gateway *gateway, struct device *device)
{
	struct push_report report = { .kind = BRANT_PUSH_KNOCK, .json = auth_of(device) };
	int rc;

	device->state = DEVICE_KNOCKING;
	describe(device, &report);
	rc = push_knock(gateway->ctx, &report);
	if (rc == -ENOENT || rc == -EINVAL || rc == -ENAMETOOLONG)
		refuse(gateway, device, LITERAL("\"Invalid namespace\""));
	else if (rc < 0)
		client_shed(gateway, device->client);
}

void link_open(struct gateway *gateway, struct client *client, const struct packet *connect,
	       uint8_t repeats)
{
	brant_ctx *ctx = gateway->ctx;
	struct device *device;
	uint64_t count = 0, link;

	for (device = client->devices; device; device = device->next)
		count++;
	if (count >= gateway->settings.namespaces_max) {
		socket_refuse(gateway, client, (brant_bytes){ connect->space, connect->space_size },
			      LITERAL("\"Too many namespaces\""));
		return;
	}
	device = brant_alloc(ctx, sizeof(*device) + connect->space_size + 1);
	link = device ? slots_add(ctx, &gateway->devices, device) : 0;
	if (!link) {
		brant_free(ctx, device);
		client_shed(gateway, client);
		return;
	}
	*device = (struct device){ link, client, client->devices, .nsp_size = connect->space_size,
				   .repeats = repeats };
	*(char *)mempcpy(device->nsp, connect->space, connect->space_size) = '\0';
	client->devices = device;
	gateway_await(gateway, DEADLINE_CONNECT, &device->connecting,
		      brant_now(ctx) + gateway->settings.connect_timeout_ns);
	if (identity_read(ctx, device, connect->data))
		knock(gateway, device);
	else
		client_shed(gateway, client);
}

static void unbind(struct gateway *gateway, const char *sid, uint64_t link, bool is_final)
{
	struct path path = path_of(sid);
	brant_letter letter = { .path = path.text,
				BRANT_BODY(push_unbind, brant_self(gateway->ctx), link,
					   .is_final = is_final),
				.retries = UNBIND_RETRIES };

	if (brant_send_with_receipt(gateway->ctx, &letter) < 0)
		brant_send(gateway->ctx, &letter);
}

static void report_end(struct gateway *gateway, struct device *device, const char *reason,
		       bool is_final)
{
	struct push_report report = { .kind = BRANT_PUSH_DISCONNECT,
				      .reason = reason,
				      .is_recoverable = device->is_recoverable && !is_final };

	describe(device, &report);
	if (device->state >= DEVICE_CONNECTED)
		push_report(gateway->ctx, device->handler->watch.actor, &report);
}

void link_close(struct gateway *gateway, struct device *device, const char *reason, bool is_final)
{
	bool is_unknown = device->state == DEVICE_BINDING && !device->is_resuming;

	if (device->state != DEVICE_KNOCKING)
		unbind(gateway, device->sid, device->link, is_final || is_unknown);
	report_end(gateway, device, reason, is_final);
	forget(gateway, device);
}

void link_bind(struct gateway *gateway, struct device *device)
{
	struct path path = path_of(device->sid);
	uint64_t now_ns = brant_now(gateway->ctx);
	struct push_bind bind = { brant_self(gateway->ctx), device->link, device->last,
				  .binding =
					  device->is_resuming ? PUSH_BIND_RESUME : PUSH_BIND_NEW };

	device->state = device->state >= DEVICE_CONNECTED ? DEVICE_REBINDING : DEVICE_BINDING;
	if (device->state == DEVICE_REBINDING)
		bind.binding = PUSH_BIND_AGAIN;
	watch_end(gateway->ctx, &gateway->entities, &device->entity);
	/* The answer is not the ask's reply, and may be lost on its own. */
	gateway_await(gateway, DEADLINE_BIND, &device->binding, now_ns + 2 * BIND_TIMEOUT_NS);
	if (brant_ask(gateway->ctx, &(brant_letter){ .path = path.text,
						     .type = BRANT_ID(push_bind),
						     .data = &bind,
						     .size = offsetof(struct push_bind, nsp),
						     .tail = device->nsp,
						     .tail_size = device->nsp_size,
						     .timeout_ns = BIND_TIMEOUT_NS,
						     .tag = device->link }) < 0)
		gateway_await(gateway, DEADLINE_BIND_AGAIN, &device->binding,
			      now_ns + BIND_PAUSE_NS);
}

static void take_verdict(struct gateway *gateway, const brant_msg *msg)
{
	const struct push_verdict *verdict = BRANT_AS(msg, push_verdict);
	struct device *device = slots_find(&gateway->devices, verdict->link);

	if (!device || device->state != DEVICE_KNOCKING)
		return;
	if (!verdict->is_accepted)
		refuse(gateway, device,
		       (brant_bytes){ verdict->reason, BRANT_TAIL_COUNT(msg, push_verdict) });
	else if (take_handler(gateway, device, msg->sender))
		link_bind(gateway, device);
	else
		client_shed(gateway, device->client);
}

static void break_off(struct gateway *gateway, struct device *device, const char *detail)
{
	client_end(gateway, device->client, "forced server close", 1012, detail);
}

static void admit(struct gateway *gateway, struct device *device, bool is_recoverable)
{
	device->is_recoverable = is_recoverable;
	device->questions = device->is_resuming ? QUESTIONS_MAX : 0;
	wait_end(&device->connecting);
	wait_end(&device->client->greeting);
	socket_greet(gateway, device);
	link_report(gateway, device,
		    &(struct push_report){ .kind = BRANT_PUSH_CONNECT,
					   .is_recovered = device->is_resuming,
					   .json = auth_of(device) });
	pile_free(gateway->ctx, &device->auth);
	socket_take_early(gateway, device);
}

static void take_refusal(struct gateway *gateway, struct device *device)
{
	if (device->state == DEVICE_REBINDING || !device->is_resuming) {
		device->is_recoverable = false;
		break_off(gateway, device, "the session is lost");
		return;
	}
	drop_handler(gateway, device);
	if (identity_renew(device))
		knock(gateway, device);
	else
		client_shed(gateway, device->client);
}

static void take_bound(struct gateway *gateway, const struct push_bound *bound, brant_ref entity)
{
	struct device *device = slots_find(&gateway->devices, bound->link);
	bool is_first;

	if (!device || strncmp(device->sid, bound->sid, sizeof(bound->sid)) != 0) {
		if (!bound->error)
			unbind(gateway, bound->sid, bound->link, false);
		return;
	}
	is_first = device->state == DEVICE_BINDING;
	if (!is_first && device->state != DEVICE_REBINDING) {
		/* A repeat may have reached the entity's successor. Then the watch tells. */
		return;
	}
	wait_end(&device->binding);
	if (bound->error) {
		take_refusal(gateway, device);
		return;
	}
	if (watch_begin(gateway->ctx, &gateway->entities, &device->entity, entity) < 0) {
		client_shed(gateway, device->client);
		return;
	}
	device->state = DEVICE_CONNECTED;
	/* The answer to an earlier bind must not lead to a packet's being written twice. */
	if (is_first || !device->is_recoverable || bound->last > device->last)
		device->last = bound->last;
	if (is_first)
		admit(gateway, device, bound->is_recoverable);
}

static void take_packet(struct gateway *gateway, const brant_msg *msg)
{
	const struct push_packet *packet = BRANT_AS(msg, push_packet);
	struct device *device = slots_find(&gateway->devices, packet->link);

	if (!device || device->state < DEVICE_CONNECTED)
		return;
	if (packet->kind == PUSH_ACK || packet->kind == PUSH_REPLY) {
		socket_deliver(gateway, device, msg);
	} else if (device->state == DEVICE_REBINDING || packet->number <= device->last) {
		return;
	} else if (packet->kind == PUSH_MARK || packet->number != device->last + 1) {
		link_bind(gateway, device);
	} else {
		device->last++;
		if (packet->kind != PUSH_BLANK)
			socket_deliver(gateway, device, msg);
	}
}

static void take_close(struct gateway *gateway, const struct push_close *order)
{
	struct device *device = slots_find(&gateway->devices, order->link);
	const char *reason = "server namespace disconnect";

	if (!device || device->state == DEVICE_KNOCKING)
		return;
	/* A late resume can displace the live link, whose client a DISCONNECT would stop for good.
	 */
	if (order->cause != PUSH_DISMISSED || device->state == DEVICE_BINDING) {
		reason = "forced server close";
		break_off(gateway, device, "the session is lost");
	} else {
		device->client->was_dismissed = true;
		socket_write(gateway, device, PACKET_DISCONNECT, LITERAL(""));
	}
	report_end(gateway, device, reason, order->cause != PUSH_DISPLACED);
	forget(gateway, device);
}

static void retry(struct gateway *gateway, uint64_t link)
{
	struct device *device = slots_find(&gateway->devices, link);

	if (device && device->binding.list)
		gateway_await(gateway, DEADLINE_BIND_AGAIN, &device->binding,
			      brant_now(gateway->ctx) + BIND_PAUSE_NS);
}

static void take_room(struct gateway *gateway, brant_ref target)
{
	struct handler *handler = find_handler(gateway, target);

	if (handler)
		handler->is_awaited = false;
	release_clients(gateway);
}

bool link_receive(struct gateway *gateway, const brant_msg *msg)
{
	const void *data = brant_msg_data(msg);

	if (BRANT_AS(msg, push_packet)) {
		take_packet(gateway, msg);
	} else if (BRANT_AS(msg, push_verdict)) {
		take_verdict(gateway, msg);
	} else if (BRANT_AS(msg, push_bound)) {
		take_bound(gateway, data, msg->sender);
	} else if (BRANT_AS(msg, push_close)) {
		take_close(gateway, data);
	} else if (BRANT_AS(msg, push_rebind)) {
		struct device *device =
			slots_find(&gateway->devices, ((const struct push_rebind *)data)->link);

		if (device && device->state != DEVICE_KNOCKING)
			link_bind(gateway, device);
	} else if (BRANT_AS(msg, brant_room)) {
		take_room(gateway, ((const struct brant_room *)data)->target);
	} else if (msg->type == BRANT_ID(brant_ask_failed)) {
		retry(gateway, brant_tag(gateway->ctx));
	} else {
		return msg->type == BRANT_ID(push_bind_taken) ||
		       msg->type == BRANT_ID(brant_receipt);
	}
	return true;
}

void link_note_end(struct gateway *gateway, brant_ref actor)
{
	struct handler *handler = find_handler(gateway, actor);
	struct watch *watch;

	while ((watch = watch_find(&gateway->entities, actor)))
		link_bind(gateway, OWNER_OF(watch, struct device, entity));
	for (uint32_t i = 0; handler && i < gateway->devices.capacity; i++) {
		struct device *device = slots_at(&gateway->devices, i);

		if (device && device->handler == handler)
			break_off(gateway, device, "the handler has stopped");
	}
}
