/* The client's actor and its transfers. Thread: all of it runs as that actor. */
#ifndef REMOTING_EDGE_CLIENT_CLIENT_H
#define REMOTING_EDGE_CLIENT_CLIENT_H

#include <sys/param.h>
#include <sys/queue.h>

#include <curl/curl.h>

#include "protocol.h"

/** The ways to find a transfer. */
enum index {
	BY_ID,
	BY_ASK,
	BY_TAG,
	INDEX_COUNT
};

struct bytes {
	char *data;
	size_t size;
	size_t capacity;
};

/** A stream of the client's, with the stage that trades pieces with it. */
struct body_stream {
	brant_ref stage;
	bool has_begun;
	bool has_ended;
};

struct transfer {
	struct client *client;
	uint64_t id; /* Even. It is the tag of the download's run, and one more the upload's. */
	brant_ref ask;
	brant_buffer *kept;
	const struct brant_fetch_request *request;
	bool is_answered;
	brant_stream_fault fault; /* The first. */
	TAILQ_ENTRY(transfer) in_client;

	struct origin *origin; /* While it waits or has a connection. */
	bool is_queued;
	TAILQ_ENTRY(transfer) in_queue;

	CURL *easy;
	CURLU *url;
	bool is_secure; /* Its URL is https, or a redirect has been. */
	struct curl_slist *header_lines;
	int paused;          /* CURLPAUSE_ bits. */
	uint64_t moved_ns;   /* When a byte last did, or 0 before there is a connection. */
	curl_off_t progress; /* By then. */
	char curl_text[CURL_ERROR_SIZE];

	bool is_unanswered; /* It has gone out, and nothing has come back. */
	uint32_t status;
	size_t head_bytes;
	bool is_in_head;
	bool has_head;        /* The last one. */
	struct bytes headers; /* As in `brant_fetched`. */
	struct bytes body;    /* All of it, or a download's next piece. */
	uint64_t body_bytes;

	struct body_stream download;
	bool is_piece_wanted;

	struct body_stream upload;
	brant_buffer *piece;
	size_t piece_offset;
	uint64_t upload_bytes;
};

struct client {
	brant_ctx *ctx;
	brant_http_client_options options;
	CURLM *multi;
	uint64_t last_id;
	TAILQ_HEAD(, transfer) transfers;
	void *indexes[INDEX_COUNT]; /* Trees, like `origins`. */

	void *origins;
	TAILQ_HEAD(, origin) ready_origins; /* Those that only lack one of `connections_max`. */
	unsigned running;
	unsigned queued;

	int timer; /* A descriptor, since setting one cannot fail for want of memory. */
	uint64_t timer_ns;
	uint64_t curl_due_ns;
	uint64_t sweep_due_ns;
};

/* transfer.c: a request's life. */

/** Take the request that is being handled. */
void transfer_begin(struct client *client, const brant_msg *msg);
/** Give it the connection that the pool has allowed. It may end here. */
void transfer_start(struct transfer *transfer);
/** Note a failure unless one has been, which may be inside libcurl. @return The first. */
int transfer_fail(struct transfer *transfer, int error, const char *format, ...)
	__attribute__((format(printf, 3, 4)));
/** Outside libcurl: give its outcome and free it. With no room for that, a sweep tries again. */
void transfer_end(struct transfer *transfer);
void transfer_free(struct transfer *transfer);
/** Note that the server has done something, which restarts the idle timeout. */
void transfer_note_life(struct transfer *transfer);
/** Answer a request for a stream, once its head is whole. @return 0, or the noted failure. */
int transfer_announce(struct transfer *transfer);
struct transfer *transfer_with_id(struct client *client, uint64_t id);
void transfers_cancel(struct client *client, brant_ref asker, uint64_t tag);
void transfers_lose_ask(struct client *client, brant_ref ask);
/** End those that have failed or whose time is up. */
void transfers_sweep(struct client *client);

/* pool.c: who gets a connection. */

/** Start or queue a transfer to the origin called @p name. @return 0, -EBUSY or -ENOBUFS. */
int pool_enter(struct transfer *transfer, const char *name);
void pool_leave(struct transfer *transfer);
/** Start those whose turn it is. */
void pool_serve(struct client *client);

/* exchange.c: what libcurl does for one transfer. Each int is 0, or the noted failure. */

/** Read the URL, and name its origin. The caller frees @p origin. */
int exchange_aim(struct transfer *transfer, char **origin);
int exchange_open(struct transfer *transfer);
/** Lift the pauses in @p bits. A failure is noted. */
void exchange_resume(struct transfer *transfer, int bits);
void exchange_note_result(struct transfer *transfer, CURLcode code);
void exchange_close(struct transfer *transfer);

/* response.c: libcurl's callbacks for what arrives. */

size_t response_take_line(char *line, size_t one, size_t size, void *argument);
size_t response_take_body(char *data, size_t one, size_t size, void *argument);

/* bodies.c: the client's side of the streams. */

int download_begin(struct transfer *transfer, brant_ref *offer);
/** Send what has come, if it is wanted. */
void download_feed(struct transfer *transfer);
int upload_begin(struct transfer *transfer);
size_t upload_read(char *out, size_t one, size_t size, void *argument);
/** Tell both streams how the transfer has ended. */
void bodies_end(struct transfer *transfer);
/** @return Whether @p msg is one of theirs. */
bool bodies_receive(struct client *client, const brant_msg *msg);

#endif
