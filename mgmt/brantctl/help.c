#include "mgmt/brantctl/help.h"

#include <stdio.h>
#include <string.h>

#include "mgmt/brantctl/catalogue.h"
#include "mgmt/config/text.h"

#define PAGE_COLUMNS 79

const struct common_option common_options[] = {
	{ "--control SOCKET", "The daemon's socket, if it is not the default" },
	{ "--json", "Print JSON instead of tables" },
	{ "--timeout SECONDS", "The limit for each request; 10 by default" },
	{ "--help", "Explain the command, with examples" },
	{ "--version", "Print the version" },
	{ 0 },
};

const char help_on_targets[] =
	"A TARGET is /user/echo, brant://NODE/user/echo with a node's name or IP:PORT, or "
	"/sharded/TYPE/ID.";
const char help_on_status[] = "0 done, 1 the operation failed, 2 wrong usage, 3 no daemon there.";

static void print_paragraph(const char *text)
{
	for (size_t column = 0; *text; text += strspn(text, " ")) {
		size_t size = strcspn(text, " ");
		bool fits = column + 1 + size <= PAGE_COLUMNS;

		printf("%s%.*s", !column ? "\n" : fits ? " " : "\n", (int)size, text);
		column = column && fits ? column + 1 + size : size;
		text += size;
	}
	putchar('\n');
}

static void print_overview(void)
{
	puts("Usage: " HELP_SYNOPSIS " COMMAND ...\n"
	     "Operate a Brant node through its control socket.\n\nCommands:");
	for (size_t i = 0; catalogue_at(i); i++)
		printf("  %-18s %s\n", catalogue_at(i)->name, catalogue_at(i)->summary);
	puts("\nOptions:");
	for (const struct common_option *option = common_options; option->usage; option++)
		printf("  %-18s %s\n", option->usage, option->meaning);
	print_paragraph(help_on_targets);
	printf("\nExit status: %s\n'brantctl help COMMAND' explains a command, with examples.\n",
	       help_on_status);
}

static void print_command(const struct cli_command *command)
{
	printf("Usage: brantctl %s%s%s\n%s.\n", command->name, *command->usage ? " " : "",
	       command->usage, command->summary);
	if (command->details)
		print_paragraph(command->details);
	puts("\nExamples:");
	for (const char *line = command->examples; *line; line += *line == '\n') {
		size_t size = strcspn(line, "\n");

		printf("  %.*s\n", (int)size, line);
		line += size;
	}
}

enum exit_status help_print(const char *name)
{
	unsigned count = 0;

	if (!name) {
		print_overview();
		return STATUS_DONE;
	}
	for (size_t i = 0; catalogue_at(i); i++) {
		if (strcmp(catalogue_at(i)->name, name) != 0 &&
		    !command_second_word(catalogue_at(i), name))
			continue;
		if (count++)
			putchar('\n');
		print_command(catalogue_at(i));
	}
	if (count)
		return STATUS_DONE;
	if (catalogue_suggest(name))
		text_complain("unknown command '%s'; did you mean '%s'?", name,
			      catalogue_suggest(name));
	else
		text_complain("unknown command '%s'; 'brantctl help' lists them", name);
	return STATUS_USAGE;
}

static enum exit_status run_help(const struct invocation *invocation)
{
	char name[64];

	if (invocation->argument_count < 2)
		return help_print(invocation->arguments[0]);
	snprintf(name, sizeof(name), "%s %s", invocation->arguments[0], invocation->arguments[1]);
	return help_print(name);
}

const struct cli_command cli_help_commands[] = {
	{ "help", "[COMMAND]", 2, "Explain a command, with examples", run_help,
	  .examples = "brantctl help ask\nbrantctl help journal export" },
	{ 0 },
};
