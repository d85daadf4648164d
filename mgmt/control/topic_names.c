#include "mgmt/control/topic_names.h"

bool need_topic_name(struct connection *connection, const char *what, const char *name)
{
	size_t size = strlen(name);

	if (size && size <= BRANT_TOPIC_NAME_MAX)
		return true;
	connection_fail(connection, "bad_name", "a %s's name has 1 to %d bytes, and this has %zu",
			what, BRANT_TOPIC_NAME_MAX, size);
	return false;
}
