/* journal list, show, feed and verify. The daemon writes their lines. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/quantity.h"
#include "mgmt/config/text.h"
#include "mgmt/control/spelling.h"

static bool print_line(struct client *client, const struct frame *frame, void *is_json)
{
	char *line = strndup(frame->data, frame->size);

	if (!line) {
		failure_set(&client->failure, "no_memory", "out of memory");
		return false;
	}
	puts(*(bool *)is_json ? line : text_make_printable(line));
	free(line);
	return true;
}

/* It takes @p parameters. */
static enum exit_status print_lines(struct client *client, const struct invocation *invocation,
				    json_t *parameters)
{
	bool is_json = invocation->json;

	json_object_set_new(parameters, "json", json_boolean(is_json));
	return client_request(client, invocation, parameters)
		       ?: client_take_all(client, invocation, print_line, &is_json);
}

static enum exit_status run_lines(const struct invocation *invocation, json_t *parameters)
{
	struct client client;
	enum exit_status status = print_lines(&client, invocation, parameters);

	if (status != STATUS_DONE)
		failure_report(&client.failure, invocation);
	client_close(&client);
	return status;
}

static enum exit_status run_list(const struct invocation *invocation)
{
	return run_lines(invocation, json_object());
}

/* Spell the argument as JSON can carry it. @return false once it has complained. */
static bool respell(const struct invocation *invocation, bool is_tag, char text[SPELLING_BYTES])
{
	const char *what = is_tag ? "a tag" : "an id";
	int max_bytes = is_tag ? BRANT_TAG_MAX : BRANT_JOURNAL_ID_MAX;
	char bytes[BRANT_JOURNAL_ID_MAX];
	int size = spelling_read(invocation->arguments[0], bytes, max_bytes);

	if (size == -EINVAL)
		text_complain("in %s, a backslash begins \\xNN; write \\x5c for a backslash", what);
	else if (size <= 0)
		text_complain("%s has 1 to %d bytes", what, max_bytes);
	else if (is_tag && memchr(bytes, '\0', size))
		text_complain("a tag has no NUL");
	else
		return spell((brant_bytes){ bytes, size }, text);
	return false;
}

static enum exit_status run_show(const struct invocation *invocation)
{
	const char *given = option_text(invocation, "from");
	char id[SPELLING_BYTES];
	uint64_t from = 0;

	if (!respell(invocation, false, id))
		return STATUS_USAGE;
	if (given)
		quantity_parse(QUANTITY_COUNT, given, &from);
	if (given && (!from || from > INT64_MAX)) {
		text_complain("--from takes a sequence number, from 1");
		return STATUS_USAGE;
	}
	return run_lines(invocation, json_pack("{s:s, s:I}", "key", id, "from", (json_int_t)from));
}

static enum exit_status run_feed(const struct invocation *invocation)
{
	const char *after = option_text(invocation, "after");
	char tag[SPELLING_BYTES];
	brant_offset offset;

	if (!respell(invocation, true, tag))
		return STATUS_USAGE;
	if (after && !offset_read(after, &offset)) {
		text_complain("--after takes an offset as --json prints it: 64 hexadecimal digits");
		return STATUS_USAGE;
	}
	return run_lines(invocation, json_pack("{s:s, s:s*, s:b}", "key", tag, "after", after,
					       "follow", option_is_given(invocation, "follow")));
}

static enum exit_status run_verify(const struct invocation *invocation)
{
	struct client client;
	enum exit_status status = print_lines(&client, invocation, json_object());
	bool has_problems = integer_at(client.result, "problems");

	status = client_conclude(&client, invocation, status, table_print);
	return status ?: has_problems ? STATUS_FAILED : STATUS_DONE;
}

const struct cli_command cli_journal_commands[] = {
	{ "journal list", "", 0, "List the ids that have events", run_list,
	  .examples = "brantctl journal list" },
	{ "journal show", "ID [--from N]", 1, "Show the events of an id", run_show,
	  .details = "--from begins at that event.",
	  .examples = "brantctl journal show counter/visits\n"
		      "brantctl journal show counter/visits --from 1000" },
	{ "journal feed", "TAG [--after OFFSET] [--follow]", 1, "Show the events with a tag",
	  run_feed,
	  .details = "--after goes on from an offset that an earlier feed printed. With --follow "
		     "it waits for new events.",
	  .examples = "brantctl journal feed deposits --follow" },
	{ "journal verify", "", 0, "Name what is damaged or missing", run_verify,
	  .details = "It reads every history and snapshot, and exits 1 if any is damaged.",
	  .examples = "brantctl journal verify" },
	{ 0 },
};
