/* What every connector does with its caller's options. */
#ifndef BRANT_CONNECTORS_OPTIONS_H
#define BRANT_CONNECTORS_OPTIONS_H

#include <errno.h>
#include <string.h>
#include <sys/param.h>

#include <brant/connector.h>

#include "../sized.h"

#define LABEL_MAX 96

/* The caller may have been compiled with a shorter struct, or a longer one. */
static inline bool options_take(brant_graph *graph, void *options, size_t size, const void *given,
				size_t given_size)
{
	if (sized_copy(options, size, given, given_size))
		return true;
	brant_graph_fail(graph, -ENOTSUP, "a connector's option needs a newer Brant");
	return false;
}

static inline const char *options_copy_text(brant_graph *graph, const char *text)
{
	return text ? brant_graph_copy(graph, text, strlen(text) + 1) : NULL;
}

#endif
