/* Taking in a response's head and body, within their limits. */
#include <errno.h>
#include <inttypes.h>

#include "client.h"

static int append(struct transfer *transfer, struct bytes *bytes, const char *data, size_t size)
{
	if (bytes->size + size > bytes->capacity) {
		size_t capacity = MAX(bytes->size + size, 2 * bytes->capacity);
		char *grown = brant_realloc(transfer->client->ctx, bytes->data, capacity);

		if (!grown)
			return transfer_fail(transfer, -ENOBUFS,
					     "the memory budget has no room for the response");
		bytes->data = grown;
		bytes->capacity = capacity;
	}
	if (size)
		memcpy(bytes->data + bytes->size, data, size);
	bytes->size += size;
	return 0;
}

static bool is_blank(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

static int add_text(struct transfer *transfer, const char *text, const char *end)
{
	while (text < end && is_blank(*text))
		text++;
	while (text < end && is_blank(end[-1]))
		end--;
	return append(transfer, &transfer->headers, text, end - text)
		       ?: append(transfer, &transfer->headers, "", 1);
}

static int add_header(struct transfer *transfer, const char *line, size_t size)
{
	const char *colon = memchr(line, ':', size);
	bool is_folded = is_blank(*line) && transfer->headers.size;

	if (memchr(line, '\0', size) || (!colon && !is_folded))
		return transfer_fail(transfer, -EPROTO, "the response has a malformed header");
	if (!is_folded)
		return add_text(transfer, line, colon)
			       ?: add_text(transfer, colon + 1, line + size);
	transfer->headers.data[transfer->headers.size - 1] = ' ';
	return add_text(transfer, line, line + size);
}

static int refuse_body(struct transfer *transfer)
{
	return transfer_fail(transfer, -EMSGSIZE,
			     "the response's body is over %" PRIu64
			     " bytes; raise `response_max_bytes`, or stream it",
			     transfer->request->response_max_bytes);
}

static int end_head(struct transfer *transfer)
{
	const struct brant_fetch_request *request = transfer->request;
	bool has_body = strcmp(request->bytes, "HEAD") != 0 && transfer->status != 304;
	curl_off_t length = -1;

	transfer->is_in_head = false;
	/* If such a head is the last after all, its body or its end shows that. */
	if (transfer->status < 200 || (request->redirects && transfer->status / 100 == 3))
		return 0;
	curl_easy_getinfo(transfer->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
	if (has_body && length > 0 && (uint64_t)length > request->response_max_bytes)
		return refuse_body(transfer);
	/* libcurl gives up sending now, but would not end a transfer that is paused. */
	if (transfer->status >= 300 && transfer->paused & CURLPAUSE_SEND)
		BRANT_TELL(transfer->client->ctx, brant_self(transfer->client->ctx),
			   brant_fetch_want, transfer->id + 1);
	return transfer_announce(transfer);
}

static int take_line(struct transfer *transfer, const char *line, size_t size)
{
	long status = 0;

	transfer->head_bytes += size;
	if (transfer->head_bytes > BRANT_FETCH_HEAD_MAX)
		return transfer_fail(transfer, -EMSGSIZE, "the response's head is over %d bytes",
				     BRANT_FETCH_HEAD_MAX);
	if (transfer->is_in_head)
		return *line == '\r' || *line == '\n' ? end_head(transfer)
						      : add_header(transfer, line, size);
	/* What is no status line is a trailer. */
	if (transfer->has_head || size < 5 || memcmp(line, "HTTP/", 5) != 0)
		return 0;
	/* Undocumented: libcurl has parsed a line by the time that it shows it. */
	curl_easy_getinfo(transfer->easy, CURLINFO_RESPONSE_CODE, &status);
	transfer->status = status;
	transfer->is_unanswered = false;
	transfer->headers.size = 0;
	transfer->is_in_head = true;
	return 0;
}

size_t response_take_line(char *line, size_t one, size_t size, void *argument)
{
	transfer_note_life(argument);
	return take_line(argument, line, one * size) ? CURL_WRITEFUNC_ERROR : size;
}

size_t response_take_body(char *data, size_t one, size_t size, void *argument)
{
	struct transfer *transfer = argument;

	size *= one;
	if (transfer_announce(transfer))
		return CURL_WRITEFUNC_ERROR;
	if (transfer->download.has_begun && transfer->body.size >= PIECE_BYTES) {
		transfer->paused |= CURLPAUSE_RECV;
		return CURL_WRITEFUNC_PAUSE;
	}
	transfer->body_bytes += size;
	if (transfer->body_bytes > transfer->request->response_max_bytes)
		refuse_body(transfer);
	else if (append(transfer, &transfer->body, data, size) == 0)
		download_feed(transfer);
	return transfer->fault.error ? CURL_WRITEFUNC_ERROR : size;
}
