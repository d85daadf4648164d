/*
 * To resume one connection, a daemon of libmicrohttpd looks at all that are suspended, as long
 * polls and WebSockets with TLS are. So a server has many small daemons, all on its one thread.
 */
#include <stdlib.h>

#include "state.h"

#define ENGINE_CONNECTIONS_MAX 128
#define TLS_PRIORITIES "NORMAL:-VERS-ALL:+VERS-TLS1.3:+VERS-TLS1.2"

static size_t leave_escaped(void *unused, struct MHD_Connection *mhd, char *text)
{
	(void)unused;
	(void)mhd;
	return strlen(text);
}

static struct MHD_Daemon *start_daemon(struct server *server)
{
	const brant_http_options *options = &server->options;
	/* It times only a client that has stopped reading. The server's own ticks do the rest. */
	uint64_t patience_ns = MAX(options->idle_timeout_ns, options->header_timeout_ns);
	/* For both sides' headers and their index. Each request pays for clearing all of it. */
	size_t pool_bytes = options->header_max_bytes + MAX(options->header_max_bytes / 4, 4096) +
			    BRANT_HTTP_ANSWER_HEADERS_MAX;
	struct MHD_OptionItem items[] = {
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, pool_bytes, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, INT32_MAX, NULL },
		{ MHD_OPTION_CONNECTION_TIMEOUT, patience_ns / BRANT_SECONDS(1) + 2, NULL },
		{ MHD_OPTION_STRICT_FOR_CLIENT, 1, NULL },
		{ MHD_OPTION_NOTIFY_CONNECTION, (intptr_t)connection_notice, server },
		{ MHD_OPTION_URI_LOG_CALLBACK, (intptr_t)request_begin, server },
		{ MHD_OPTION_NOTIFY_COMPLETED, (intptr_t)request_end, server },
		{ MHD_OPTION_UNESCAPE_CALLBACK, (intptr_t)leave_escaped, NULL },
		{ server->key ? MHD_OPTION_HTTPS_MEM_KEY : MHD_OPTION_END, 0, server->key },
		{ MHD_OPTION_HTTPS_MEM_CERT, 0, server->certificate },
		{ MHD_OPTION_HTTPS_PRIORITIES, 0, TLS_PRIORITIES },
		{ MHD_OPTION_END, 0, NULL },
	};
	unsigned flags = MHD_USE_EPOLL | MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME |
			 MHD_ALLOW_UPGRADE | (server->key ? MHD_USE_TLS : 0);

	return MHD_start_daemon(flags, 0, NULL, NULL, request_step, server, MHD_OPTION_ARRAY, items,
				MHD_OPTION_END);
}

struct engine *engine_create(struct server *server)
{
	struct engine *engine = calloc(1, sizeof(*engine)), *first = LIST_FIRST(&server->engines);

	if (!engine || !(engine->daemon = start_daemon(server))) {
		free(engine);
		return NULL;
	}
	engine->descriptor =
		MHD_get_daemon_info(engine->daemon, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	if (first)
		LIST_INSERT_AFTER(first, engine, link);
	else
		LIST_INSERT_HEAD(&server->engines, engine, link);
	return engine;
}

static void engine_free(struct engine *engine)
{
	MHD_stop_daemon(engine->daemon);
	LIST_REMOVE(engine, link);
	free(engine);
}

void engines_free(struct server *server)
{
	for (struct engine *engine = LIST_FIRST(&server->engines), *next; engine; engine = next) {
		next = LIST_NEXT(engine, link);
		engine_free(engine);
	}
}

struct engine *engine_choose(struct server *server)
{
	struct engine *engine;

	LIST_FOREACH(engine, &server->engines, link)
		if (engine->connection_count < ENGINE_CONNECTIONS_MAX)
			return engine;
	engine = engine_create(server);
	if (engine && brant_watch_io(server->ctx, engine->descriptor, BRANT_READABLE) == 0)
		return engine;
	if (engine)
		engine_free(engine);
	return LIST_FIRST(&server->engines);
}

bool engine_wake(struct server *server, struct engine *engine)
{
	engine->is_due = true;
	return try_poke(server->ctx, &server->self);
}

void engines_run(struct server *server)
{
	MHD_UNSIGNED_LONG_LONG wait_ms;
	struct engine *engine;

	server->runs++;
	LIST_FOREACH(engine, &server->engines, link) {
		if (!engine->is_due)
			continue;
		engine->is_due = false;
		MHD_run(engine->daemon);
		if (MHD_get_timeout(engine->daemon, &wait_ms) == MHD_YES && wait_ms == 0)
			engine_wake(server, engine);
	}
}

void engines_tick(struct server *server)
{
	for (struct engine *engine = LIST_FIRST(&server->engines), *next; engine; engine = next) {
		next = LIST_NEXT(engine, link);
		engine->is_due = true;
		if (engine->connection_count || engine == LIST_FIRST(&server->engines))
			continue;
		brant_watch_io(server->ctx, engine->descriptor, 0);
		engine_free(engine);
	}
	engines_run(server);
}
