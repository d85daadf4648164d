/* What the public calls share, and the reading of an outcome. */
#include "protocol.h"
#include "../explain.h"
#include "../sized.h"

#include <errno.h>
#include <strings.h>
#include <sys/param.h>

int take_options(void *own, size_t own_size, const void *given, size_t size, brant_error *error)
{
	if (!sized_copy(own, own_size, given, size))
		return explain(error, -ENOTSUP, "an option is set that this Brant lacks");
	return 0;
}

bool brant_fetched_next_header(const struct brant_fetched *fetched, const char **name,
			       const char **value)
{
	const char *first = fetched->body + fetched->body_size + 1;
	const char *next = *value ? *value + strlen(*value) + 1 : first;

	if (next >= first + fetched->headers_size)
		return false;
	*name = next;
	*value = next + strlen(next) + 1;
	return true;
}

const char *brant_fetched_header(const struct brant_fetched *fetched, const char *name)
{
	const char *value = NULL;
	const char *found;

	while (brant_fetched_next_header(fetched, &found, &value))
		if (strcasecmp(found, name) == 0)
			return value;
	return NULL;
}
