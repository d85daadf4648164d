/* dead-letters: their counts by reason with samples, or each as it comes. */
#include <inttypes.h>

#include "actors/diagnosis/recorder.h"
#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/findings.h"

#define DEFAULT_SAMPLES 3
#define POLL_NS BRANT_MS(250)
#define LOOK_BACK_NS BRANT_SECONDS(5)

static void add_to(json_t *row, const char *key, uint64_t amount)
{
	set_integer(row, key, (json_int_t)(integer_at(row, key) + amount));
}

/* The member @p key of @p object, which is made if need be. */
static json_t *section_of(json_t *object, const char *key)
{
	if (!json_object_get(object, key))
		json_object_set_new(object, key, json_object());
	return json_object_get(object, key);
}

static json_t *describe_sample(const struct finding *sample)
{
	char time[WORDS_BYTES], target[WORDS_BYTES], sender[WORDS_BYTES], what[WORDS_BYTES];

	return json_pack("{s:s, s:s, s:s, s:o, s:o, s:s, s:I, s:s, s:s, s:b, s:o}", "node",
			 sample->witness->name, "time", word_time(sample->first_us, time), "reason",
			 finding_text(sample, "reason"), "target",
			 json_words(word_party(sample, &sample->target, target)), "sender",
			 json_words(word_party(sample, &sample->sender, sender)), "message_type",
			 finding_text(sample, "message_type"), "size_bytes",
			 (json_int_t)finding_number(sample, "size"), "payload",
			 finding_text(sample, "payload"), "payload_form",
			 finding_text(sample, "payload_form"), "payload_is_cut",
			 finding_is(sample, "payload_is_cut"), "what",
			 json_words(word_event(sample, what)));
}

static void print_sample(const json_t *row, const char *indent)
{
	print_safely("%s%s %s: %s", indent, text_at(row, "time"), text_at(row, "node"),
		     text_at(row, "what"));
	print_safely("%s    %" JSON_INTEGER_FORMAT " bytes, as %s: %s%s", indent,
		     integer_at(row, "size_bytes"), text_at(row, "payload_form"),
		     text_at(row, "payload"), flag_at(row, "payload_is_cut") ? "..." : "");
}

static json_t *group_of(json_t *groups, const char *name)
{
	brant_reason reason = reason_by_name(name);

	if (!json_object_get(groups, name))
		json_object_set_new(groups, name,
				    json_pack("{s:s, s:i, s:o, s:o, s:[]}", "reason", name, "count",
					      0, "meaning", json_words(meaning_of_reason(reason)),
					      "remedy", json_words(remedy_for_reason(reason)),
					      "samples"));
	return json_object_get(groups, name);
}

static json_t *group_by_reason(const struct findings *findings, json_t *rows)
{
	json_t *groups = json_object(), *list = json_array(), *silent = json_array(), *row, *value;
	const char *reason;
	uint64_t total = 0;
	size_t i;

	json_array_foreach(rows, i, row) {
		json_t *answer = json_object_get(row, "answer");

		if (!answer)
			json_array_append(silent, row);
		json_object_foreach(json_object_get(answer, "counts"), reason, value) {
			add_to(group_of(groups, reason), "count", json_integer_value(value));
			total += json_integer_value(value);
		}
	}
	for (i = 0; i < findings->count; i++)
		json_array_append_new(
			json_object_get(
				group_of(groups, finding_text(&findings->items[i], "reason")),
				"samples"),
			describe_sample(&findings->items[i]));
	json_object_foreach(groups, reason, value)
		json_array_append(list, value);
	json_decref(groups);
	return json_pack("{s:I, s:o, s:o}", "total", (json_int_t)total, "reasons", list, "silent",
			 silent);
}

static void print_groups(json_t *result)
{
	json_t *groups = json_object_get(result, "reasons"), *group, *sample;
	size_t i, j;

	json_array_foreach(groups, i, group) {
		print_safely("%s: %" JSON_INTEGER_FORMAT " (%s)", text_at(group, "reason"),
			     integer_at(group, "count"), text_at(group, "meaning"));
		json_array_foreach(json_object_get(group, "samples"), j, sample)
			print_sample(sample, "  ");
		if (*text_at(group, "remedy"))
			print_safely("  remedy: %s", text_at(group, "remedy"));
	}
	if (!json_array_size(groups))
		puts("There are no dead letters.");
}

static enum exit_status ask_nodes(struct client *client, const struct invocation *invocation,
				  uint64_t limit, uint64_t ago_ns)
{
	const char *only = option_text(invocation, "node");

	return client_canvass(
		client, invocation, "dead_letters",
		json_pack("{s:I, s:I}", "limit", (json_int_t)limit, "ago_ns", (json_int_t)ago_ns),
		only);
}

static void emit(const struct invocation *invocation, json_t *row)
{
	if (invocation->json) {
		print_json_line(row);
	} else if (json_object_get(row, "skipped")) {
		print_safely("%s: skipped %" JSON_INTEGER_FORMAT " more: %s", text_at(row, "node"),
			     integer_at(row, "skipped"), text_at(row, "reason"));
	} else {
		print_sample(row, "");
	}
	json_decref(row);
}

/*
 * For each node and reason, an account has the `serial` of the last sample, the dead letters that
 * were `counted` a poll ago and those `told` of. A sample comes a moment after its count, so only
 * what was counted a poll ago can be called skipped.
 */
static void settle(const struct invocation *invocation, json_t *accounts,
		   const struct witness *node, bool is_first)
{
	const char *reason;
	json_t *count;

	json_object_foreach(json_object_get(node->answer, "counts"), reason, count) {
		json_t *account = section_of(section_of(accounts, node->name), reason);
		uint64_t counted = integer_at(account, "counted"),
			 told = integer_at(account, "told");

		if (counted > told) {
			emit(invocation,
			     json_pack("{s:s, s:s, s:I}", "node", node->name, "reason", reason,
				       "skipped", (json_int_t)(counted - told)));
			add_to(account, "told", counted - told);
		}
		json_object_set(account, "counted", count);
		if (is_first)
			json_object_set(account, "told", count);
	}
}

/* A new process counts from zero. */
static void follow_restart(json_t *accounts, json_t *runs, const struct witness *node)
{
	json_t *run = json_object_get(node->answer, "run");

	if (run && !json_equal(run, json_object_get(runs, node->name))) {
		json_object_del(accounts, node->name);
		json_object_set(runs, node->name, run);
	}
}

static void report_news(const struct invocation *invocation, const struct findings *findings,
			json_t *accounts, json_t *runs)
{
	bool is_first = !json_object_size(runs);

	for (size_t i = 0; i < findings->witness_count; i++)
		follow_restart(accounts, runs, &findings->witnesses[i]);
	for (const struct finding *at = findings->items; at < findings->items + findings->count;
	     at++) {
		json_t *account = section_of(section_of(accounts, at->witness->name),
					     finding_text(at, "reason"));

		if (finding_number(at, "serial") <= integer_at(account, "serial"))
			continue;
		json_object_set(account, "serial", json_object_get(at->row, "serial"));
		add_to(account, "told", 1);
		if (!is_first)
			emit(invocation, describe_sample(at));
	}
	for (size_t i = 0; i < findings->witness_count; i++)
		settle(invocation, accounts, &findings->witnesses[i], is_first);
}

/* It polls, so that a slow reader costs the nodes nothing. */
static enum exit_status follow(const struct invocation *invocation)
{
	struct timespec pause = timespec_of(POLL_NS);
	json_t *accounts = json_object(), *runs = json_object();
	enum exit_status status = STATUS_DONE;
	unsigned silent_count = 0;

	for (bool is_first = true; status == STATUS_DONE; is_first = false) {
		struct findings findings;
		struct client client;
		unsigned count = 0;

		status = ask_nodes(&client, invocation, RECORDER_SAMPLES_PER_REASON, LOOK_BACK_NS);
		if (findings_open(&findings, client.result))
			report_news(invocation, &findings, accounts, runs);
		for (size_t i = 0; i < json_array_size(client.result); i++)
			count += !json_object_get(json_array_get(client.result, i), "answer");
		if (count > silent_count)
			canvass_report_silent(client.result);
		silent_count = count;
		findings_close(&findings);
		if (status == STATUS_DONE && is_first)
			fputs("Waiting for dead letters.\n", stderr);
		if (status != STATUS_DONE)
			failure_report(&client.failure, invocation);
		client_close(&client);
		if (fflush(stdout) != 0)
			status = STATUS_FAILED;
		if (status == STATUS_DONE)
			nanosleep(&pause, NULL);
	}
	json_decref(accounts);
	json_decref(runs);
	return status;
}

static enum exit_status run_dead_letters(const struct invocation *invocation)
{
	uint64_t limit = DEFAULT_SAMPLES;
	struct findings findings;
	enum exit_status status;
	struct client client;
	bool is_partial;
	json_t *rows;

	if (!option_number(invocation, "limit", 0, RECORDER_SAMPLES_PER_REASON, &limit))
		return STATUS_USAGE;
	if (option_is_given(invocation, "follow"))
		return follow(invocation);
	status = ask_nodes(&client, invocation, limit, 0);
	rows = client.result;
	is_partial = canvass_report_silent(rows);
	if (!findings_open(&findings, rows) && status == STATUS_DONE) {
		failure_set(&client.failure, "no_memory", "out of memory");
		status = STATUS_FAILED;
	}
	client.result = group_by_reason(&findings, rows);
	findings_close(&findings);
	json_decref(rows);
	status = client_conclude(&client, invocation, status, print_groups);
	return is_partial ? STATUS_FAILED : status;
}

const struct cli_command cli_dead_letter_commands[] = {
	{ "dead-letters", "[--follow] [--limit N] [--node NODE]", 0,
	  "Show the dead letters by reason, with samples", run_dead_letters,
	  .details =
		  "It adds up the exact counts of this node, its members and its peers, and exits "
		  "1 if one does not answer. --node asks that node alone. --limit is the number "
		  "of samples for each node and reason, 3 by default and up to 16. --follow "
		  "prints new dead letters until the daemon goes, at most 10 a second for each "
		  "node and reason, and says how many it skipped.",
	  .examples = "brantctl dead-letters\nbrantctl dead-letters --follow --node b" },
	{ 0 },
};
