/* The values of options and arguments. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/util.h"
#include "mgmt/brantctl/command.h"
#include "mgmt/config/quantity.h"
#include "mgmt/config/text.h"

#define DURATION_MAX_NS BRANT_SECONDS(1000000000)

const char *option_text(const struct invocation *invocation, const char *name)
{
	for (unsigned i = 0; i < invocation->option_count; i++)
		if (!strcmp(invocation->options[i].name, name))
			return invocation->options[i].value;
	return NULL;
}

bool argument_number(const char *name, const char *text, uint64_t least, uint64_t most,
		     uint64_t *number)
{
	if (quantity_parse(QUANTITY_COUNT, text, number) == 0 && *number >= least &&
	    *number <= most)
		return true;
	text_complain("%s is a whole number from %" PRIu64 " to %" PRIu64, name, least, most);
	return false;
}

bool option_number(const struct invocation *invocation, const char *name, uint64_t least,
		   uint64_t most, uint64_t *number)
{
	const char *text = option_text(invocation, name);
	char flag[OPTION_NAME_BYTES + 2];

	snprintf(flag, sizeof(flag), "--%s", name);
	return !text || !*text || argument_number(flag, text, least, most, number);
}

uint64_t argument_duration_ns(const char *text)
{
	char *end;
	double seconds = strtod(text, &end);
	uint64_t duration_ns = 0;

	if (*end)
		quantity_parse(QUANTITY_DURATION, text, &duration_ns);
	else if (seconds > 0)
		duration_ns = (uint64_t)MIN(seconds * 1e9, (double)DURATION_MAX_NS);
	return MIN(duration_ns, DURATION_MAX_NS);
}

bool option_duration(const struct invocation *invocation, const char *name, uint64_t *duration_ns)
{
	const char *text = option_text(invocation, name);

	if (!text || (*duration_ns = argument_duration_ns(text)))
		return true;
	text_complain("--%s takes a time above 0, such as 30, 250ms or 5min", name);
	return false;
}
