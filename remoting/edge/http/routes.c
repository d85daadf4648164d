#include "routes.h"
#include "../explain.h"

#include <errno.h>
#include <stdlib.h>

#include <brant/sharding.h>

#define METHOD_MAX 32

static size_t segment_size(const char *at)
{
	return strcspn(at, "/");
}

static const char *pattern_fault(const brant_http_route *route)
{
	const char *id = route->id ?: "id";
	bool has_id = false;
	unsigned params = 0;

	if (*route->pattern != '/')
		return "must begin with '/'";
	for (const char *at = route->pattern; *at++; at += segment_size(at)) {
		size_t size = segment_size(at);

		if (*at != ':' && *at != '*')
			continue;
		if (size == 1)
			return "needs a name after each ':' or '*'";
		if (*at == '*' && at[size])
			return "may have a '*' only in its last segment";
		if (++params > BRANT_HTTP_PARAMS_MAX)
			return "has too many parameters";
		has_id |= size - 1 == strlen(id) && memcmp(at + 1, id, size - 1) == 0;
	}
	return route->entity && !has_id ? "has no parameter for the entity's id" : NULL;
}

/* Step through a list of methods. @return The length of the one at `*at`, or 0 at the end. */
static size_t next_method(const char **at)
{
	*at += strspn(*at, ", ");
	return strcspn(*at, ", ");
}

static const char *route_fault(const brant_http_route *route)
{
	const char *at = route->methods ?: "";

	for (size_t i = 0; i < sizeof(route->reserved) / sizeof(*route->reserved); i++)
		if (route->reserved[i])
			return "has an option that needs a newer Brant";
	if (!brant_is_nobody(route->to) + !!route->path + !!route->entity != 1)
		return "needs exactly one of to, path and entity";
	if (route->announces_body && (brant_is_nobody(route->to) || route->streams_body))
		return "can announce a body only with to, and not a streamed one";
	if (route->path && *route->path != '/' && !strstr(route->path, "://"))
		return "needs a path from the root, such as /user/desk";
	if (route->entity && (!*route->entity || strchr(route->entity, '/') ||
			      strlen(route->entity) > BRANT_ENTITY_TYPE_MAX))
		return "needs the bare name of an entity type";
	for (size_t size; (size = next_method(&at)); at += size)
		if (size >= METHOD_MAX || !text_is_token(at, size))
			return "needs methods such as \"GET,PUT\"";
	return pattern_fault(route);
}

static const char *copy_of(const char *text, bool *has_failed)
{
	const char *copy = text ? strdup(text) : NULL;

	*has_failed |= text && !copy;
	return copy;
}

int routes_copy(struct routes *routes, const brant_http_options *options, brant_error *error)
{
	bool has_failed = false;
	size_t count = 0;

	for (const brant_http_route *at = options->routes; at && at->pattern; at++, count++)
		if (route_fault(at))
			return explain(error, -EINVAL, "the route %.200s %s", at->pattern,
				       route_fault(at));
	if (!count)
		return explain(error, -EINVAL, "the HTTP server needs a route");
	routes->items = calloc(count, sizeof(*routes->items));
	while (routes->items && routes->count < count) {
		brant_http_route *route = &routes->items[routes->count];

		*route = options->routes[routes->count++];
		route->methods = copy_of(route->methods, &has_failed);
		route->pattern = copy_of(route->pattern, &has_failed);
		route->path = copy_of(route->path, &has_failed);
		route->entity = copy_of(route->entity, &has_failed);
		route->id = copy_of(route->id ?: "id", &has_failed);
		route->timeout_ns = route->timeout_ns ?: options->timeout_ns;
		if (!route->body_max_bytes)
			route->body_max_bytes = route->streams_body ? options->stream_max_bytes
								    : options->body_max_bytes;
	}
	return routes->items && !has_failed ? 0 : explain(error, -ENOMEM, "no memory for routes");
}

void routes_free(struct routes *routes)
{
	for (size_t i = 0; i < routes->count; i++) {
		free((void *)routes->items[i].methods);
		free((void *)routes->items[i].pattern);
		free((void *)routes->items[i].path);
		free((void *)routes->items[i].entity);
		free((void *)routes->items[i].id);
	}
	free(routes->items);
}

/* The end of @p request is borrowed to decode it. */
static bool is_literal(const char *word, size_t word_size, const char *segment, size_t size,
		       struct bytes *request)
{
	size_t mark = request->size;
	bool is_same;

	if (!memchr(segment, '%', size))
		return size == word_size && memcmp(word, segment, size) == 0;
	bytes_add_decoded(request, segment, size, false);
	is_same = request->size - mark == word_size + 1 &&
		  memcmp(bytes_data(request) + mark, word, word_size) == 0;
	request->size = mark;
	return is_same;
}

/* The path is split before it is decoded, so that "%2F" is only data. */
static bool fits(const char *pattern, const char *path, const char *end, struct bytes *request)
{
	while (*pattern && path < end) {
		size_t word_size = segment_size(++pattern);
		const char *segment = path + 1;

		path = *pattern == '*' ? end : memchr(segment, '/', end - segment) ?: end;
		if (*pattern == '*' || (*pattern == ':' && path > segment)) {
			bytes_add(request, &(char){ BRANT_HTTP_PARAM }, 1);
			bytes_add(request, pattern + 1, word_size - 1);
			bytes_add(request, "", 1);
			bytes_add_decoded(request, segment, path - segment, false);
		} else if (!is_literal(pattern, word_size, segment, path - segment, request)) {
			return false;
		}
		pattern += word_size;
	}
	return !*pattern && path == end;
}

static void allow(struct bytes *allowed, const char *method)
{
	if (allowed->size && text_lists(bytes_data(allowed), method, false))
		return;
	if (allowed->size && !allowed->has_failed) {
		allowed->size--;
		bytes_print(allowed, ", ");
	}
	bytes_add_string(allowed, method);
}

static void allow_all(struct bytes *allowed, const char *methods)
{
	for (size_t size; (size = next_method(&methods)); methods += size) {
		char method[METHOD_MAX] = "";

		memcpy(method, methods, size);
		allow(allowed, method);
		if (strcmp(method, "GET") == 0)
			allow(allowed, "HEAD");
	}
}

static bool takes(const brant_http_route *route, const char *method)
{
	return !route->methods || text_lists(route->methods, method, false) ||
	       (strcmp(method, "HEAD") == 0 && text_lists(route->methods, "GET", false));
}

const brant_http_route *routes_match(const struct routes *routes, const char *method,
				     const char *path, size_t size, struct bytes *request,
				     struct bytes *allowed)
{
	size_t mark = request->size;

	for (size_t i = 0; i < routes->count; i++) {
		const brant_http_route *route = &routes->items[i];

		if (fits(route->pattern, path, path + size, request)) {
			if (takes(route, method))
				return route;
			allow_all(allowed, route->methods);
		}
		request->size = mark;
	}
	return NULL;
}
