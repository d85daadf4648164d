/* brantctl: reads the command line and runs one command. */
#include <argp.h>
#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "dataplane/util.h"
#include "mgmt/brantctl/catalogue.h"
#include "mgmt/brantctl/help.h"
#include "mgmt/config/nearest.h"
#include "mgmt/config/text.h"
#include "mgmt/control/descriptors.h"

#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(10)
#define TIMEOUT_MAX_NS BRANT_SECONDS(1000000)

enum {
	OPTION_HELP = 'h',
	OPTION_VERSION = 'V',
	OPTION_CONTROL = 0x100,
	OPTION_JSON,
	OPTION_TIMEOUT,
	OPTION_FIRST_FORM, /* Plus its index in `forms`. */
};

static const struct argp_option fixed_options[] = {
	{ "control", OPTION_CONTROL, .arg = "SOCKET" },
	{ "json", .key = OPTION_JSON },
	{ "timeout", OPTION_TIMEOUT, .arg = "SECONDS" },
	{ "help", .key = OPTION_HELP },
	{ "usage", .key = OPTION_HELP },
	{ "version", .key = OPTION_VERSION },
};

struct parsing {
	struct invocation invocation;
	const char *first_word; /* Of a command that has two. */
	bool wants_help;
	unsigned form_count;
	struct option_form forms[OPTIONS_MAX];
	struct argp_option options[ARRAY_COUNT(fixed_options) + OPTIONS_MAX + 1];
};

static bool usage_has_option(const char *usage, const char *name)
{
	struct option_form form;

	while (usage_next_option(&usage, &form))
		if (!strcmp(form.name, name))
			return true;
	return false;
}

static void add_option(struct parsing *parsing, const struct option_form *form)
{
	unsigned index = 0;

	while (index < parsing->form_count && strcmp(parsing->forms[index].name, form->name) != 0)
		index++;
	if (index < parsing->form_count || index == OPTIONS_MAX)
		return;
	parsing->forms[parsing->form_count++] = *form;
	parsing->options[ARRAY_COUNT(fixed_options) + index] = (struct argp_option){
		.name = parsing->forms[index].name,
		.key = OPTION_FIRST_FORM + (int)index,
		.arg = form->takes == TAKES_NOTHING ? NULL : "VALUE",
		.flags = form->takes == MAY_TAKE_NUMBER ? OPTION_ARG_OPTIONAL : 0,
	};
}

static void list_options(struct parsing *parsing)
{
	struct option_form form;

	memcpy(parsing->options, fixed_options, sizeof(fixed_options));
	for (size_t i = 0; catalogue_at(i); i++)
		for (const char *usage = catalogue_at(i)->usage; usage_next_option(&usage, &form);)
			add_option(parsing, &form);
}

/* argp would only say that it is unknown. */
static void refuse_misspelt_option(const struct parsing *parsing, struct argp_state *state)
{
	for (char **word = state->argv + 1; *word && strcmp(*word, "--") != 0; word++) {
		char name[OPTION_NAME_BYTES];
		struct nearest nearest = { .typed = name };
		bool is_known = strncmp(*word, "--", 2) != 0;

		if (!is_known)
			snprintf(name, sizeof(name), "%.*s", (int)strcspn(*word + 2, "="),
				 *word + 2);
		for (const struct argp_option *at = parsing->options; !is_known && at->name; at++) {
			is_known = !strncmp(at->name, name, strlen(name));
			nearest_offer(&nearest, at->name);
		}
		if (!is_known && nearest.best)
			argp_error(state, "unknown option '--%s'; did you mean '--%s'?",
				   text_make_printable(name), nearest.best);
		if (!is_known)
			argp_error(state, "unknown option '--%s'", text_make_printable(name));
	}
}

static void refuse_arguments(const struct cli_command *command, struct argp_state *state)
{
	argp_error(state, "%s takes %s", command->name,
		   command->argument_count ? command->usage : "no arguments");
}

static void add_argument(struct invocation *invocation, const char *argument,
			 struct argp_state *state)
{
	if (invocation->argument_count == ARGUMENTS_MAX)
		argp_error(state,
			   "there are more than %d arguments; write - for them, and give them as "
			   "lines of standard input",
			   ARGUMENTS_MAX);
	else if (invocation->argument_count == invocation->command->argument_count &&
		 !invocation->command->takes_more)
		refuse_arguments(invocation->command, state);
	else
		invocation->arguments[invocation->argument_count++] = argument;
}

/* @return How many commands begin with @p word. Their second words go to @p list. */
static unsigned list_second_words(const char *word, char *list, size_t room)
{
	unsigned count = 0;

	*list = '\0';
	for (size_t i = 0; catalogue_at(i); i++) {
		const char *second = command_second_word(catalogue_at(i), word);

		if (second)
			snprintf(list + strlen(list), room - strlen(list), "%s%s",
				 count++ ? ", " : "", second);
	}
	return count;
}

static void take_command(struct parsing *parsing, const char *word, struct argp_state *state)
{
	char name[64], list[128];

	if (!parsing->first_word && list_second_words(word, list, sizeof(list))) {
		parsing->first_word = word;
		return;
	}
	snprintf(name, sizeof(name), "%s%s%s", parsing->first_word ?: "",
		 parsing->first_word ? " " : "", word);
	parsing->invocation.command = catalogue_find(name);
	if (parsing->invocation.command)
		return;
	text_make_printable(name);
	if (catalogue_suggest(name))
		argp_error(state, "unknown command '%s'; did you mean '%s'?", name,
			   catalogue_suggest(name));
	argp_error(state, "unknown command '%s'", name);
}

static void take_word(struct parsing *parsing, const char *word, struct argp_state *state)
{
	if (!parsing->invocation.command) {
		take_command(parsing, word, state);
		return;
	}
	add_argument(&parsing->invocation, word, state);
	/* A negative number is JSON, not an option. */
	for (const char *next;
	     (next = state->argv[state->next]) && next[0] == '-' && isdigit((unsigned char)next[1]);
	     state->next++)
		add_argument(&parsing->invocation, next, state);
}

/* The next word, if that is a number; argp joins an optional argument only by '='. */
static const char *take_number(struct argp_state *state)
{
	const char *next = state->argv[state->next];

	return next && *next && !next[strspn(next, "0123456789")] ? state->argv[state->next++] : "";
}

static void take_option(struct invocation *invocation, const struct option_form *form,
			const char *value, struct argp_state *state)
{
	if (option_is_given(invocation, form->name))
		argp_error(state, "--%s is given twice", form->name);
	if (value && !*value)
		argp_error(state, "--%s is empty", form->name);
	memcpy(invocation->options[invocation->option_count].name, form->name, sizeof(form->name));
	invocation->options[invocation->option_count++].value =
		value
			?: form->takes == MAY_TAKE_NUMBER ? take_number(state)
							  : "";
}

static void check_complete(const struct parsing *parsing, struct argp_state *state)
{
	const struct invocation *invocation = &parsing->invocation;
	const struct cli_command *command = invocation->command;
	char list[128];

	if (!command) {
		if (parsing->first_word &&
		    list_second_words(parsing->first_word, list, sizeof(list)))
			argp_error(state, "%s takes %s", parsing->first_word, list);
		argp_error(state, "give a command, such as status");
		return;
	}
	if (invocation->argument_count < command->argument_count && command->usage[0] != '[')
		refuse_arguments(command, state);
	for (unsigned i = 0; i < invocation->option_count; i++)
		if (!usage_has_option(command->usage, invocation->options[i].name))
			argp_error(state, "%s does not take --%s", command->name,
				   invocation->options[i].name);
}

static error_t parse_option(int option, char *argument, struct argp_state *state)
{
	struct parsing *parsing = state->input;
	struct invocation *invocation = &parsing->invocation;

	switch (option) {
	case OPTION_CONTROL:
		if (!*argument)
			argp_error(state, "--control is empty; give the socket's path");
		invocation->control = argument;
		return 0;
	case OPTION_JSON:
		invocation->json = true;
		return 0;
	case OPTION_TIMEOUT:
		invocation->timeout_ns = MIN(argument_duration_ns(argument), TIMEOUT_MAX_NS);
		if (!invocation->timeout_ns)
			argp_error(
				state,
				"--timeout takes a number of seconds above 0, such as 5 or 0.25");
		return 0;
	case OPTION_HELP:
		parsing->wants_help = true;
		return 0;
	case OPTION_VERSION:
		puts("brantctl " BRANT_VERSION_TEXT);
		exit(STATUS_DONE);
	case ARGP_KEY_INIT:
		state->name = "brantctl";
		refuse_misspelt_option(parsing, state);
		return 0;
	case ARGP_KEY_ARG:
		take_word(parsing, argument, state);
		return 0;
	case ARGP_KEY_END:
		if (!parsing->wants_help)
			check_complete(parsing, state);
		return 0;
	default:
		if (option < OPTION_FIRST_FORM || option >= OPTION_FIRST_FORM + OPTIONS_MAX)
			return ARGP_ERR_UNKNOWN;
		take_option(invocation, &parsing->forms[option - OPTION_FIRST_FORM], argument,
			    state);
		return 0;
	}
}

int main(int argc, char **argv)
{
	struct parsing parsing = { .invocation.timeout_ns = DEFAULT_TIMEOUT_NS };
	struct argp argp = { .options = parsing.options, .parser = parse_option };
	const struct cli_command *command;
	enum exit_status status;

	reserve_standard_descriptors();
	list_options(&parsing);
	argp_err_exit_status = STATUS_USAGE;
	if (argp_parse(&argp, argc, argv, ARGP_IN_ORDER | ARGP_NO_HELP, NULL, &parsing))
		return STATUS_USAGE;
	command = parsing.invocation.command;
	status = parsing.wants_help || !command
			 ? help_print(command ? command->name : parsing.first_word)
			 : command->run(&parsing.invocation);
	if (fflush(stdout) == 0 && !ferror(stdout))
		return status;
	text_complain("cannot write to standard output: %s", strerror(errno));
	return STATUS_FAILED;
}
