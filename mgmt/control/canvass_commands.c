/* The command that puts a question to every node, and gives brantctl all the answers. */
#include <errno.h>

#include "mgmt/canvass/canvass.h"
#include "mgmt/control/command.h"

static void wake(void *connection)
{
	connection_wake(connection);
}

static void start_canvass(struct connection *connection, const json_t *request)
{
	struct canvass_plan plan = {
		.topic = text_at(request, "topic"),
		.question = json_incref(json_object_get(request, "question")),
		.only = json_string_value(json_object_get(request, "node")),
		.timeout_ns =
			MIN((uint64_t)integer_at(request, "patience_ns"), CANVASS_PATIENCE_NS),
		.done = wake,
		.argument = connection,
	};
	struct canvass *canvass;
	int rc = canvass_start(connection->node, connection->ctx, &plan, &canvass);

	connection->state = canvass;
	if (rc == -ENOENT)
		connection_fail(
			connection, "unknown_node",
			"no member or peer has that name or address; 'brantctl peers' lists them");
	else if (rc == -EMSGSIZE)
		connection_fail(
			connection, "too_large",
			"a question to other nodes holds at most %d bytes; shorten the target",
			CANVASS_QUESTION_MAX_BYTES);
	else if (rc < 0)
		connection_answer(connection, NULL);
}

static void conclude(struct connection *connection)
{
	connection_answer(connection,
			  json_pack("{s:o}", "nodes", canvass_finish(connection->state)));
	connection->state = NULL;
	connection_finish(connection);
}

static void advance_canvass(struct connection *connection)
{
	if (canvass_is_done(connection->state))
		conclude(connection);
}

static void interrupt_canvass(struct connection *connection)
{
	conclude(connection);
	connection_wake(connection);
}

static void end_canvass(struct connection *connection)
{
	json_decref(canvass_finish(connection->state));
}

const struct command canvass_commands[] = {
	{ "canvass", start_canvass, advance_canvass, interrupt_canvass, end_canvass },
	{ 0 },
};
