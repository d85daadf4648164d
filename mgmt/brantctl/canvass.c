/* Questions to every node. */
#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/config/text.h"

enum exit_status client_canvass(struct client *client, const struct invocation *invocation,
				const char *topic, json_t *question, const char *only)
{
	return client_canvass_within(client, invocation, topic, question, only, TIME_NEVER);
}

enum exit_status client_canvass_within(struct client *client, const struct invocation *invocation,
				       const char *topic, json_t *question, const char *only,
				       uint64_t patience_ns)
{
	json_t *whole,
		*request =
			json_pack("{s:s, s:s, s:o*, s:o*, s:I}", "command", "canvass", "topic",
				  topic, "question", question, "node",
				  only ? json_string(only) ?: json_string("") : NULL, "patience_ns",
				  (json_int_t)MIN(patience_ns, invocation->timeout_ns / 2));
	enum exit_status status = client_request(client, invocation, request);

	whole = client->result;
	client->result = json_incref(json_object_get(whole, "nodes"));
	json_decref(whole);
	return status;
}

unsigned canvass_report_silent(const json_t *rows)
{
	unsigned count = 0;
	const json_t *row;
	size_t i;

	json_array_foreach(rows, i, row) {
		if (json_object_get(row, "answer"))
			continue;
		text_complain("%s gave no answer: %s",
			      json_string_value(json_object_get(row, "node")),
			      json_string_value(json_object_get(row, "error")) ?: "no_memory");
		count++;
	}
	return count;
}
