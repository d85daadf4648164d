/* brantctl: reads the command line and runs one command. */
#include <argp.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/util.h"
#include "mgmt/brantctl/command.h"
#include "mgmt/config/nearest.h"
#include "mgmt/config/quantity.h"
#include "mgmt/config/text.h"
#include "mgmt/control/descriptors.h"

#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(10)
#define TIMEOUT_MAX_NS BRANT_SECONDS(1000000)

enum {
	OPTION_AFTER = 0x100,
	OPTION_CONTROL,
	OPTION_FOLLOW,
	OPTION_FROM,
	OPTION_JSON,
	OPTION_LCORE,
	OPTION_TIMEOUT,
	OPTION_TOP,
	OPTION_UNDO,
};

static const struct cli_command *const groups[] = { cli_node_commands,    cli_cluster_commands,
						    cli_message_commands, cli_shard_commands,
						    cli_key_commands,     cli_journal_commands,
						    cli_archive_commands };

static const struct argp_option options[] = {
	{ "after", OPTION_AFTER, "OFFSET", 0, "With journal feed: go on after this offset", 0 },
	{ "control", OPTION_CONTROL, "SOCKET", 0, "The daemon's socket, if it is not the default",
	  0 },
	{ "follow", OPTION_FOLLOW, NULL, 0,
	  "With events or journal feed: go on until the daemon stops", 0 },
	{ "from", OPTION_FROM, "SEQUENCE", 0, "With journal show: begin at this event", 0 },
	{ "json", OPTION_JSON, NULL, 0, "Print JSON instead of tables", 0 },
	{ "lcore", OPTION_LCORE, "N", 0, "With move: the lcore that is to have the shard", 0 },
	{ "timeout", OPTION_TIMEOUT, "SECONDS", 0, "The limit for each request; 10 by default", 0 },
	{ "top", OPTION_TOP, "N", OPTION_ARG_OPTIONAL, "With entities: how many; 10 by default",
	  0 },
	{ "undo", OPTION_UNDO, NULL, 0, "With drain: take shards again", 0 },
	{ 0 },
};

static const char documentation[] =
	"Operate a Brant node through its control socket.\v"
	"A TARGET is /user/echo, brant://NODE/user/echo with a node's name or IP:PORT, or "
	"/sharded/TYPE/ID. The message TYPE "
	"json carries any JSON text unchanged. Examples:\n"
	"  brantctl ask /user/echo json '{\"text\":\"hello\"}'\n"
	"  brantctl ask brant://app/user/echo json - < requests.jsonl\n\n"
	"Exit status: 0 done, 1 the operation failed, 2 wrong usage, 3 no daemon there.";

/* The nth command of all the groups, or NULL. */
static const struct cli_command *command_at(size_t index)
{
	for (size_t i = 0; i < ARRAY_COUNT(groups); i++)
		for (const struct cli_command *command = groups[i]; command->name; command++)
			if (!index--)
				return command;
	return NULL;
}

static char *add_commands_to_help(int part, const char *text, void *input)
{
	char *help = NULL;
	size_t size;
	FILE *out = part == ARGP_KEY_HELP_POST_DOC ? open_memstream(&help, &size) : NULL;

	(void)input;
	if (!out)
		return (char *)text;
	fputs("Commands:\n", out);
	for (size_t i = 0; command_at(i); i++)
		fprintf(out, "  %-11s %-*s %s\n", command_at(i)->name,
			30 - (int)MAX(strlen(command_at(i)->name), 11), command_at(i)->usage,
			command_at(i)->help);
	fprintf(out, "\n%s", text);
	fclose(out);
	return help;
}

static const struct cli_command *find_command(char *name, struct argp_state *state)
{
	struct nearest nearest = { .typed = name };

	for (size_t i = 0; command_at(i); i++) {
		if (!strcmp(command_at(i)->name, name))
			return command_at(i);
		nearest_offer(&nearest, command_at(i)->name);
	}
	text_make_printable(name);
	if (nearest.best)
		argp_error(state, "unknown command '%s'; did you mean '%s'?", name, nearest.best);
	argp_error(state, "unknown command '%s'", name);
	return NULL;
}

static void refuse_arguments(const struct cli_command *command, struct argp_state *state)
{
	argp_error(state, "%s takes %s", command->name,
		   command->argument_count ? command->usage : "no arguments");
}

static void add_argument(struct invocation *invocation, const char *argument,
			 struct argp_state *state)
{
	if (invocation->argument_count == invocation->command->argument_count)
		refuse_arguments(invocation->command, state);
	else
		invocation->arguments[invocation->argument_count++] = argument;
}

static void take_command(struct invocation *invocation, char *word, struct argp_state *state)
{
	char name[64];

	if (invocation->group) {
		snprintf(name, sizeof(name), "%s %s", invocation->group, word);
		invocation->command = find_command(name, state);
	} else if (!strcmp(word, "journal")) {
		invocation->group = word;
	} else {
		invocation->command = find_command(word, state);
	}
}

static void check_option(bool is_given, const char *option, struct argp_state *state)
{
	const struct cli_command *command = ((struct invocation *)state->input)->command;

	if (is_given && !strstr(command->usage, option))
		argp_error(state, "%s does not take %s", command->name, option);
}

static void check_complete(const struct invocation *invocation, struct argp_state *state)
{
	if (!invocation->command) {
		argp_error(state,
			   invocation->group
				   ? "journal takes list, show, feed, verify, export or import"
				   : "give a command, such as status");
		return;
	}
	if (invocation->argument_count < invocation->command->argument_count &&
	    invocation->command->usage[0] != '[')
		refuse_arguments(invocation->command, state);
	check_option(invocation->follow, "--follow", state);
	check_option(invocation->from, "--from", state);
	check_option(invocation->lcore, "--lcore", state);
	check_option(invocation->top, "--top", state);
	check_option(invocation->undo, "--undo", state);
	check_option(invocation->after, "--after", state);
}

static void take_word(struct invocation *invocation, char *word, struct argp_state *state)
{
	const char *next = state->argv[state->next];

	if (!invocation->command) {
		take_command(invocation, word, state);
		return;
	}
	add_argument(invocation, word, state);
	/* A negative number is JSON, not an option. */
	if (next && next[0] == '-' && isdigit((unsigned char)next[1]))
		add_argument(invocation, state->argv[state->next++], state);
}

static uint64_t parse_timeout(const char *text, struct argp_state *state)
{
	char *end;
	double seconds = strtod(text, &end);
	uint64_t timeout_ns = 0;

	if (*end)
		quantity_parse(QUANTITY_DURATION, text, &timeout_ns);
	else if (seconds > 0)
		timeout_ns = (uint64_t)MIN(seconds * 1e9, (double)TIMEOUT_MAX_NS);
	if (!timeout_ns)
		argp_error(state, "--timeout takes a number of seconds above 0, such as 5 or 0.25");
	return MIN(timeout_ns, TIMEOUT_MAX_NS);
}

/* The next word, if that is a number; argp joins an optional argument only by '='. */
static const char *take_number(struct argp_state *state)
{
	const char *next = state->argv[state->next];

	return next && *next && !next[strspn(next, "0123456789")] ? state->argv[state->next++] : "";
}

static error_t parse_option(int option, char *argument, struct argp_state *state)
{
	struct invocation *invocation = state->input;

	switch (option) {
	case OPTION_CONTROL:
		if (!*argument)
			argp_error(state, "--control is empty; give the socket's path");
		invocation->control = argument;
		return 0;
	case OPTION_FOLLOW:
		invocation->follow = true;
		return 0;
	case OPTION_FROM:
		invocation->from = argument;
		return 0;
	case OPTION_AFTER:
		invocation->after = argument;
		return 0;
	case OPTION_LCORE:
		invocation->lcore = argument;
		return 0;
	case OPTION_TOP:
		invocation->top = argument ?: take_number(state);
		return 0;
	case OPTION_UNDO:
		invocation->undo = true;
		return 0;
	case OPTION_JSON:
		invocation->json = true;
		return 0;
	case OPTION_TIMEOUT:
		invocation->timeout_ns = parse_timeout(argument, state);
		return 0;
	case ARGP_KEY_ARG:
		take_word(invocation, argument, state);
		return 0;
	case ARGP_KEY_END:
		check_complete(invocation, state);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

int main(int argc, char **argv)
{
	struct argp argp = {
		.options = options,
		.parser = parse_option,
		.args_doc = "COMMAND [ARGUMENT...]",
		.doc = documentation,
		.help_filter = add_commands_to_help,
	};
	struct invocation invocation = { .timeout_ns = DEFAULT_TIMEOUT_NS };
	enum exit_status status;

	reserve_standard_descriptors();
	argp_program_version = "brantctl " BRANT_VERSION_TEXT;
	argp_err_exit_status = STATUS_USAGE;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER, NULL, &invocation) || !invocation.command)
		return STATUS_USAGE;
	status = invocation.command->run(&invocation);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	text_complain("cannot write to standard output: %s", strerror(errno));
	return STATUS_FAILED;
}
