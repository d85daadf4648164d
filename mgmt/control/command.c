/* Reads a request and finds its command. */
#include "mgmt/control/command.h"

#include <inttypes.h>
#include <stdlib.h>

#include "dataplane/clock.h"
#include "mgmt/config/secrets.h"
#include "mgmt/control/spelling.h"

#define LIST_GROUP(name) name##_commands,
static const struct command *const groups[] = { COMMAND_GROUPS(LIST_GROUP) };

json_t *json_text(const char *text)
{
	json_t *value = text && *text ? json_string(text) : json_null();
	char plain[BRANT_PATH_MAX];

	if (value)
		return value;
	snprintf(plain, sizeof(plain), "%s", text);
	for (char *at = plain; *at; at++)
		if (*at & 0x80)
			*at = '?';
	return json_string(plain);
}

json_t *json_without_secrets(const char *text)
{
	char *copy = text ? secrets_hide(text) : NULL;
	json_t *shown = json_text(copy);

	free(copy);
	return shown;
}

json_t *json_address(struct net_address address)
{
	char text[NET_ADDRESS_TEXT_BYTES];

	return json_string(net_address_format(address, text));
}

json_t *json_incarnation(uint64_t incarnation)
{
	return incarnation ? json_sprintf("%" PRIx64, incarnation) : json_null();
}

json_t *json_time(time_t time)
{
	char text[sizeof("2000-01-01T00:00:00Z")] = "";
	struct tm date;

	strftime(text, sizeof(text), "%FT%TZ", gmtime_r(&time, &date));
	return json_string(text);
}

json_t *json_spelling(brant_bytes bytes)
{
	char text[SPELLING_BYTES];

	return json_string(spell(bytes, text));
}

json_t *json_moment(uint64_t at_ns)
{
	uint64_t ago_ns = clock_now_ns(NULL) - at_ns;

	return json_time((time_t)((clock_date_ns() - ago_ns) / BRANT_SECONDS(1)));
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_COUNT(groups); i++)
		for (const struct command *command = groups[i]; command->name; command++)
			if (!strcmp(command->name, name))
				return command;
	return NULL;
}

const struct command *command_dispatch(struct connection *connection, const struct frame *frame)
{
	json_t *request = json_loadb(frame->data, frame->size, 0, NULL);
	const struct command *command = NULL;
	const char *name;
	int version;

	if (frame->kind != FRAME_REQUEST ||
	    json_unpack(request, "{s:i, s:s}", "version", &version, "command", &name) < 0) {
		connection_fail(connection, "bad_request", "that is not a request; use brantctl");
	} else {
		command = version == CONTROL_VERSION ? find_command(name) : NULL;
		if (command)
			command->start(connection, request);
		else
			connection_fail(connection, "unknown_command",
					"this daemon is Brant %s and has no such command; use the "
					"brantctl that came with it",
					brant_version());
	}
	json_decref(request);
	return command;
}
