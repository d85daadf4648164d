/* The caller's side: checking a request, and writing it as one message. */
#include <errno.h>
#include <limits.h>
#include <strings.h>

#include <brant/system.h>

#include "../explain.h"
#include "protocol.h"

#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(30)
#define DEFAULT_RESPONSE_MAX (1 << 20)
#define MESSAGE_MAX (1 << 30)
/* The client keeps the time. The ask's own is for a client that is stuck. */
#define ASK_GRACE_NS BRANT_SECONDS(5)

#define UNRESERVED "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-._~"
#define TOKEN UNRESERVED "!#$%&'*+^`|"

/* With no `data` it only measures. Past `max` it stops, with a larger `size`. */
struct writer {
	char *data;
	size_t size;
	size_t max;
};

static void put(struct writer *writer, const char *bytes, size_t size)
{
	if (writer->data && writer->size + size <= writer->max)
		memcpy(writer->data + writer->size, bytes, size);
	writer->size += size;
}

static void put_text(struct writer *writer, const char *text)
{
	put(writer, text, strlen(text));
}

static void put_escaped(struct writer *writer, const char *text)
{
	static const char digits[] = "0123456789ABCDEF";

	for (const uint8_t *at = (const uint8_t *)text; *at && writer->size <= writer->max; at++)
		if (strchr(UNRESERVED, *at))
			put(writer, (const char *)at, 1);
		else
			put(writer, (char[]){ '%', digits[*at >> 4], digits[*at & 15] }, 3);
}

int brant_url_escape(char *out, size_t size, const char *text)
{
	struct writer writer = { out, 0, size < INT_MAX ? size : INT_MAX };

	put_escaped(&writer, text);
	put(&writer, "", 1);
	if (writer.size <= writer.max)
		return (int)writer.size - 1;
	if (size)
		*out = '\0';
	return -ENOSPC;
}

static bool is_token(const char *text)
{
	return *text && !text[strspn(text, TOKEN)];
}

static bool has_controls(const char *text)
{
	for (const uint8_t *at = (const uint8_t *)text; *at; at++)
		if ((*at < ' ' && *at != '\t') || *at == 0x7f)
			return true;
	return false;
}

static int check_texts(brant_texts texts, const char *what, size_t step, brant_error *error)
{
	if (texts.count % step)
		return explain(error, -EINVAL, "a name in the %s has no value", what);
	for (size_t i = 0; i < texts.count; i++)
		if (!texts.items || !texts.items[i])
			return explain(error, -EINVAL, "text %zu of the %s is NULL", i + 1, what);
	return 0;
}

static int check_url(const brant_fetch_options *options, brant_error *error)
{
	const char *url = options->url;

	if (strncasecmp(url, "http://", 7) != 0 && strncasecmp(url, "https://", 8) != 0)
		return explain(error, -EINVAL, "the URL must begin with http:// or https://");
	if (strchr("/?#", strchr(url, '/')[2]))
		return explain(error, -EINVAL, "the URL has no host");
	if (has_controls(url) || strpbrk(url, " \t"))
		return explain(error, -EINVAL,
			       "the URL has a space or a control character; "
			       "put such text in `path` or `query`");
	for (size_t i = 0; i < options->path.count; i++) {
		const char *segment = options->path.items[i];

		if (!*segment || !strcmp(segment, ".") || !strcmp(segment, ".."))
			return explain(
				error, -EINVAL,
				"a segment of the path is \"%s\", which would lead elsewhere",
				segment);
	}
	return 0;
}

static int check_headers(brant_texts headers, brant_error *error)
{
	static const char *const own[] = { "Content-Length", "Transfer-Encoding", "Expect",
					   "Upgrade" };

	for (size_t i = 0; i < headers.count; i += 2) {
		const char *name = headers.items[i];

		if (!is_token(name))
			return explain(error, -EINVAL, "the name of header %zu is not a token",
				       i / 2 + 1);
		if (has_controls(headers.items[i + 1]))
			return explain(error, -EINVAL,
				       "the header %s has a line break or a control character",
				       name);
		for (size_t k = 0; k < sizeof(own) / sizeof(*own); k++)
			if (strcasecmp(name, own[k]) == 0)
				return explain(error, -EINVAL,
					       "the header %s is the client's own; leave it out",
					       name);
	}
	return 0;
}

static int check_method(const brant_fetch_options *options, brant_error *error)
{
	const char *method = options->method;
	bool uploads = !brant_is_nobody(options->upload);
	bool has_body = uploads || options->body_size;
	bool is_head = !strcmp(method, "HEAD");

	if (!is_token(method))
		return explain(error, -EINVAL, "the method is not a token");
	if (options->body_size && (uploads || !options->body))
		return explain(error, -EINVAL, "`body_size` needs a `body`, and no `upload`");
	if (is_head && has_body)
		return explain(error, -EINVAL, "a HEAD request has no body");
	/* libcurl would use any other method on the target of a 303 too. */
	if (options->redirects && (uploads || !(!strcmp(method, "POST") || is_head ||
						(!strcmp(method, "GET") && !has_body))))
		return explain(
			error, -EINVAL,
			"redirects are followed only for GET, HEAD and POST, with no upload");
	return 0;
}

static void put_url(struct writer *writer, const brant_fetch_options *options)
{
	const char *url = options->url;
	size_t path_end = strcspn(url, "?#");
	size_t query_size = strcspn(url + path_end, "#");

	put(writer, url, path_end - (options->path.count && url[path_end - 1] == '/'));
	for (size_t i = 0; i < options->path.count; i++) {
		put_text(writer, "/");
		put_escaped(writer, options->path.items[i]);
	}
	put(writer, url + path_end, query_size);
	for (size_t i = 0; i < options->query.count; i++) {
		put_text(writer, i % 2 ? "=" : i || query_size > 1 ? "&" : query_size ? "" : "?");
		put_escaped(writer, options->query.items[i]);
	}
}

/* To libcurl, "Name:" drops a header of its own, and "Name;" is one with no value. */
static void put_head(struct writer *writer, const brant_fetch_options *options)
{
	bool has_type = false;

	put(writer, options->method, strlen(options->method) + 1);
	put_url(writer, options);
	put(writer, "\0Expect:", sizeof("\0Expect:"));
	for (size_t i = 0; i < options->headers.count; i += 2) {
		const char *value = options->headers.items[i + 1];

		value += strspn(value, " \t");
		has_type |= strcasecmp(options->headers.items[i], "Content-Type") == 0;
		put_text(writer, options->headers.items[i]);
		put_text(writer, *value ? ": " : ";");
		put(writer, value, strlen(value) + 1);
	}
	if (!has_type)
		put(writer, "Content-Type:", sizeof("Content-Type:"));
}

static int complete_options(brant_fetch_options *options, brant_error *error)
{
	bool uploads = !brant_is_nobody(options->upload);

	if (!options->url)
		return explain(error, -EINVAL, "the request has no URL");
	if (!options->method)
		options->method = uploads || options->body ? "POST" : "GET";
	if (!options->timeout_ns)
		options->timeout_ns =
			uploads || options->streams_response ? NEVER : DEFAULT_TIMEOUT_NS;
	if (!options->response_max_bytes)
		options->response_max_bytes =
			options->streams_response ? SIZE_MAX : DEFAULT_RESPONSE_MAX;
	if (!options->streams_response && options->response_max_bytes > MESSAGE_MAX)
		options->response_max_bytes = MESSAGE_MAX;
	if (check_texts(options->path, "path", 1, error) ||
	    check_texts(options->query, "query", 2, error) ||
	    check_texts(options->headers, "headers", 2, error) || check_url(options, error) ||
	    check_headers(options->headers, error) || check_method(options, error))
		return -EINVAL;
	return 0;
}

static int explain_send(brant_error *error, int rc)
{
	return explain(error, rc, "the request cannot be sent: %s",
		       rc == -EMSGSIZE ? "its body is over limits.message_size; use `upload`"
		       : rc == -EPERM  ? "an actor calls brant_fetch(), and an attached thread "
					 "brant_fetch_wait()"
				       : strerror(-rc));
}

/* The caller releases the letter's buffer. */
static int compose(brant_ctx *ctx, const brant_fetch_options *given, size_t size,
		   brant_letter *letter, brant_error *error)
{
	struct writer head = { .max = BRANT_FETCH_HEAD_MAX };
	struct brant_fetch_request *request;
	brant_fetch_options options;
	int rc = take_options(&options, sizeof(options), given, size, error)
			 ?: complete_options(&options, error);

	if (rc < 0)
		return rc;
	put_head(&head, &options);
	if (head.size > head.max)
		return explain(error, -EMSGSIZE, "the URL and the headers are over %zu bytes",
			       head.max);
	if (options.body_size > MESSAGE_MAX)
		return explain_send(error, -EMSGSIZE);
	letter->buffer = brant_buffer_create(ctx, sizeof(*request) + head.size + options.body_size);
	if (!letter->buffer)
		return explain_send(error, -ENOBUFS);
	request = brant_buffer_data(letter->buffer);
	*request = (struct brant_fetch_request){
		.asker = brant_self(ctx),
		.upload = options.upload,
		.tag = options.tag,
		.deadline_ns = time_plus(brant_now(ctx), options.timeout_ns),
		.upload_size = options.upload_size,
		.response_max_bytes = options.response_max_bytes,
		.body_size = options.body_size,
		.head_size = head.size,
		.redirects = options.redirects,
		.streams_response = options.streams_response,
	};
	put_head(&(struct writer){ request->bytes, 0, head.size }, &options);
	if (options.body_size)
		memcpy(request->bytes + head.size, options.body, options.body_size);
	letter->type = BRANT_ID(brant_fetch_request);
	letter->tag = options.tag;
	letter->timeout_ns = time_plus(options.timeout_ns, ASK_GRACE_NS);
	return 0;
}

int brant_fetch_sized(brant_ctx *ctx, brant_ref client, const brant_fetch_options *options,
		      brant_error *error, size_t size)
{
	brant_letter letter = { .to = client };
	int rc = compose(ctx, options, size, &letter, error);

	if (rc < 0)
		return rc;
	rc = brant_ask(ctx, &letter);
	brant_buffer_release(ctx, letter.buffer);
	return rc < 0 ? explain_send(error, rc) : 0;
}

int brant_fetch_wait_sized(brant_ctx *ctx, brant_ref client, const brant_fetch_options *options,
			   const struct brant_fetched **fetched, brant_error *error, size_t size)
{
	brant_letter letter = { .to = client };
	int rc = compose(ctx, options, size, &letter, error);
	const struct brant_ask_failed *failed;
	const brant_msg *reply;

	*fetched = NULL;
	if (rc < 0)
		return rc;
	rc = brant_ask_wait(ctx, &letter, &reply);
	brant_buffer_release(ctx, letter.buffer);
	if (!reply)
		return explain_send(error, rc);
	*fetched = BRANT_AS(reply, brant_fetched);
	if (*fetched)
		return explain(error, (*fetched)->error, "%s", (*fetched)->text);
	failed = BRANT_AS(reply, brant_ask_failed);
	return explain(error, failed ? rc : -ECOMM, "the client did not take the request: %s",
		       failed ? brant_reason_text(failed->reason) : "it is another kind of actor");
}

int brant_fetch_cancel(brant_ctx *ctx, brant_ref client, uint64_t tag)
{
	return BRANT_TELL(ctx, client, brant_fetch_cancellation, tag);
}
