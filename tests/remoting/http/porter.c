/* A module with a route for each thing that a handler can do. `porter.far` names another node. */
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <brant/http.h>
#include <brant/io.h>
#include <brant/stream.h>
#include <brant/system.h>

#define BURST 8
#define BLOCK_BYTES 16384

struct settings {
	brant_http_options options;
	const char *far;
};

enum job {
	SHOW,
	HOLD,
	RELEASE,
	COUNTS,
	HEADER,
	WRONG,
	DECLINE,
	REFUSE,
	MIRROR,
	BROKEN,
	SOCKET,
	PIPE,
};

struct porter {
	brant_ref held;
	brant_ref flooded;
	unsigned holds, gone, opened, closed, code, flood_left;
};

static void show(brant_ctx *ctx, const brant_msg *msg)
{
	brant_bytes body = brant_http_body(msg);
	char *text = NULL;
	size_t size;
	FILE *out = open_memstream(&text, &size);

	fprintf(out, "node %s\n", brant_system_name(brant_system_of(ctx)));
	for (brant_http_part part = BRANT_HTTP_LINE; part <= BRANT_HTTP_HEADER; part++)
		for (brant_http_field field = { 0 }; brant_http_next(msg, part, &field);)
			fprintf(out, "%c %s=%s\n", " LPQH"[part], field.name, field.value);
	fprintf(out, "found %s\n", brant_http_header(msg, "x-NAME") ?: "nothing");
	fwrite(body.data, 1, body.size, out);
	fclose(out);
	brant_http_respond(ctx, msg->sender, .body = text, .body_size = size);
	free(text);
}

static void break_step(brant_stage *stage, void *state)
{
	(void)state;
	if (brant_stage_demand(stage, 0)) {
		brant_stage_emit(stage, 0, &(brant_item){ "half", .size = 4 }, 1);
		brant_stage_fail(stage, -EIO, "it broke");
	}
}

static void stream(brant_ctx *ctx, const brant_msg *msg, const struct brant_http_request *request)
{
	static const brant_stage_type breaking = { .name = "breaking", .step = break_step };
	brant_graph *graph = brant_graph_create(ctx);
	brant_ref in = BRANT_NOBODY, out;
	brant_flow flow;

	if (request->tag == BROKEN && request->wants_websocket)
		brant_sink_ignore(brant_source_offer(graph, &in, BRANT_ITEMS, NULL));
	if (request->tag == PIPE)
		flow = brant_source_offer(graph, &in, BRANT_ITEMS, NULL);
	else if (request->tag == MIRROR)
		flow = brant_source_ref(graph, request->stream, BRANT_ITEMS, NULL);
	else
		flow = brant_graph_add(graph, &breaking,
				       &(brant_stage_options){ .size = BRANT_ITEMS });
	brant_sink_offer(flow, &out, NULL);
	brant_graph_run(graph, &(brant_run_options){ .notify = brant_self(ctx) }, NULL);
	if (!brant_is_nobody(in))
		BRANT_REPLY(ctx, brant_ws_accept, .incoming = in, .outgoing = out);
	else
		brant_http_respond(
			ctx, msg->sender, .stream = out,
			.stream_bytes = strtoul(brant_http_query(msg, "length") ?: "0", NULL, 10));
}

static void accept_socket(brant_ctx *ctx, const brant_msg *msg)
{
	struct brant_ws_accept accept = { .handler = brant_self(ctx), .tag = 7 };

	snprintf(accept.protocol, sizeof(accept.protocol), "%s",
		 brant_http_query(msg, "protocol") ?: "");
	brant_reply(ctx, BRANT_ID(brant_ws_accept), &accept, sizeof(accept));
	if (brant_http_query(msg, "greet"))
		brant_ws_send(ctx, BRANT_AS(msg, brant_http_request)->connection, BRANT_WS_TEXT,
			      "hi", 2);
}

static void serve(brant_ctx *ctx, struct porter *self, const brant_msg *msg)
{
	const struct brant_http_request *request = BRANT_AS(msg, brant_http_request);
	char text[200];

	switch (request->tag) {
	case SHOW:
		show(ctx, msg);
		break;
	case HOLD:
		self->held = msg->sender;
		self->holds++;
		brant_watch(ctx, request->connection);
		break;
	case RELEASE:
		brant_http_respond(ctx, self->held, .text = "released");
		brant_http_respond(ctx, msg->sender, .status = 204);
		break;
	case COUNTS:
		snprintf(text, sizeof(text),
			 "{\"holds\":%u,\"gone\":%u,\"opened\":%u,\"closed\":%u,\"code\":%u,"
			 "\"flood_left\":%u}",
			 self->holds, self->gone, self->opened, self->closed, self->code,
			 self->flood_left);
		brant_reply(ctx, BRANT_JSON, text, strlen(text));
		break;
	case HEADER:
		brant_http_respond(ctx, msg->sender,
				   .headers =
					   BRANT_HTTP_HEADERS({ brant_http_query(msg, "name"),
								brant_http_query(msg, "value") }));
		break;
	case WRONG:
		BRANT_REPLY(ctx, brant_ws_drain, 0);
		break;
	case REFUSE:
		brant_http_respond(ctx, msg->sender, .status = 403, .text = "no");
		break;
	case SOCKET:
		accept_socket(ctx, msg);
		break;
	case MIRROR:
	case BROKEN:
	case PIPE:
		stream(ctx, msg, request);
		break;
	default:
		brant_unhandled(ctx);
	}
}

static void flood(brant_ctx *ctx, struct porter *self, unsigned burst)
{
	static const char block[BLOCK_BYTES];

	for (; burst && self->flood_left; burst--, self->flood_left--)
		brant_ws_send(ctx, self->flooded, BRANT_WS_BINARY, block, sizeof(block));
	if (self->flood_left)
		BRANT_TELL(ctx, self->flooded, brant_ws_drain, 0);
}

static bool says(const brant_msg *msg, const char *word)
{
	return BRANT_TAIL_COUNT(msg, brant_ws_message) == strlen(word) &&
	       memcmp(BRANT_AS(msg, brant_ws_message)->data, word, strlen(word)) == 0;
}

static void hear(brant_ctx *ctx, struct porter *self, const brant_msg *msg)
{
	if (says(msg, "close")) {
		BRANT_REPLY(ctx, brant_ws_close, .code = 4000, .reason = "as asked");
	} else if (says(msg, "stop") || BRANT_AS(msg, brant_ws_message)->tag != 7) {
		brant_stop(ctx, brant_self(ctx));
	} else if (says(msg, "sleep")) {
		while (access("wake", F_OK) < 0)
			usleep(5000);
	} else if (says(msg, "pace") || says(msg, "flood")) {
		self->flooded = msg->sender;
		self->flood_left = 2048;
		flood(ctx, self, says(msg, "pace") ? BURST : self->flood_left);
	} else {
		brant_reply(ctx, msg->type, brant_msg_data(msg), msg->size);
	}
}

/* Spend the whole budget, with what is spare on this thread, until the file `wake` appears. */
static void hoard_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	if (msg->type == BRANT_ID(brant_http_request)) {
		brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_ws_drain, 0),
						     .delay_ns = BRANT_MS(10),
						     .period_ns = BRANT_MS(10) });
		return;
	}
	for (size_t size = 1 << 20; size; size = size * 7 / 8)
		while (brant_alloc(ctx, size))
			;
	fclose(fopen("spent", "w"));
	if (access("wake", F_OK) == 0)
		brant_stop(ctx, brant_self(ctx));
}

static const brant_actor_type hoard_type = { .name = "hoard", .receive = hoard_receive };

static void porter_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct porter *self = state;

	if (msg->type == BRANT_ID(brant_http_request))
		serve(ctx, self, msg);
	else if (msg->type == BRANT_ID(brant_ws_message))
		hear(ctx, self, msg);
	else if (msg->type == BRANT_ID(brant_ws_drained))
		flood(ctx, self, BURST);
	else if (msg->type == BRANT_ID(brant_ws_closed))
		self->code = BRANT_AS(msg, brant_ws_closed)->code;
	self->gone += msg->type == BRANT_ID(brant_terminated);
	self->opened += msg->type == BRANT_ID(brant_ws_opened);
	self->closed += msg->type == BRANT_ID(brant_ws_closed);
}

static const brant_actor_type porter_type = { .name = "porter",
					      .state_size = sizeof(struct porter),
					      .receive = porter_receive };

static int porter_start(brant_ctx *ctx)
{
	const struct settings *settings = brant_module_state(ctx, "porter");
	brant_http_options options = settings->options;
	const char *path = settings->far ?: "/user/porter";
	const brant_http_route routes[] = {
		{ "GET,PUT", "/show/:first/and/:second", .path = path },
		{ "POST,GET", "/show/*rest", .path = path },
		{ "GET", "/hold", .path = path, .tag = HOLD },
		{ "GET", "/late", .path = path, .tag = HOLD, .timeout_ns = BRANT_MS(50) },
		{ "POST", "/late", .path = path, .tag = HOLD, .timeout_ns = BRANT_MS(50),
		  .streams_body = true },
		{ "GET", "/release", .path = path, .tag = RELEASE },
		{ "GET", "/counts", .path = path, .tag = COUNTS },
		{ "GET", "/header", .path = path, .tag = HEADER },
		{ "GET", "/wrong", .path = path, .tag = WRONG },
		{ "GET", "/decline", .path = path, .tag = DECLINE },
		{ NULL, "/refuse", .path = path, .tag = REFUSE, .streams_body = true },
		{ "POST", "/mirror", .path = path, .tag = MIRROR, .streams_body = true },
		{ "GET", "/broken", .path = path, .tag = BROKEN },
		{ "GET", "/socket", .path = path, .tag = SOCKET },
		{ "GET", "/pipe", .path = path, .tag = PIPE },
		{ "GET", "/beside", .path = "/user/beside", .tag = SOCKET },
		{ "GET", "/slow", .path = "/user/slow", .tag = SOCKET },
		{ "GET", "/hoard", .path = "/user/hoard" },
		{ "GET", "/missing", .path = "/user/missing" },
		{ 0 },
	};
	const brant_spawn_options spawns[] = { { .name = "porter" },
					       { .name = "beside", .dispatcher = BRANT_IO },
					       { .name = "slow", .dispatcher = BRANT_PINNED } };
	int rc = brant_spawn(ctx, &hoard_type,
			     &(brant_spawn_options){ .name = "hoard", .dispatcher = BRANT_IO },
			     NULL);

	for (size_t i = 0; i < 3 && rc == 0; i++)
		rc = brant_spawn(ctx, &porter_type, &spawns[i], NULL);
	options.routes = routes;
	options.name = "server";
	return rc < 0 || !options.listen ? rc : brant_http_serve(ctx, &options, NULL, NULL);
}

static const brant_setting settings[] = {
	BRANT_HTTP_SETTINGS,
	BRANT_SETTING(struct settings, far, TEXT, "far"),
	{ 0 },
};

BRANT_MODULE(porter, porter_start, .state_size = sizeof(struct settings), .settings = settings);
