/* The table of routes, and the matching of a path against it. */
#ifndef REMOTING_EDGE_HTTP_ROUTES_H
#define REMOTING_EDGE_HTTP_ROUTES_H

#include "text.h"

struct routes {
	brant_http_route *items; /* With strings of their own, and every default filled in. */
	size_t count;
};

/** Check and copy the routes of @p options. Free them even after a failure. */
int routes_copy(struct routes *routes, const brant_http_options *options, brant_error *error);
void routes_free(struct routes *routes);

/**
 * Find the route for a @p path whose escapes are right, and add its parameters to @p request.
 * Without one, @p allowed gets the methods that the path has, as a string, or stays empty.
 */
const brant_http_route *routes_match(const struct routes *routes, const char *method,
				     const char *path, size_t size, struct bytes *request,
				     struct bytes *allowed);

#endif
