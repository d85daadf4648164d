/* The events command: the members as they are, and then each change. */
#include <stdlib.h>

#include "mgmt/control/command.h"

/* Past this, a client loses changes until it has caught up, and then gets the present again. */
#define BACKLOG_MAX_BYTES KIB(256)

struct follower {
	uint64_t lost_count;
	bool is_interrupted;
};

static json_t *json_now(void)
{
	char seconds[sizeof("2000-01-01T00:00:00")] = "";
	struct timespec now;
	struct tm date;

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(seconds, sizeof(seconds), "%FT%T", gmtime_r(&now.tv_sec, &date));
	return json_sprintf("%s.%03uZ", seconds, (unsigned)(now.tv_nsec / BRANT_MS(1)));
}

/* It takes @p details. */
static void put_event(struct connection *connection, const char *kind, json_t *details)
{
	json_t *event = json_pack("{s:o, s:s}", "time", json_now(), "event", kind);

	if (json_object_update_new(event, details) < 0) {
		json_decref(event);
		event = NULL;
	}
	connection_put_json(connection, FRAME_ITEM, event);
}

static void put_present(struct connection *connection)
{
	const struct member_view *view = cluster_view(connection->node->cluster);

	for (unsigned i = 0; i < view->count; i++)
		put_event(connection, "present", describe_member(&view->members[i]));
}

static void tell_followers(void *control, enum member_change change, const brant_member *member)
{
	static const char *const kinds[] = { [MEMBER_CHANGE_STATUS] = "status",
					     [MEMBER_CHANGE_REACHABILITY] = "reachability",
					     [MEMBER_CHANGE_LEADER] = "leader" };
	struct connection *at = NULL;

	while ((at = connection_next_running(control, event_commands, at))) {
		struct follower *follower = at->state;

		if (follower->lost_count || bytes_size(&at->out) >= BACKLOG_MAX_BYTES)
			follower->lost_count++;
		else
			put_event(at, kinds[change], describe_member(member));
		connection_wake(at);
	}
}

static void start_events(struct connection *connection, const json_t *request)
{
	struct cluster *cluster = connection->node->cluster;

	if (flag_at(request, "follow")) {
		connection->state = calloc(1, sizeof(struct follower));
		if (!connection->state) {
			connection_answer(connection, NULL);
			return;
		}
		cluster_observe(cluster, tell_followers, connection->control);
	}
	connection_answer(connection, json_pack("{s:o}", "why_empty", explain_emptiness(cluster)));
	put_present(connection);
	if (!connection->state)
		connection_answer(connection, json_object());
}

static void advance_events(struct connection *connection)
{
	struct follower *follower = connection->state;

	if (follower->lost_count && (!bytes_size(&connection->out) || follower->is_interrupted)) {
		put_event(connection, "lost",
			  json_pack("{s:I}", "count", (json_int_t)follower->lost_count));
		follower->lost_count = 0;
		put_present(connection);
	}
	if (follower->is_interrupted) {
		connection_answer(connection, json_object());
		connection_finish(connection);
	}
}

static void interrupt_events(struct connection *connection)
{
	((struct follower *)connection->state)->is_interrupted = true;
	connection_wake(connection);
}

const struct command event_commands[] = {
	{ "events", start_events, advance_events, interrupt_events, connection_free_state },
	{ 0 },
};
