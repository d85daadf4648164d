/* data list, get, update and delete. Keys cross the socket spelt, as JSON can carry them. */
#include "mgmt/brantctl/data_commands.h"

#include <stdlib.h>
#include <unistd.h>

#include "dataplane/clock.h"
#include "mgmt/brantctl/data_phrase.h"
#include "mgmt/brantctl/data_print.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/quantity.h"
#include "mgmt/config/text.h"
#include "mgmt/control/spelling.h"

#define GRACE_NS BRANT_SECONDS(1)
#define REPLICAS_MAX 10000

bool data_read_word(const struct invocation *invocation, const char *word, brant_bytes *bytes)
{
	char *text = (char *)word;
	int size;

	*bytes = brant_text(word);
	if (!option_is_given(invocation, "escaped"))
		return true;
	size = spelling_read(word, text, bytes->size);
	if (size < 0) {
		text_complain(
			"with --escaped, a backslash begins \\xNN; write \\x5c for a backslash");
		return false;
	}
	text[size] = '\0';
	bytes->size = size;
	return true;
}

uint64_t data_deadline_ns(const struct invocation *invocation)
{
	return clock_now_ns(NULL) + invocation->timeout_ns + GRACE_NS;
}

/* Nothing is put for a NULL @p word. */
static bool put_word(json_t *parameters, const char *name, const struct invocation *invocation,
		     const char *word, bool is_key)
{
	size_t max_bytes = is_key ? BRANT_DATA_KEY_MAX : BRANT_DATA_ELEMENT_MAX;
	char text[SPELLING_BYTES];
	brant_bytes bytes;

	if (!word)
		return true;
	if (!data_read_word(invocation, word, &bytes))
		return false;
	if (!bytes.size || bytes.size > max_bytes || (is_key && strlen(bytes.data) < bytes.size)) {
		text_complain("%s has 1 to %zu bytes%s", is_key ? "a key" : "--after", max_bytes,
			      is_key ? ", and no NUL" : "");
		return false;
	}
	json_object_set_new(parameters, name, json_string(spell(bytes, text)));
	return true;
}

static bool put_consistency(json_t *parameters, const char *text)
{
	static const char *const names[] = {
		[BRANT_LOCAL] = "local", [BRANT_MAJORITY] = "majority", [BRANT_ALL] = "all"
	};
	brant_consistency level = BRANT_N_REPLICAS;
	uint64_t replicas = 0;

	for (size_t i = 0; i < ARRAY_COUNT(names); i++)
		if (names[i] && text_is_same_word(text, names[i]))
			level = i;
	if (level == BRANT_N_REPLICAS && (quantity_parse(QUANTITY_COUNT, text, &replicas) < 0 ||
					  !replicas || replicas > REPLICAS_MAX)) {
		text_complain(
			"--consistency is local, majority, all or a number of replicas, from 1");
		return false;
	}
	set_integer(parameters, "consistency", level);
	set_integer(parameters, "replicas", (json_int_t)replicas);
	return true;
}

json_t *data_parameters(const struct invocation *invocation)
{
	const char *type_name = option_text(invocation, "type");
	brant_data_type type = type_name ? phrase_need_type(type_name) : 0;
	json_t *parameters = json_pack("{s:i}", "type", type);

	if ((type || !type_name) &&
	    put_word(parameters, "key", invocation, invocation->arguments[0], true) &&
	    put_consistency(parameters, option_text(invocation, "consistency") ?: "local"))
		return parameters;
	json_decref(parameters);
	return NULL;
}

/* @return The bytes that the daemon has spelt in a member, until the next call. */
static brant_bytes unspell(const json_t *object, const char *name)
{
	static char bytes[BRANT_DATA_ELEMENT_MAX];
	const char *text = json_string_value(json_object_get(object, name));
	int size = spelling_read(text ?: "", bytes, sizeof(bytes));

	return (brant_bytes){ bytes, MAX(size, 0) };
}

static void respell_for_scripts(json_t *object, const char *name)
{
	if (json_is_string(json_object_get(object, name)))
		json_object_set_new(object, name, data_json_bytes(unspell(object, name)));
}

static void print_next(json_t *result)
{
	if (json_is_string(json_object_get(result, "next")))
		data_print_next(unspell(result, "next"));
}

static void print_keys(json_t *result)
{
	json_t *keys = json_object_get(result, "keys"), *row;
	char text[SPELLING_BYTES];
	size_t i;

	json_array_foreach(keys, i, row)
		json_object_set_new(row, "key",
				    json_string(spell_phrase(unspell(row, "key"), text)));
	table_print_rows(keys);
	if (!json_array_size(keys))
		puts("no keys");
	print_next(result);
}

static enum exit_status list_pages(struct client *client, const struct invocation *invocation,
				   json_t *parameters, uint64_t limit)
{
	json_t *keys = json_array();
	enum exit_status status;

	for (;;) {
		json_t *next;

		set_integer(parameters, "limit", (json_int_t)(limit - json_array_size(keys)));
		status = client_call(client, invocation, parameters, data_deadline_ns(invocation));
		json_array_extend(keys, json_object_get(client->result, "keys"));
		next = json_object_get(client->result, "next");
		if (!json_is_string(next) || json_array_size(keys) >= limit)
			break;
		json_object_set(parameters, "after", next);
		client_close(client);
	}
	json_object_set_new(client->result, "keys", keys);
	return status;
}

static enum exit_status run_list(const struct invocation *invocation)
{
	json_t *parameters = json_object(), *row;
	enum exit_status status = STATUS_USAGE;
	uint64_t limit = INT32_MAX;
	struct client client;
	size_t i;

	if (option_number(invocation, "limit", 1, INT32_MAX, &limit) &&
	    put_word(parameters, "after", invocation, option_text(invocation, "after"), true)) {
		status = list_pages(&client, invocation, parameters, limit);
		if (invocation->json) {
			json_array_foreach(json_object_get(client.result, "keys"), i, row)
				respell_for_scripts(row, "key");
			respell_for_scripts(client.result, "next");
		}
		status = client_conclude(&client, invocation, status, print_keys);
	}
	json_decref(parameters);
	return status;
}

static bool take_row(struct client *client, const struct frame *frame, void *rows)
{
	if (data_row_is_sound(frame) && frame_put(rows, FRAME_ITEM, frame->data, frame->size) == 0)
		return true;
	failure_set(&client->failure, "no_memory", "the value does not fit in memory");
	return false;
}

static enum exit_status get_value(const struct invocation *invocation, json_t *parameters)
{
	struct bytes rows = { 0 };
	struct client client;
	enum exit_status status =
		client_call(&client, invocation, parameters, data_deadline_ns(invocation))
			?: client_take_all(&client, invocation, take_row, &rows);

	if (status == STATUS_DONE && invocation->json) {
		respell_for_scripts(client.result, "next");
		if (json_object_set_new(client.result, "value", data_rows_json(rows)) < 0) {
			failure_set(&client.failure, "no_memory", "out of memory");
			status = STATUS_FAILED;
		}
	} else if (status == STATUS_DONE) {
		data_rows_print(rows, option_is_given(invocation, "raw") && !isatty(STDOUT_FILENO));
	}
	bytes_free(&rows);
	return client_conclude(&client, invocation, status, print_next);
}

static enum exit_status run_get(const struct invocation *invocation)
{
	json_t *parameters = data_parameters(invocation);
	enum exit_status status = STATUS_USAGE;
	uint64_t limit = INT32_MAX;

	if (parameters && option_number(invocation, "limit", 1, INT32_MAX, &limit) &&
	    put_word(parameters, "after", invocation, option_text(invocation, "after"), false)) {
		set_integer(parameters, "limit", (json_int_t)limit);
		status = get_value(invocation, parameters);
	}
	json_decref(parameters);
	return status;
}

static enum exit_status run_delete(const struct invocation *invocation)
{
	json_t *parameters = data_parameters(invocation);
	enum exit_status status;
	struct client client;

	if (!parameters)
		return STATUS_USAGE;
	status = client_call(&client, invocation, parameters, data_deadline_ns(invocation));
	json_decref(parameters);
	return client_conclude(&client, invocation, status, NULL);
}

#define CONSISTENCY_DETAILS                                                                      \
	"--consistency is how many replicas must take part within --timeout: local, which is "   \
	"the default, majority, all or a number. With --escaped, \\xNN in what you give stands " \
	"for a byte."

const struct cli_command cli_data_commands[] = {
	{ "data list", "[--limit N] [--after X] [--escaped]", 0, "List this node's replicated keys",
	  run_list,
	  .details = "--limit stops after that many keys, and --after starts behind a key. With "
		     "--escaped, \\xNN in that stands for a byte.",
	  .examples = "brantctl data list\n"
		      "brantctl data list --limit 100 --after cart/7" },
	{ "data get",
	  "KEY [--consistency LEVEL] [--type TYPE] [--limit N] [--after X] [--raw] [--escaped]", 1,
	  "Show a replicated value", run_get,
	  .details =
		  "Bytes that are not visible text are shown as \\xNN, but --raw writes a "
		  "register to a file or a pipe as it is. --limit stops after that many elements "
		  "or keys, and --after starts behind one. --type insists on a "
		  "type. " CONSISTENCY_DETAILS,
	  .examples = "brantctl data get visits --consistency majority\n"
		      "brantctl data get banned --limit 100 --after mallory\n"
		      "brantctl data get logo --raw > logo.png" },
	{ "data update", "KEY [TYPE] CHANGE... [--consistency LEVEL] [--type TYPE] [--escaped]", 2,
	  "Change a replicated value, or create it", run_data_update,
	  .details =
		  "TYPE, or --type, is needed for a new key. A gcounter takes increment [N], and "
		  "a pncounter also decrement [N]. A gset takes add ELEMENT..., and an orset "
		  "also remove ELEMENT... and clear. An lwwregister takes set VALUE, and a flag "
		  "enable. An lwwmap takes put KEY VALUE; a pncountermap increment or decrement "
		  "KEY [N]; an ormultimap add or remove KEY ELEMENT...; and an ormap at KEY TYPE "
		  "CHANGE. Every map takes remove KEY and clear. For VALUE, - is all of standard "
		  "input, and for the elements it is a line each. " CONSISTENCY_DETAILS,
	  .examples = "brantctl data update visits gcounter increment\n"
		      "brantctl data update banned orset add mallory trudy --consistency all\n"
		      "brantctl data update banned add - < names.txt\n"
		      "brantctl data update prices lwwmap put tea 250\n"
		      "brantctl data update cart/7 ormap at items orset add tea",
	  .takes_more = true },
	{ "data delete", "KEY [--consistency LEVEL] [--escaped]", 1,
	  "Delete a replicated key for good", run_delete,
	  .details = "The key can never be used again; to empty a set or a map, update it with "
		     "clear. " CONSISTENCY_DETAILS,
	  .examples = "brantctl data delete cart/7 --consistency majority" },
	{ 0 },
};
