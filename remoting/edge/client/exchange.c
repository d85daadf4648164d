/* Setting libcurl up for one transfer, and reading how it went. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>

#include "client.h"

/* The first failure sticks. */
#define SET(option, value) \
	(code = code ?: curl_easy_setopt(transfer->easy, CURLOPT_##option, value))

static const char *text_after(const char *text)
{
	return text + strlen(text) + 1;
}

static int errno_of(CURLcode code)
{
	switch (code) {
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_RESOLVE_PROXY:
		return -ENXIO;
	case CURLE_COULDNT_CONNECT:
		return -ECONNREFUSED;
	case CURLE_PEER_FAILED_VERIFICATION:
		return -EKEYREJECTED;
	case CURLE_OPERATION_TIMEDOUT:
		return -ETIMEDOUT;
	case CURLE_PARTIAL_FILE:
	case CURLE_GOT_NOTHING:
	case CURLE_SEND_ERROR:
	case CURLE_RECV_ERROR:
	case CURLE_SEND_FAIL_REWIND:
		return -ECONNRESET;
	case CURLE_WEIRD_SERVER_REPLY:
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_BAD_CONTENT_ENCODING:
		return -EPROTO;
	case CURLE_FILESIZE_EXCEEDED:
		return -EMSGSIZE;
	case CURLE_TOO_MANY_REDIRECTS:
		return -ELOOP;
	case CURLE_URL_MALFORMAT:
	case CURLE_SSL_CACERT_BADFILE:
		return -EINVAL;
	case CURLE_OUT_OF_MEMORY:
		return -ENOBUFS;
	default:
		return -EIO;
	}
}

void exchange_note_result(struct transfer *transfer, CURLcode code)
{
	const char *text = *transfer->curl_text ? transfer->curl_text : curl_easy_strerror(code);
	bool is_redirect = transfer->status / 100 == 3 && !transfer->is_in_head;

	/* libcurl says the same of a response that is not HTTP. */
	if (code == CURLE_UNSUPPORTED_PROTOCOL)
		transfer_fail(transfer, is_redirect ? -EPROTONOSUPPORT : -EPROTO, "%s", text);
	else if (code == CURLE_OPERATION_TIMEDOUT)
		transfer_fail(transfer, -ETIMEDOUT, "no connection within the connect timeout: %s",
			      text);
	else if (code != CURLE_OK)
		transfer_fail(transfer, errno_of(code), "%s", text);
	else if (transfer->is_in_head || transfer->status < 200)
		transfer_fail(transfer, -ECONNRESET, "the connection ended inside the head");
}

int exchange_aim(struct transfer *transfer, char **origin)
{
	CURLU *url = transfer->url = curl_url();
	char *scheme = NULL, *host = NULL, *port = NULL;
	CURLUcode code = CURLUE_OUT_OF_MEMORY;

	if (url)
		code = curl_url_set(url, CURLUPART_URL, text_after(transfer->request->bytes), 0);
	code = code ?: curl_url_get(url, CURLUPART_SCHEME, &scheme, 0);
	code = code ?: curl_url_get(url, CURLUPART_HOST, &host, 0);
	code = code ?: curl_url_get(url, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT);
	if (!code && asprintf(origin, "%s://%s:%s", scheme, host, port) < 0) {
		*origin = NULL;
		code = CURLUE_OUT_OF_MEMORY;
	}
	transfer->is_secure = scheme && strcmp(scheme, "https") == 0;
	curl_free(scheme);
	curl_free(host);
	curl_free(port);
	return code ? transfer_fail(transfer, code == CURLUE_OUT_OF_MEMORY ? -ENOBUFS : -EINVAL,
				    "the URL cannot be used: %s", curl_url_strerror(code))
		    : 0;
}

static bool may_repeat(const char *method)
{
	static const char *const idempotent[] = { "GET", "HEAD", "PUT", "DELETE", "OPTIONS" };

	for (size_t i = 0; i < sizeof(idempotent) / sizeof(*idempotent); i++)
		if (strcmp(method, idempotent[i]) == 0)
			return true;
	return false;
}

/* libcurl's list of protocols holds for every redirect alike, so misses http, https, http. */
static bool leaves_tls(struct transfer *transfer)
{
	bool was_secure = transfer->is_secure;
	char *url = NULL;

	curl_easy_getinfo(transfer->easy, CURLINFO_EFFECTIVE_URL, &url);
	transfer->is_secure = url && strncasecmp(url, "https:", strlen("https:")) == 0;
	return was_secure && !transfer->is_secure;
}

/* NOLINTNEXTLINE(readability-non-const-parameter): libcurl sets the signature. */
static int note_connection(void *argument, char *far, char *near, int far_port, int near_port)
{
	struct transfer *transfer = argument;

	(void)far, (void)near, (void)far_port, (void)near_port;
	if (leaves_tls(transfer)) {
		transfer_fail(transfer, -EPROTONOSUPPORT, "a redirect leads from https to http");
		return CURL_PREREQFUNC_ABORT;
	}
	/* libcurl sends any request again if a reused connection closes without a word. */
	if (transfer->is_unanswered && !may_repeat(transfer->request->bytes)) {
		transfer_fail(transfer, -ECONNRESET,
			      "the connection closed with no response; the server may have acted");
		return CURL_PREREQFUNC_ABORT;
	}
	transfer->is_unanswered = true;
	transfer_note_life(transfer);
	return CURL_PREREQFUNC_OK;
}

static int note_progress(void *argument, curl_off_t to_get, curl_off_t got, curl_off_t to_send,
			 curl_off_t sent)
{
	struct transfer *transfer = argument;

	(void)to_get, (void)to_send;
	if (got + sent != transfer->progress)
		transfer_note_life(transfer);
	transfer->progress = got + sent;
	return 0;
}

static CURLcode set_connection(struct transfer *transfer)
{
	const brant_http_client_options *options = &transfer->client->options;
	CURLcode code = CURLE_OK;

	SET(NOSIGNAL, 1L); /* TLS may still raise SIGPIPE, which a dispatcher's threads block. */
	/* Otherwise the end of a transfer waits for the thread that looks its host up. The option
	 * is meant for a program about to exit; that the thread frees its own memory is not
	 * promised. */
	SET(QUICK_EXIT, 1L);
	SET(PROTOCOLS_STR, "http,https");
	SET(REDIR_PROTOCOLS_STR, transfer->is_secure ? "https" : "http,https");
	/* A paused HTTP/2 stream goes on filling memory. */
	SET(HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
	SET(CONNECTTIMEOUT_MS,
	    (long)MIN((options->connect_timeout_ns - 1) / BRANT_MS(1) + 1, INT_MAX));
	SET(TCP_KEEPALIVE, 1L);
	SET(PROXY, options->proxy);
	SET(NOPROXY, "");
	SET(SUPPRESS_CONNECT_HEADERS, 1L);
	SET(SSLVERSION, (long)CURL_SSLVERSION_TLSv1_2);
	SET(SSL_VERIFYPEER, options->trusts_anyone ? 0L : 1L);
	SET(SSL_VERIFYHOST, options->trusts_anyone ? 0L : 2L);
	/* With a folder besides, its CAs would count, and the file be read for each connection. */
	SET(CAPATH, NULL);
	if (*options->ca_file)
		SET(CAINFO, options->ca_file);
	return code;
}

static CURLcode set_callbacks(struct transfer *transfer)
{
	CURLcode code = CURLE_OK;

	SET(PRIVATE, transfer);
	SET(ERRORBUFFER, transfer->curl_text);
	SET(HEADERFUNCTION, response_take_line);
	SET(HEADERDATA, transfer);
	SET(WRITEFUNCTION, response_take_body);
	SET(WRITEDATA, transfer);
	SET(READFUNCTION, upload_read);
	SET(READDATA, transfer);
	SET(PREREQFUNCTION, note_connection);
	SET(PREREQDATA, transfer);
	SET(XFERINFOFUNCTION, note_progress);
	SET(XFERINFODATA, transfer);
	SET(NOPROGRESS, 0L);
	return code;
}

static CURLcode set_headers(struct transfer *transfer)
{
	const struct brant_fetch_request *request = transfer->request;
	struct curl_slist **end = &transfer->header_lines;

	for (const char *line = text_after(text_after(request->bytes));
	     line < request->bytes + request->head_size; line = text_after(line)) {
		*end = curl_slist_append(NULL, line);
		if (!*end)
			return CURLE_OUT_OF_MEMORY;
		end = &(*end)->next;
	}
	return curl_easy_setopt(transfer->easy, CURLOPT_HTTPHEADER, transfer->header_lines);
}

static CURLcode set_request(struct transfer *transfer)
{
	const struct brant_fetch_request *request = transfer->request;
	const char *method = request->bytes;
	const char *implied = "GET";
	CURLcode code = set_headers(transfer);

	SET(CURLU, transfer->url);
	SET(USERAGENT, "brant/" BRANT_VERSION_TEXT);
	SET(FOLLOWLOCATION, request->redirects ? 1L : 0L);
	SET(MAXREDIRS, (long)request->redirects);
	if (transfer->upload.has_begun) {
		implied = "PUT";
		SET(UPLOAD, 1L);
		SET(INFILESIZE_LARGE, (curl_off_t)request->upload_size ?: -1);
	} else if (!strcmp(method, "HEAD")) {
		implied = "HEAD";
		SET(NOBODY, 1L);
	} else if (request->body_size || !strcmp(method, "POST") || !strcmp(method, "PUT") ||
		   !strcmp(method, "PATCH")) {
		implied = "POST";
		SET(POSTFIELDSIZE_LARGE, (curl_off_t)request->body_size);
		SET(POSTFIELDS, request->bytes + request->head_size);
	}
	if (strcmp(method, implied) != 0)
		SET(CUSTOMREQUEST, method);
	return code;
}

int exchange_open(struct transfer *transfer)
{
	CURLcode code = CURLE_OUT_OF_MEMORY;

	transfer->easy = curl_easy_init();
	if (transfer->easy)
		code = set_callbacks(transfer) ?: set_connection(transfer) ?: set_request(transfer);
	if (!code && curl_multi_add_handle(transfer->client->multi, transfer->easy) != CURLM_OK)
		code = CURLE_OUT_OF_MEMORY;
	if (code)
		exchange_note_result(transfer, code);
	return transfer->fault.error;
}

void exchange_resume(struct transfer *transfer, int bits)
{
	CURLcode code;

	if (!transfer->easy || !(transfer->paused & bits))
		return;
	transfer->paused &= ~bits;
	transfer_note_life(transfer);
	code = curl_easy_pause(transfer->easy, transfer->paused);
	if (code)
		exchange_note_result(transfer, code);
}

void exchange_close(struct transfer *transfer)
{
	if (transfer->easy) {
		curl_multi_remove_handle(transfer->client->multi, transfer->easy);
		curl_easy_cleanup(transfer->easy);
	}
	curl_slist_free_all(transfer->header_lines);
	curl_url_cleanup(transfer->url);
	transfer->easy = NULL;
	transfer->header_lines = NULL;
	transfer->url = NULL;
}
