/*
 * HTTP to entities, and a WebSocket:
 *
 *     brantd --module ./guestbook.so --set guestbook.listen=127.0.0.1:8080 &
 *     brantctl ready
 *     curl -d Ada http://127.0.0.1:8080/books/lobby
 */
#include <stdio.h>

#include <brant/http.h>
#include <brant/sharding.h>

struct book {
	unsigned entries;
	char last[64];
};

static void book_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct book *book = state;
	char text[128];

	if (msg->type != BRANT_ID(brant_http_request)) {
		brant_unhandled(ctx);
		return;
	}
	if (strcmp(brant_http_method(msg), "POST") == 0) {
		snprintf(book->last, sizeof(book->last), "%s",
			 (const char *)brant_http_body(msg).data);
		book->entries++;
	}
	snprintf(text, sizeof(text), "%u signed, last %s\n", book->entries, book->last);
	brant_http_respond(ctx, msg->sender, .text = text);
}

static const brant_actor_type book = { .name = "book",
				       .state_size = sizeof(struct book),
				       .receive = book_receive };
static const brant_entity_type books = { .actor = &book, .is_flat = true };

/* One actor serves every socket, and each message's sender is its socket. */
static void parrot_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const struct brant_ws_message *heard = BRANT_AS(msg, brant_ws_message);

	(void)state;
	if (msg->type == BRANT_ID(brant_http_request))
		BRANT_REPLY(ctx, brant_ws_accept, .handler = brant_self(ctx));
	else if (heard)
		brant_ws_send(ctx, msg->sender, heard->kind, heard->data,
			      BRANT_TAIL_COUNT(msg, brant_ws_message));
}

static const brant_actor_type parrot = { .name = "parrot", .receive = parrot_receive };

static const brant_http_route routes[] = {
	{ "GET,POST", "/books/:id", .entity = "book", .body_max_bytes = 63 },
	{ "GET", "/parrot", .path = "/user/parrot" },
	{ 0 },
};

static int guestbook_start(brant_ctx *ctx)
{
	brant_http_options *options = brant_module_state(ctx, "guestbook");

	options->routes = routes;
	return brant_shard(ctx, &books)
		       ?: brant_spawn(ctx, &parrot, &(brant_spawn_options){ .name = "parrot" }, NULL)
		       ?: brant_http_serve(ctx, options, NULL, NULL);
}

static const brant_setting settings[] = { BRANT_HTTP_SETTINGS, { 0 } };

BRANT_MODULE(guestbook, guestbook_start, .state_size = sizeof(brant_http_options),
	     .settings = settings);
