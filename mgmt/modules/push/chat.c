/* Whoever emits say(name, text) is heard by all as said(name, text). The actor keeps no state. */
#include "chat.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include <brant/push.h>

#include "chat_files.h"

#define ROOM "lobby"
#define CHAT_PATH "/user/push-chat"
#define NAME_MAX_BYTES 128
#define TEXT_MAX_BYTES 2000
#define CLIENT_MAX_BYTES (1 << 20)

enum page {
	PAGE_HTML,
	PAGE_SCRIPT,
	PAGE_CLIENT,
};

const brant_http_route chat_routes[] = {
	{ "GET", "/", .path = CHAT_PATH, .tag = PAGE_HTML },
	{ "GET", "/chat.js", .path = CHAT_PATH, .tag = PAGE_SCRIPT },
	{ "GET", "/client.js", .path = CHAT_PATH, .tag = PAGE_CLIENT },
	{ 0 },
};

static void serve(brant_ctx *ctx, brant_ref asker, enum page page)
{
	static const char script[] = "text/javascript; charset=utf-8";
	size_t size;
	const void *client = brant_arguments(ctx, &size);

	if (page == PAGE_HTML)
		brant_http_respond(ctx, asker, .type = "text/html; charset=utf-8",
				   .text = CHAT_HTML,
				   .headers = BRANT_HTTP_HEADERS(
					   { "Content-Security-Policy", "script-src 'self'" }));
	else if (page == PAGE_SCRIPT)
		brant_http_respond(ctx, asker, .type = script, .text = CHAT_JS);
	else
		brant_http_respond(ctx, asker, .type = script, .body = client, .body_size = size);
}

static bool is_line(brant_json arguments)
{
	char text[TEXT_MAX_BYTES + 1];

	return brant_json_string(brant_json_at(arguments, 0), text, NAME_MAX_BYTES + 1) > 0 &&
	       brant_json_string(brant_json_at(arguments, 1), text, sizeof(text)) > 0 &&
	       !brant_json_at(arguments, 2).text;
}

/* The acknowledgement holds what went wrong, if anything did. */
static void say(brant_ctx *ctx, const brant_push_event *event)
{
	const char *problem = NULL;

	if (!is_line(event->arguments))
		problem = "Give a name of 1 to 128 bytes, and a text of 1 to 2,000.";
	else if (brant_push_emit(ctx, .room = ROOM, .name = "said", .arguments = event->arguments))
		problem = "The room is too busy. Try again.";
	if (event->wants_ack)
		brant_push_ack(ctx, event, .text = problem);
}

static void chat_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_http_request *request = BRANT_AS(msg, brant_http_request);
	brant_push_event event;

	(void)state;
	if (request)
		serve(ctx, msg->sender, request->tag);
	else if (!brant_push_event_of(msg, &event))
		brant_unhandled(ctx);
	else if (event.kind == BRANT_PUSH_KNOCK)
		brant_push_accept(ctx, &event);
	else if (event.kind == BRANT_PUSH_CONNECT)
		brant_push_join(ctx, event.device, ROOM, 0);
	else if (brant_push_is(&event, "say"))
		say(ctx, &event);
}

static int chat_pre_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_push_handle(ctx, "/");
}

/* @return Its size, or a negative errno. */
static ptrdiff_t read_client(const char *path, char *text)
{
	FILE *file = fopen(path, "re");
	ptrdiff_t size;

	if (!file)
		return -errno;
	size = (ptrdiff_t)fread(text, 1, CLIENT_MAX_BYTES + 1, file);
	size = ferror(file) ? -errno : size > CLIENT_MAX_BYTES ? -EFBIG : size ?: -ENODATA;
	fclose(file);
	return size;
}

int chat_start(brant_ctx *ctx, const char *client_file)
{
	static const brant_actor_type type = { .name = "push-chat",
					       .receive = chat_receive,
					       .pre_start = chat_pre_start };
	brant_spawn_options options = { .name = "push-chat" };
	char *client;
	ptrdiff_t rc;

	if (!client_file) {
		brant_log(
			ctx, BRANT_ERROR,
			"the chat page needs push.client_file: the path of dist/socket.io.min.js, "
			"from npm's socket.io-client");
		return -EINVAL;
	}
	client = malloc(CLIENT_MAX_BYTES + 1);
	rc = client ? read_client(client_file, client) : -ENOMEM;
	if (rc < 0) {
		brant_log(ctx, BRANT_ERROR, "push.client_file: cannot read %s: %s", client_file,
			  strerror((int)-rc));
	} else {
		options.arguments = client;
		options.arguments_size = rc;
		rc = brant_spawn(ctx, &type, &options, NULL);
	}
	free(client);
	return (int)rc;
}
