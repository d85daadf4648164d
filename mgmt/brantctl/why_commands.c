/* why: what went wrong, from the records of the running nodes or from one node's file. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <unistd.h>

#include "actors/diagnosis/record_file.h"
#include "dataplane/clock.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/findings.h"
#include "mgmt/config/text.h"
#include "mgmt/control/excerpt.h"

static json_t *describe_finding(const struct finding *finding)
{
	char words[WORDS_BYTES];
	json_t *row = json_pack("{s:s}", "node", finding->witness->name);

	json_object_set_new(row, "time", json_words(word_time(finding->first_us, words)));
	json_object_set_new(row, "last_time", json_words(word_time(finding->last_us, words)));
	set_integer(row, "count", finding_number(finding, "count"));
	json_object_set_new(row, "kind", json_words(finding_text(finding, "kind")));
	json_object_set_new(row, "reason", json_words(finding_text(finding, "reason")));
	json_object_set_new(row, "target",
			    json_words(word_party(finding, &finding->target, words)));
	json_object_set_new(row, "sender",
			    json_words(*finding->sender.ref
					       ? word_party(finding, &finding->sender, words)
					       : ""));
	json_object_set_new(row, "message_type", json_words(finding_text(finding, "message_type")));
	json_object_set_new(row, "length_ms",
			    finding->length_ms < 0 ? json_null()
						   : json_integer(finding->length_ms));
	json_object_set_new(row, "ongoing", json_boolean(finding_is(finding, "ongoing")));
	json_object_set_new(row, "mixed", json_boolean(finding_is(finding, "mixed")));
	json_object_set_new(row, "related", json_boolean(!finding->is_direct));
	json_object_set_new(row, "what", json_words(word_event(finding, words)));
	json_object_set_new(row, "cause", json_words(word_cause(finding, words)));
	json_object_set_new(row, "remedy", json_words(remedy_for(finding)));
	return row;
}

/* Takes the @p rows of a canvass. @return NULL without memory. */
static json_t *draw_conclusions(json_t *rows, const char *target)
{
	json_t *incidents = json_array(), *silent = json_array(), *row;
	struct findings findings;
	bool is_read = findings_open(&findings, rows);
	uint64_t left_out = 0;
	size_t i;

	findings_explain(&findings, target);
	for (i = 0; i < findings.count; i++)
		if (findings.items[i].is_shown)
			json_array_append_new(incidents, describe_finding(&findings.items[i]));
	findings_close(&findings);
	json_array_foreach(rows, i, row) {
		const json_t *answer = json_object_get(row, "answer");

		left_out += integer_at(answer, "left_out");
		if (!answer)
			json_array_append(silent, row);
	}
	json_decref(rows);
	return json_pack("{s:o, s:o, s:o}", "incidents", incidents, "left_out",
			 is_read ? json_integer((json_int_t)left_out) : NULL, "silent", silent);
}

/* Each remedy is given once. */
static void print_incident(const json_t *row, json_t *remedies)
{
	json_int_t count = integer_at(row, "count");
	const char *remedy = text_at(row, "remedy");

	print_safely("%s %s: %s", text_at(row, "time"), text_at(row, "node"), text_at(row, "what"));
	if (count > 1)
		print_safely("    count:  %" JSON_INTEGER_FORMAT ", until %s", count,
			     text_at(row, "last_time"));
	if (*text_at(row, "cause"))
		print_safely("    cause:  %s", text_at(row, "cause"));
	if (*remedy && !json_object_get(remedies, remedy))
		print_safely("    remedy: %s", remedy);
	json_object_set_new(remedies, remedy, json_true());
}

static void print_conclusions(json_t *result)
{
	json_int_t left_out = integer_at(result, "left_out");
	json_t *incidents = json_object_get(result, "incidents"), *remedies = json_object(), *row;
	size_t i;

	json_array_foreach(incidents, i, row)
		print_incident(row, remedies);
	json_decref(remedies);
	if (!json_array_size(incidents))
		puts("Nothing is on record.");
	if (left_out)
		printf("%" JSON_INTEGER_FORMAT
		       " older incidents were left out; raise --limit, or name a target.\n",
		       left_out);
}

static void offer(void *excerpt, unsigned slot, const struct incident *incident)
{
	(void)slot;
	excerpt_offer(excerpt, incident);
}

static int read_record(const char *path, struct excerpt *excerpt, struct record_summary *summary)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	bool is_running;
	int rc;

	if (fd < 0)
		return -errno;
	is_running = record_file_is_locked(fd);
	rc = record_file_read(fd, is_running, offer, excerpt, summary);
	close(fd);
	if (rc == 0 && !is_running && !summary->has_stopped)
		excerpt_offer(excerpt, &(struct incident){ .kind = INCIDENT_KILLED,
							   .serial = INT64_MAX,
							   .first_ns = summary->written_ns,
							   .last_ns = clock_date_ns(),
							   .count = 1,
							   .worker = INCIDENT_NO_WORKER });
	return rc;
}

/* As if the folder's node had answered a canvass. */
static enum exit_status ask_folder(struct client *client, const char *folder, json_t *question)
{
	struct record_summary summary = { 0 };
	struct excerpt excerpt;
	char path[PATH_MAX];
	int rc;

	snprintf(path, sizeof(path), "%s/" RECORD_FILE_NAME, folder);
	excerpt_open(&excerpt, question, clock_date_ns());
	rc = read_record(path, &excerpt, &summary);
	*client = (struct client){ .fd = -1 };
	client->result =
		json_pack("[{s:o, s:o}]", "node", json_any_text(summary.node, strlen(summary.node)),
			  "answer", excerpt_close(&excerpt));
	json_decref(question);
	if (summary.damaged_slots)
		text_complain("%s has %u damaged entries, which are passed over", path,
			      summary.damaged_slots);
	if (rc == 0)
		return STATUS_DONE;
	failure_set(&client->failure, "no_record", "cannot read %s: %s%s", path,
		    record_file_problem(rc),
		    rc == -EACCES                     ? "; run as the daemon's user"
		    : rc == -ENOENT || rc == -ENOTDIR ? "; name the data_dir of a node that has run"
						      : "");
	return STATUS_FAILED;
}

static bool check_usage(const struct invocation *invocation, const char *target)
{
	json_t *text = json_string(target ?: "");
	bool is_text = text != NULL;
	struct path path;

	json_decref(text);
	if (target && !(is_text && path_parse(target, strlen(target), &path)))
		text_complain("'%s' is no target; write /user/NAME, /sharded/TYPE/ID, "
			      "brant://NODE/user/NAME or, for a whole node, brant://NODE/",
			      target);
	else if (option_is_given(invocation, "data-dir") && option_is_given(invocation, "node"))
		text_complain("--data-dir reads one node's record, so leave --node out");
	else
		return true;
	return false;
}

/* Add a silent row for the node that @p target names, unless it was asked. @return Whether so. */
static bool add_unasked_node(json_t *rows, const char *target)
{
	char name[BRANT_PATH_MAX];
	struct path path;
	json_t *row;
	size_t i;

	if (!target || !path_parse(target, strlen(target), &path) || !path.node_size)
		return false;
	snprintf(name, sizeof(name), "%.*s", (int)path.node_size, path.node);
	json_array_foreach(rows, i, row) {
		const json_t *answer = json_object_get(row, "answer");

		/* A silent node may have any address. */
		if (!strcmp(text_at(row, "node"), name) ||
		    (answer ? !strcmp(text_at(answer, "address"), name) : !!strchr(name, ':')))
			return false;
	}
	json_array_append_new(rows, json_pack("{s:s, s:s}", "node", name, "error", "unknown_node"));
	text_complain("%s is no member or peer now, so its own record is missing; if it has died, "
		      "run 'brantctl why --data-dir DIR' on its machine",
		      name);
	return true;
}

static enum exit_status run_why(const struct invocation *invocation)
{
	const char *target = invocation->argument_count ? invocation->arguments[0] : NULL;
	const char *folder = option_text(invocation, "data-dir");
	uint64_t ago_ns = 0, limit = EXCERPT_DEFAULT_LIMIT;
	enum exit_status status;
	struct client client;
	json_t *question;
	bool is_partial;

	if (!check_usage(invocation, target) || !option_duration(invocation, "since", &ago_ns) ||
	    !option_number(invocation, "limit", 1, EXCERPT_LIMIT_MAX, &limit))
		return STATUS_USAGE;
	question = json_pack("{s:s*, s:I, s:I}", "target", target, "ago_ns", (json_int_t)ago_ns,
			     "limit", (json_int_t)limit);
	status = folder ? ask_folder(&client, folder, question)
			: client_canvass(&client, invocation, "why", question,
					 option_text(invocation, "node"));
	is_partial = canvass_report_silent(client.result);
	if (status == STATUS_DONE && !folder && !option_is_given(invocation, "node"))
		is_partial |= add_unasked_node(client.result, target);
	client.result = draw_conclusions(client.result, target);
	if (status == STATUS_DONE && !client.result) {
		failure_set(&client.failure, "no_memory", "out of memory");
		status = STATUS_FAILED;
	}
	status = client_conclude(&client, invocation, status, print_conclusions);
	return is_partial ? STATUS_FAILED : status;
}

const struct cli_command cli_why_commands[] = {
	{ "why", "[TARGET] [--since TIME] [--limit N] [--node NODE] [--data-dir DIR]", 1,
	  "Show what went wrong, its cause and its remedy", run_why,
	  .details = "It reads the record of this node, its members and its peers, in time order, "
		     "and exits 1 if one does not answer. With a TARGET it shows what names that "
		     "actor or one below it, and what explains its trouble: a stall of its worker, "
		     "its node's link, the journal. --since looks back only that far. --limit is "
		     "the most from each node, 100 by default and up to 500. --node asks that node "
		     "alone. --data-dir reads a node's folder instead, and needs no daemon.",
	  .examples = "brantctl why --since 10m\n"
		      "brantctl why /sharded/counter/7\n"
		      "brantctl why --data-dir /var/lib/brant" },
	{ 0 },
};
