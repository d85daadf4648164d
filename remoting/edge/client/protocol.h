/* What callers, the client and the stages of its bodies say to each other, within one node. */
#ifndef REMOTING_EDGE_CLIENT_PROTOCOL_H
#define REMOTING_EDGE_CLIENT_PROTOCOL_H

#include <brant/http_client.h>

#define NEVER UINT64_MAX
#define PIECE_BYTES (64 << 10)

struct brant_fetch_request {
	brant_ref asker;
	brant_ref upload;
	uint64_t tag;
	uint64_t deadline_ns;
	uint64_t upload_size;
	uint64_t response_max_bytes;
	uint64_t body_size;
	uint32_t head_size;
	uint32_t redirects;
	bool streams_response;
	char bytes[]; /* The method, the URL and libcurl's header lines, with NULs; then the body.
		       */
};
BRANT_MESSAGE(brant_fetch_request, 0x342, BRANT_TAIL(brant_fetch_request, bytes));

struct brant_fetch_cancellation {
	uint64_t tag;
};
BRANT_MESSAGE(brant_fetch_cancellation, 0x343);

/** Part of a body. Each waits for a `want`, but for a download's first and the client's last. */
struct brant_fetch_piece {
	uint64_t transfer;
	bool is_last;
	brant_stream_fault fault;
	char bytes[];
};
BRANT_MESSAGE(brant_fetch_piece, 0x344, BRANT_TAIL(brant_fetch_piece, bytes));
#define PIECE_HEAD_BYTES offsetof(struct brant_fetch_piece, bytes)

struct brant_fetch_want {
	uint64_t transfer;
};
BRANT_MESSAGE(brant_fetch_want, 0x345);

static inline uint64_t time_plus(uint64_t time_ns, uint64_t duration_ns)
{
	return duration_ns > NEVER - time_ns ? NEVER : time_ns + duration_ns;
}

/** Copy options that may come from an older or a newer header, or be NULL. @return 0 or -ENOTSUP.
 */
int take_options(void *own, size_t own_size, const void *given, size_t size, brant_error *error);

#endif
