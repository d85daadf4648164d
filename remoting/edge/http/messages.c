/*
 * What handlers call. A request's data is its fields, each a byte for its part and then a name and
 * a value with their NULs; and after them the body and a NUL.
 */
#include <errno.h>
#include <strings.h>

#include "../sized.h"
#include "text.h"

#define PLAIN_TEXT "text/plain; charset=utf-8"

_Static_assert(offsetof(struct brant_http_begun, data) == offsetof(struct brant_http_request, data),
	       "an announcement is read as a request with no body");

static const struct brant_http_request *request_of(const brant_msg *msg)
{
	return BRANT_AS(msg, brant_http_request) ?: (const void *)BRANT_AS(msg, brant_http_begun);
}

/* Anyone can send this type, so its sizes are not trusted. @return Where its body is, or NULL. */
static const char *body_of(const brant_msg *msg)
{
	const struct brant_http_request *request = request_of(msg);
	size_t size = request ? msg->size - offsetof(struct brant_http_request, data) : 0;

	if (!request || size <= request->body_size || request->data[size - 1])
		return NULL;
	return (const char *)request->data + size - 1 - request->body_size;
}

bool brant_http_next(const brant_msg *msg, brant_http_part part, brant_http_field *field)
{
	const char *end = body_of(msg), *at;

	if (!end)
		return false;
	at = field->value ? strchr(field->value, '\0') + 1 : (const char *)request_of(msg)->data;
	while (at < end) {
		const char *value = strchr(at + 1, '\0') + 1;

		if (value >= end)
			break;
		if (*at == (char)part) {
			*field = (brant_http_field){ at + 1, value };
			return true;
		}
		at = strchr(value, '\0') + 1;
	}
	return false;
}

const char *brant_http_find(const brant_msg *msg, brant_http_part part, const char *name)
{
	brant_http_field field = { 0 };

	while (brant_http_next(msg, part, &field))
		if ((part == BRANT_HTTP_HEADER ? strcasecmp : strcmp)(field.name, name) == 0)
			return field.value;
	return NULL;
}

brant_bytes brant_http_body(const brant_msg *msg)
{
	const char *body = body_of(msg);

	return body ? (brant_bytes){ body, request_of(msg)->body_size } : (brant_bytes){ "", 0 };
}

static int add_header(struct brant_http_response *response, const char *name, const char *value)
{
	char *at = (char *)response->data + response->headers_size;

	if (!text_is_header(name, value))
		return -EINVAL;
	if (response->headers_size + strlen(name) + strlen(value) + 2 >
	    BRANT_HTTP_ANSWER_HEADERS_MAX)
		return -E2BIG;
	response->headers_size = stpcpy(stpcpy(at, name) + 1, value) + 1 - (char *)response->data;
	return 0;
}

static int send_answer(brant_ctx *ctx, brant_ref to, const brant_http_answer *answer)
{
	union {
		struct brant_http_response response;
		char room[sizeof(struct brant_http_response) + BRANT_HTTP_ANSWER_HEADERS_MAX];
	} head;
	struct brant_http_response *response = &head.response;
	const char *type = answer->type ?: answer->text ? PLAIN_TEXT : NULL;
	int rc = 0;

	*response = (struct brant_http_response){ answer->stream, answer->stream_bytes,
						  answer->status ?: 200, 0 };
	if (response->status < 200 || response->status > 599 ||
	    (answer->body_size && !answer->body) ||
	    !!answer->text + !!answer->body + !brant_is_nobody(answer->stream) > 1)
		return -EINVAL;
	for (const brant_http_field *at = answer->headers; at && at->name && rc == 0; at++) {
		rc = add_header(response, at->name, at->value);
		if (strcasecmp(at->name, "Content-Type") == 0)
			type = NULL;
	}
	if (type && rc == 0)
		rc = add_header(response, "Content-Type", type);
	if (rc < 0)
		return rc;
	return brant_send(
		ctx, &(brant_letter){
			     .to = to,
			     .type = BRANT_ID(brant_http_response),
			     .data = response,
			     .size = sizeof(*response) + response->headers_size,
			     .tail = answer->text ?: answer->body,
			     .tail_size = answer->text ? strlen(answer->text) : answer->body_size,
		     });
}

int brant_http_respond_sized(brant_ctx *ctx, brant_ref to, const brant_http_answer *given,
			     size_t size)
{
	static const brant_http_answer apology = {
		.status = 500, .text = "the handler's answer cannot be sent\n"
	};
	brant_http_answer answer;
	int rc = sized_copy(&answer, sizeof(answer), given, size) ? send_answer(ctx, to, &answer)
								  : -ENOTSUP;

	if (rc < 0)
		send_answer(ctx, to, &apology);
	return rc;
}
