/* The gateway's actor: its messages, its one timer, its start and its stop. */
#include <sys/param.h>

#include <brant/io.h>

#include "gateway.h"

#define TIMER_TAG 1
#define GRAIN_MAX_NS BRANT_MS(100)
#define OWN_ROUTES 2
#define MORE_ROUTES_MAX 8

void gateway_await(struct gateway *gateway, enum deadline deadline, struct wait *wait,
		   uint64_t due_ns)
{
	wait_begin(&gateway->deadlines[deadline], wait, due_ns);
	gateway->next_due_ns = MIN(gateway->next_due_ns, due_ns);
}

static void expire(struct gateway *gateway, enum deadline deadline, struct wait *wait)
{
	struct client *late = NULL;

	wait_end(wait);
	if (deadline == DEADLINE_PING)
		client_ping(gateway, OWNER_OF(wait, struct client, heartbeat));
	else if (deadline == DEADLINE_PONG)
		client_miss_pong(gateway, OWNER_OF(wait, struct client, heartbeat));
	else if (deadline == DEADLINE_GREETING)
		late = OWNER_OF(wait, struct client, greeting);
	else if (deadline == DEADLINE_CONNECT)
		late = OWNER_OF(wait, struct device, connecting)->client;
	else
		link_bind(gateway, OWNER_OF(wait, struct device, binding));
	if (late)
		client_end(gateway, late, "forced server close", 1008,
			   "no namespace was connected in time");
}

static void keep_time(struct gateway *gateway)
{
	uint64_t now_ns = brant_now(gateway->ctx);
	struct wait *wait;

	if (now_ns < gateway->next_due_ns)
		return;
	gateway->next_due_ns = UINT64_MAX;
	for (enum deadline deadline = 0; deadline < DEADLINES; deadline++) {
		while ((wait = TAILQ_FIRST(&gateway->deadlines[deadline])) &&
		       wait->due_ns <= now_ns)
			expire(gateway, deadline, wait);
		if (wait)
			gateway->next_due_ns = MIN(gateway->next_due_ns, wait->due_ns);
	}
}

/* A little late, so that one wake serves many clients. */
static void set_timer(struct gateway *gateway)
{
	const struct gateway_settings *settings = &gateway->settings;
	uint64_t shortest_ns = MIN(settings->ping_timeout_ns, settings->connect_timeout_ns);
	uint64_t now_ns = brant_now(gateway->ctx), due_ns = MAX(gateway->next_due_ns, now_ns);
	uint64_t delay_ns = due_ns - now_ns + MIN(shortest_ns / 64, GRAIN_MAX_NS);

	/* It repeats, since a spent budget could refuse the next. */
	if (brant_schedule(gateway->ctx,
			   &(brant_letter){ BRANT_BODY(push_gateway_tick, 0), .tag = TIMER_TAG,
					    .delay_ns = delay_ns, .period_ns = GRAIN_MAX_NS }) == 0)
		gateway->timer_ns = gateway->next_due_ns;
}

static void tick(struct gateway *gateway)
{
	keep_time(gateway);
	gateway->timer_ns = UINT64_MAX;
	if (gateway->next_due_ns == UINT64_MAX)
		brant_cancel(gateway->ctx, TIMER_TAG);
}

/* The stock client takes a closed transport as a reason to reconnect, and a DISCONNECT as none. */
static void leave(struct gateway *gateway)
{
	gateway->is_leaving = true;
	for (uint32_t i = 0; i < gateway->clients.capacity; i++) {
		struct client *client = slots_at(&gateway->clients, i);

		if (client)
			client_end(gateway, client, "server shutting down", 1001,
				   "the server is stopping");
	}
	brant_leave_done(gateway->ctx, BRANT_LEAVE_STOP_ACCEPTING);
}

static void note_end(struct gateway *gateway, brant_ref actor)
{
	struct watch *reader = watch_find(&gateway->readers, actor);
	struct polling *polling = reader ? OWNER_OF(reader, struct polling, reader) : NULL;

	if (!polling) {
		link_note_end(gateway, actor);
		return;
	}
	polling->get = BRANT_NOBODY;
	watch_end(gateway->ctx, &gateway->readers, reader);
	client_end(gateway, polling->client, "transport close", 1001, "the poll was cut off");
}

static void take_other(struct gateway *gateway, const brant_msg *msg)
{
	const struct brant_terminated *ended = BRANT_AS(msg, brant_terminated);
	const struct brant_ws_opened *opened = BRANT_AS(msg, brant_ws_opened);

	if (BRANT_AS(msg, brant_http_request)) {
		/* A session that has run out is unknown at once, however late the timer is. */
		keep_time(gateway);
		request_take(gateway, msg);
	} else if (BRANT_AS(msg, brant_http_begun)) {
		request_note_begun(gateway, msg);
	} else if (opened) {
		websocket_open(gateway, msg->sender, opened->tag);
	} else if (ended) {
		note_end(gateway, ended->actor);
	} else if (msg->type == BRANT_ID(push_gateway_tick)) {
		tick(gateway);
	} else if (msg->type == BRANT_ID(brant_leave)) {
		leave(gateway);
	} else {
		brant_unhandled(gateway->ctx);
	}
}

static void gateway_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct gateway *gateway = state;
	struct wait *chore;

	gateway->ctx = ctx;
	if (msg->type == BRANT_ID(brant_ws_message) || msg->type == BRANT_ID(brant_ws_closed))
		websocket_receive(gateway, msg);
	else if (!link_receive(gateway, msg))
		take_other(gateway, msg);
	while ((chore = TAILQ_FIRST(&gateway->chores))) {
		wait_end(chore);
		client_attend(gateway, OWNER_OF(chore, struct client, chore));
	}
	if (gateway->next_due_ns < gateway->timer_ns)
		set_timer(gateway);
}

static int gateway_begin(brant_ctx *ctx, void *state)
{
	struct gateway *gateway = state;

	gateway->settings = *(const struct gateway_settings *)brant_arguments(ctx, NULL);
	gateway->next_due_ns = gateway->timer_ns = UINT64_MAX;
	for (enum deadline deadline = 0; deadline < DEADLINES; deadline++)
		TAILQ_INIT(&gateway->deadlines[deadline]);
	TAILQ_INIT(&gateway->held);
	TAILQ_INIT(&gateway->chores);
	return brant_on_leave(ctx, BRANT_LEAVE_STOP_ACCEPTING);
}

static const brant_actor_type gateway_type = { .name = "push-gateway",
					       .state_size = sizeof(struct gateway),
					       .receive = gateway_receive,
					       .pre_start = gateway_begin };

static int serve(brant_ctx *ctx, const struct gateway_settings *settings, brant_ref gateway,
		 const brant_http_route *more)
{
	/* Busy WebSockets keep the gateway congested, and a 503 would end a client that polls. */
	const brant_http_route own = { NULL, "/socket.io/", gateway, .announces_body = true,
				       .ignores_congestion = true };
	brant_http_route routes[OWN_ROUTES + MORE_ROUTES_MAX + 1] = { own, own };
	brant_http_options options = settings->http;

	routes[1].pattern = "/socket.io";
	for (size_t i = 0; more && i < MORE_ROUTES_MAX && more[i].pattern; i++)
		routes[OWN_ROUTES + i] = more[i];
	options.routes = routes;
	options.name = "push-server";
	options.body_max_bytes = options.message_max_bytes = settings->payload_max_bytes;
	/* A ping answers a poll long before. A POST may wait this long for a congested handler. */
	options.timeout_ns =
		settings->ping_interval_ns + settings->ping_timeout_ns + BRANT_SECONDS(30);
	return brant_http_serve(ctx, &options, NULL, NULL);
}

int gateway_start(brant_ctx *ctx, const struct gateway_settings *settings,
		  const brant_http_route *more)
{
	brant_ref gateway;
	int rc = brant_spawn(ctx, &gateway_type,
			     &(brant_spawn_options){ .name = "push-gateway",
						     .arguments = settings,
						     .arguments_size = sizeof(*settings),
						     .dispatcher = BRANT_IO,
						     .placement = BRANT_PLACE_WORKER },
			     &gateway);

	return rc ?: serve(ctx, settings, gateway, more);
}
