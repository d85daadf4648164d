#include "mgmt/brantctl/watching.h"

#include "dataplane/clock.h"

/* The daemon times the request itself, and says what it was waiting for. */
#define GRACE_NS BRANT_SECONDS(1)

enum exit_status client_locate(struct client *client, const struct invocation *invocation,
			       const char *target, uint64_t timeout_ns)
{
	json_t *request = json_pack("{s:s, s:s, s:I}", "command", "locate", "target", target,
				    "timeout_ns", (json_int_t)timeout_ns);
	enum exit_status status = client_call(client, invocation, request,
					      clock_now_ns(NULL) + timeout_ns + GRACE_NS);

	json_decref(request);
	return status;
}

char *word_silence(const json_t *row, char words[SILENCE_BYTES])
{
	const char *actor = text_at(row, "actor"), *message = text_at(row, "message_type");
	double length_ms = json_number_value(json_object_get(row, "length_ms"));
	char length[64] = "";

	if (length_ms > 0)
		snprintf(length, sizeof(length), ", for %.1f s so far", length_ms / 1000);
	snprintf(words, SILENCE_BYTES, "%s is %s%s%s%s%s%s", text_at(row, "worker"),
		 text_at(row, "state"), *actor ? " in " : "", actor,
		 *message ? " on the message " : "", message, length);
	return words;
}
