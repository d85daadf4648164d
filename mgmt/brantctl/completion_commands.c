/* Completion for bash, made from the tables of commands and of config keys. */
#include <stdio.h>
#include <string.h>

#include "mgmt/brantctl/catalogue.h"
#include "mgmt/config/keys.h"

/* It offers only Brant's own words, so nothing from a daemon is ever expanded. */
static const char logic[] =
	"_brantctl() {\n"
	"	local word=${COMP_WORDS[COMP_CWORD]} at command='' words takes_value='' "
	"is_help=''\n"
	"	for ((at = 1; at < COMP_CWORD; at++)); do\n"
	"		local earlier=${COMP_WORDS[at]}\n"
	"		if [[ $takes_value ]]; then\n"
	"			[[ $earlier == = ]] || takes_value=\n"
	"		elif [[ $earlier == -* ]]; then\n"
	"			[[ \" $_brantctl_valued \" != *\" $earlier \"* ]] || "
	"takes_value=1\n"
	"		elif [[ ! $command && $earlier == help ]]; then\n"
	"			is_help=1\n"
	"		elif [[ ! $command ]]; then\n"
	"			command=$earlier\n"
	"		elif [[ $(_brantctl_next \"$command\") ]]; then\n"
	"			command+=\" $earlier\"\n"
	"		fi\n"
	"	done\n"
	"	if [[ $takes_value ]]; then\n"
	"		words=\n"
	"	elif [[ $word == -* && ! $is_help ]]; then\n"
	"		words=\"--control --json --timeout --help $(_brantctl_options "
	"\"$command\")\"\n"
	"	else\n"
	"		words=$(_brantctl_next \"$command\")\n"
	"	fi\n"
	"	mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	"}\n"
	"_brantd() {\n"
	"	local word=${COMP_WORDS[COMP_CWORD]} words=\n"
	"	if [[ ${COMP_WORDS[COMP_CWORD - 1]} == --set ]]; then\n"
	"		words=$_brantd_keys\n"
	"		compopt -o nospace 2>&-\n"
	"	elif [[ $word == -* ]]; then\n"
	"		words=$_brantd_flags\n"
	"	fi\n"
	"	mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n"
	"}\n"
	"complete -o default -F _brantctl brantctl\n"
	"complete -o default -F _brantd brantd\n";

static int first_word_size(const struct cli_command *command)
{
	return (int)strcspn(command->name, " ");
}

static bool opens_group(size_t index)
{
	const struct cli_command *command = catalogue_at(index);

	for (size_t i = 0; i < index; i++)
		if (first_word_size(catalogue_at(i)) == first_word_size(command) &&
		    !strncmp(catalogue_at(i)->name, command->name, first_word_size(command)))
			return false;
	return true;
}

static void put_next_words(void)
{
	const struct cli_command *command;

	fputs("_brantctl_next() {\n\tcase $1 in\n\t'') echo", stdout);
	for (size_t i = 0; (command = catalogue_at(i)); i++)
		if (opens_group(i))
			printf(" %.*s", first_word_size(command), command->name);
	puts(" ;;");
	for (size_t i = 0; (command = catalogue_at(i)); i++) {
		char word[OPTION_NAME_BYTES];

		if (!opens_group(i) || !strchr(command->name, ' '))
			continue;
		snprintf(word, sizeof(word), "%.*s", first_word_size(command), command->name);
		printf("\t%s) echo", word);
		for (size_t other = i; catalogue_at(other); other++)
			if (command_second_word(catalogue_at(other), word))
				printf(" %s", command_second_word(catalogue_at(other), word));
		puts(" ;;");
	}
	puts("\tesac\n}");
}

static void put_options(const char *usage, bool only_valued)
{
	struct option_form form;

	while (usage_next_option(&usage, &form))
		if (!only_valued || form.takes == TAKES_VALUE)
			printf(" --%s", form.name);
}

static void put_brantctl_options(void)
{
	const struct cli_command *command;

	puts("_brantctl_options() {\n\tcase $1 in");
	for (size_t i = 0; (command = catalogue_at(i)); i++) {
		if (!strstr(command->usage, "--"))
			continue;
		printf("\t'%s') echo", command->name);
		put_options(command->usage, false);
		puts(" ;;");
	}
	fputs("\tesac\n}\n_brantctl_valued='--control --timeout", stdout);
	for (size_t i = 0; (command = catalogue_at(i)); i++)
		put_options(command->usage, true);
	puts("'");
}

static void put_brantd_words(void)
{
	fputs("_brantd_flags='--config --set --check --list-keys --help --version", stdout);
	for (size_t i = 0; i < config_key_count; i++)
		if (config_keys[i].flag)
			printf(" --%s", config_keys[i].flag);
	fputs("'\n_brantd_keys='", stdout);
	for (size_t i = 0; i < config_key_count; i++)
		printf(" %s=", config_keys[i].name);
	puts("'");
}

static enum exit_status run_completion(const struct invocation *invocation)
{
	(void)invocation;
	puts("# Completion of brantctl and brantd for bash, from 'brantctl completion'.");
	put_next_words();
	put_brantctl_options();
	put_brantd_words();
	fputs(logic, stdout);
	return STATUS_DONE;
}

const struct cli_command cli_completion_commands[] = {
	{ "completion", "", 0, "Print the completion script for bash", run_completion,
	  .details = "An installation already has it where bash-completion looks.",
	  .examples = "source <(brantctl completion)" },
	{ 0 },
};
