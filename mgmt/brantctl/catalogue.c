#include "mgmt/brantctl/catalogue.h"

#include <stdio.h>
#include <string.h>

#include "dataplane/util.h"
#include "mgmt/config/nearest.h"

#define LIST_GROUP(name) cli_##name##_commands,
static const struct cli_command *const groups[] = { CLI_GROUPS(LIST_GROUP) };

const struct cli_command *catalogue_at(size_t index)
{
	for (size_t i = 0; i < ARRAY_COUNT(groups); i++)
		for (const struct cli_command *command = groups[i]; command->name; command++)
			if (!index--)
				return command;
	return NULL;
}

const struct cli_command *catalogue_find(const char *name)
{
	const struct cli_command *command;

	for (size_t i = 0; (command = catalogue_at(i)) && strcmp(command->name, name) != 0; i++)
		;
	return command;
}

const char *catalogue_suggest(const char *typed)
{
	static char first_word[OPTION_NAME_BYTES];
	struct nearest nearest = { .typed = typed };

	for (size_t i = 0; catalogue_at(i); i++) {
		const char *name = catalogue_at(i)->name, *best;
		char word[sizeof(first_word)];

		nearest_offer(&nearest, name);
		best = nearest.best;
		snprintf(word, sizeof(word), "%.*s", (int)strcspn(name, " "), name);
		nearest_offer(&nearest, word);
		if (nearest.best != best)
			nearest.best = memcpy(first_word, word, sizeof(word));
	}
	return nearest.best;
}

const char *command_second_word(const struct cli_command *command, const char *word)
{
	size_t size = strlen(word);

	return !strncmp(command->name, word, size) && command->name[size] == ' '
		       ? command->name + size + 1
		       : NULL;
}

bool usage_next_option(const char **usage, struct option_form *form)
{
	const char *name = strstr(*usage, "[--"), *end;

	if (!name)
		return false;
	name += strlen("[--");
	end = *usage = name + strcspn(name, " ]");
	snprintf(form->name, sizeof(form->name), "%.*s", (int)(end - name), name);
	form->takes = *end != ' ' ? TAKES_NOTHING : end[1] == '[' ? MAY_TAKE_NUMBER : TAKES_VALUE;
	return true;
}
