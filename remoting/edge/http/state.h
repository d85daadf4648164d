/*
 * A server is an actor that accepts, and runs libmicrohttpd. Each connection is a child, which asks
 * the handlers and may become a WebSocket, and whose own children stream its bodies. They all live
 * on one thread and share these structs. Each pokes another to have it look at them again.
 */
#ifndef REMOTING_EDGE_HTTP_STATE_H
#define REMOTING_EDGE_HTTP_STATE_H

#include <netinet/in.h>
#include <sys/queue.h>

#include <gnutls/gnutls.h>
#include <microhttpd.h>

#include <brant/io.h>
#include <brant/stage.h>

#include "routes.h"

/* What may wait between a socket and a stream or a handler, before its producer is held up. */
#define WINDOW_BYTES (64U << 10)
#define WINDOW_ITEMS 16
#define SOCKET_STREAM_TAG 1
/* How long a client gets to read our last words. */
#define LINGER_NS BRANT_SECONDS(2)
#define PEER_MAX (INET6_ADDRSTRLEN + sizeof("[]:65535"))
#define ACCEPT_KEY_SIZE 29
#define CODE_TRY_AGAIN_LATER 1013

BRANT_EMPTY_MESSAGE(http_poke, 0x370);
BRANT_EMPTY_MESSAGE(http_tick, 0x371);

struct poked {
	brant_ref actor;
	bool is_due;
};

/** @return false if the memory budget refused. */
static inline bool try_poke(brant_ctx *ctx, struct poked *poked)
{
	if (poked->is_due || brant_is_nobody(poked->actor))
		return true;
	poked->is_due = BRANT_TELL(ctx, poked->actor, http_poke, 0) == 0;
	return poked->is_due;
}

/** One that cannot be woken is stopped, or it might wait for ever. */
static inline void poke(brant_ctx *ctx, struct poked *poked)
{
	if (!try_poke(ctx, poked))
		brant_stop(ctx, poked->actor);
}

/* One of libmicrohttpd's daemons. */
struct engine {
	LIST_ENTRY(engine) link;
	struct MHD_Daemon *daemon;
	int descriptor;
	unsigned connection_count;
	bool is_due;
};

LIST_HEAD(connections, connection);

struct server {
	brant_ctx *ctx; /* The thread's, which is valid whenever this code runs. */
	struct poked self;
	brant_http_options options; /* Only its numbers. */
	struct routes routes;
	char *certificate; /* NULL without TLS. */
	char *key;

	LIST_HEAD(, engine) engines; /* The first one stays. */
	int listener;                /* -1 once it accepts no more. */
	int hangups; /* An epoll set, since libmicrohttpd is deaf to connections that wait. */
	uint64_t runs;
	uint64_t warned_ns;

	struct connections speaking; /* HTTP. */
	struct connections others;   /* WebSockets, and those that have closed. */
	uint64_t connection_count;
	struct connection *arriving; /* For the callback of MHD_add_connection(). */
	bool is_finishing;

	struct reader *spare_reader;
	uint8_t input[WINDOW_BYTES];
};

enum phase {
	PHASE_IDLE,
	PHASE_HEADERS,
	PHASE_BODY,
	PHASE_WAITING, /* For the handler. */
	PHASE_SENDING,
	PHASE_DOOMED, /* Nothing more is sent, and what arrives is dropped. */
	PHASE_SOCKET,
	PHASE_CLOSED,
};

/* One request and its answer. */
struct exchange {
	struct bytes target;
	struct bytes request; /* The message. */
	const brant_http_route *route;
	char *entity_path;
	uint64_t body_bytes;
	uint64_t waits_from_run;
	bool is_head;
	bool is_http_1_0;
	bool is_unframed;     /* Only the close will end the response's body. */
	bool repeats_headers; /* After a suspension there, their callback comes again. */
	bool is_ready;        /* For the connection's actor to ask. */
	bool was_asked;
	bool is_too_large; /* Its handler is to refuse it. */

	struct MHD_Response *response;
	unsigned status;
	struct pipe *upload;
	struct pipe *download;
	char accept_key[ACCEPT_KEY_SIZE]; /* Not empty if it wants a WebSocket. */
};

struct socket {
	brant_ref handler;
	uint64_t tag;
	struct poked source; /* The stages, if it has no handler. */
	struct poked sink;
	unsigned streams; /* How many of their graphs still run. */
	brant_ref incoming;
	brant_ref outgoing;

	struct reader *reader; /* Only in the middle of a message. */
	struct bytes early;    /* What came behind the request. */
	struct bytes output;
	struct bytes inbox; /* For the source: messages, each with its whole size as its tag. */
	unsigned events;
	uint32_t close_code; /* Not 0 once either side has closed. */

	bool is_accepted;
	bool is_open;
	bool is_corked;      /* `output` waits for a poke, and not for the client. */
	unsigned unanswered; /* Messages in the last read, until one is sent. */
	bool is_held;        /* By its handler. */
	bool is_paused;
	bool wants_drained;
	bool was_pinged;
	bool is_deaf; /* What arrives is dropped. */
	bool is_lingering;
	bool has_shut_down;
};

struct connection {
	LIST_ENTRY(connection) link;
	struct server *server;
	struct poked self;          /* Nobody once it has stopped. */
	struct MHD_Connection *mhd; /* NULL once libmicrohttpd has let go. */
	struct engine *engine;      /* That of `mhd`. */
	gnutls_session_t tls;       /* libmicrohttpd's, or NULL. */
	int descriptor;
	enum phase phase;
	uint64_t serial; /* Of the request: the tag of its ask. */
	uint64_t progress_ns;
	bool is_suspended;
	bool is_surplus;
	bool has_hung_up;
	char peer[PEER_MAX];

	struct exchange exchange;
	struct socket socket;
};

static inline void connection_advance(struct connection *connection, enum phase phase)
{
	connection->phase = phase;
	connection->progress_ns = brant_now(connection->server->ctx);
}

/* setup.c */
void server_free(struct server *server);

/* engine.c */
/** @return NULL with errno. */
struct engine *engine_create(struct server *server);
/** As the server's actor: the engine for one more connection. */
struct engine *engine_choose(struct server *server);
/** Have it run soon. @return false if the memory budget leaves that to the next tick. */
bool engine_wake(struct server *server, struct engine *engine);
/** As the server's actor: run those that are due. */
void engines_run(struct server *server);
/** As the server's actor: run them all, for their timeouts, and free those that are spare. */
void engines_tick(struct server *server);
void engines_free(struct server *server);

/* server.c */
extern const brant_actor_type server_type;
/** A connection has gone. */
void server_check_finished(struct server *server);

/* connection.c */
/** With @p is_surplus it only gets a 503. Ownership: it takes @p descriptor. */
void connection_open(struct server *server, int descriptor, const struct sockaddr *address,
		     socklen_t size, bool is_surplus);
void connection_notice(void *context, struct MHD_Connection *mhd, void **slot,
		       enum MHD_ConnectionNotificationCode code);
/** Only inside a callback of libmicrohttpd. */
void connection_suspend(struct connection *connection);
void connection_resume(struct connection *connection);
/** Cut the client off. */
void connection_drop(struct connection *connection);
void connection_check_time(struct connection *connection, uint64_t now_ns);
/** It speaks HTTP no more. */
void connection_set_aside(struct connection *connection, enum phase phase);
void connection_free(struct connection *connection);

/* request.c: libmicrohttpd's callbacks. */
void *request_begin(void *server, const char *target, struct MHD_Connection *mhd);
enum MHD_Result request_step(void *server, struct MHD_Connection *mhd, const char *path,
			     const char *method, const char *version, const char *data,
			     size_t *size, void **context);
void request_end(void *server, struct MHD_Connection *mhd, void **context,
		 enum MHD_RequestTerminationCode code);
void exchange_reset(struct exchange *exchange);

/* answer.c */
/** Answer in the server's own name. @p header may be NULL. */
void answer_refuse(struct connection *connection, unsigned status, const char *text,
		   const brant_http_field *header);
void answer_failure(struct connection *connection, brant_reason reason);
/** As the connection's actor, with the outcome of its ask. */
void answer_take(struct connection *connection, const brant_msg *msg);

/* bodies.c: as the connection's actor, but for the last two. */
/** @return 0, or as brant_graph_run(). */
int upload_start(struct connection *connection, brant_ref *offer);
/** @return NULL if it cannot start. */
struct MHD_Response *download_start(struct connection *connection, brant_ref offer,
				    uint64_t length);
/** With no @p data, the body has ended. */
void upload_add(struct connection *connection, const char *data, size_t size);
/** The exchange is done with it. NULL is harmless. */
void pipe_abandon(struct pipe **slot);

/* upgrade.c */
/** Look at a request's headers. @return false if it was refused. */
bool upgrade_inspect(struct connection *connection, const char *method, const char *version);
void upgrade_accept(struct connection *connection, const struct brant_ws_accept *accept);
/** In libmicrohttpd's callback, in the place of the response. */
void upgrade_with_tls(struct connection *connection);

/* wire.c: sizes are 0 where the call would block, and -1 after a failure or the end. */
ssize_t wire_write(const struct connection *connection, const void *data, size_t size);
ssize_t wire_read(const struct connection *connection, void *room, size_t size);
/** Send no more. */
void wire_shut(const struct connection *connection);
/** End it so that the client sees a failure, and not the end of the data. */
void wire_reset(const struct connection *connection);
/** With the empty line after them. */
void wire_print_headers(struct bytes *text, struct MHD_Response *response);

/* socket.c */
/** @return Whether the message was one for a socket. */
bool socket_receive(struct connection *connection, const brant_msg *msg);
/** As the connection's actor: do all that its state calls for. */
void socket_attend(struct connection *connection);
/** Its descriptor goes, and its handler is told. */
void socket_end(struct connection *connection);
void socket_send(struct connection *connection, uint8_t opcode, const void *data, size_t size);
/** @return false for text that is not UTF-8. */
bool socket_send_message(struct connection *connection, uint32_t kind, const void *data,
			 size_t size);
void socket_close(struct connection *connection, uint32_t code, const char *reason);
/** Pass on a message from the client. Ownership: it stays the caller's. */
void socket_deliver(struct connection *connection, struct brant_ws_message *message, size_t size);

/* frames.c */
void frames_read(struct connection *connection, const uint8_t *data, size_t size);
void reader_free(struct reader **reader);

/* bridge.c */
int bridge_start(struct connection *connection);

/** Run a graph beside the connection's actor, which is the caller. */
static inline int run_here(brant_graph *graph, brant_ref notify, uint64_t tag)
{
	brant_run_options options = { .placement = BRANT_PLACE_HERE, .notify = notify, .tag = tag };

	return brant_graph_run(graph, &options, NULL);
}

/** The window is small, since a client that stalls holds all of it. */
static inline brant_flow source_of(brant_graph *graph, brant_ref offer)
{
	return brant_source_ref(graph, offer, BRANT_ITEMS,
				&(brant_stream_ref_options){ .window = WINDOW_ITEMS });
}

#endif
