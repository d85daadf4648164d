#include "mgmt/control/answer.h"

#include <stdlib.h>

#include "actors/types/json.h"
#include "actors/types/registry.h"
#include "dataplane/error.h"
#include "mgmt/node/journal.h"

void answer_with_reason(struct answer *answer, brant_reason reason)
{
	*answer = (struct answer){ .is_known = true, .is_failure = true, .reason = reason };
}

/* Takes @p text. */
static void answer_with_text(struct answer *answer, struct connection *connection, char *text,
			     size_t size)
{
	if (!connection_charge(connection, size)) {
		free(text);
		answer_with_reason(answer, BRANT_REASON_OVER_BUDGET);
		return;
	}
	answer->is_known = true;
	answer->text = text;
	answer->size = size;
}

void answer_with_failure(struct answer *answer, struct connection *connection, const char *reason,
			 const char *detail)
{
	char *text;
	int size = asprintf(&text, "%s %s", reason, detail);

	answer_with_reason(answer, BRANT_REASON_OVER_BUDGET);
	if (size >= 0)
		answer_with_text(answer, connection, text, size);
}

/* The NUL that ends an identity's path would show in the JSON, and spoil it as a target. */
static size_t shown_size(const brant_msg *msg)
{
	const struct brant_identity *identity = BRANT_AS(msg, brant_identity);
	size_t head_size = offsetof(struct brant_identity, path);

	return identity ? head_size + strnlen(identity->path, msg->size - head_size) : msg->size;
}

void answer_with_outcome(struct answer *answer, struct connection *connection, const brant_msg *msg)
{
	const brant_config *config = connection->node->config;
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);
	const brant_message_type *type =
		type_by_id(system_types(connection->node->system), msg->type);
	brant_error error;
	size_t size;
	char *text;

	if (failed && failed->reason == BRANT_REASON_JOURNAL_UNAVAILABLE && !config->journal &&
	    !config->data_dir && !config->seeds.count && !config->peers.count) {
		answer_with_failure(answer, connection, brant_reason_name(failed->reason),
				    NO_JOURNAL_ADVICE);
	} else if (failed) {
		answer_with_reason(answer, failed->reason);
	} else if (!type) {
		error_format(&error,
			     "the reply has the type 0x%x, which this node does not know; "
			     "load its module here too",
			     msg->type);
		answer_with_failure(answer, connection, "unknown_type", error.text);
	} else if (payload_to_json(type, brant_msg_data(msg), shown_size(msg), &text, &size,
				   &error) < 0) {
		answer_with_failure(answer, connection, "bad_reply", error.text);
	} else {
		answer_with_text(answer, connection, text, size);
	}
}

void answer_put(const struct answer *answer, struct connection *connection)
{
	char text[256] = "unknown_reason a newer node gave a reason that this one does not know";

	if (answer->text || !answer->is_failure) {
		connection_put(connection, answer->is_failure ? FRAME_FAILURE : FRAME_ITEM,
			       answer->text, answer->size);
		return;
	}
	if (brant_reason_name(answer->reason))
		snprintf(text, sizeof(text), "%s %s", brant_reason_name(answer->reason),
			 brant_reason_text(answer->reason));
	connection_put(connection, FRAME_FAILURE, text, strlen(text));
}

void answer_forget(struct answer *answer, struct connection *connection)
{
	connection_refund(connection, answer->size);
	free(answer->text);
	*answer = (struct answer){ 0 };
}
