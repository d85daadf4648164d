/* The list of brantctl's commands, and the options that their usages name. */
#ifndef MGMT_BRANTCTL_CATALOGUE_H
#define MGMT_BRANTCTL_CATALOGUE_H

#include "mgmt/brantctl/command.h"

/* Each group is a file, whose table cli_NAME_commands ends with a zeroed command. */
/* clang-format off */
#define CLI_GROUPS(X) \
	X(node) \
	X(top) \
	X(actor) \
	X(ledger) \
	X(monitor) \
	X(capture) \
	X(why) \
	X(dead_letter) \
	X(cluster) \
	X(message) \
	X(topic) \
	X(push) \
	X(trace) \
	X(shard) \
	X(data) \
	X(config) \
	X(bench) \
	X(key) \
	X(doctor) \
	X(journal) \
	X(archive) \
	X(help) \
	X(manual) \
	X(completion)

/* clang-format on */

#define CLI_DECLARE_GROUP(name) extern const struct cli_command cli_##name##_commands[];
CLI_GROUPS(CLI_DECLARE_GROUP)

struct option_form {
	char name[OPTION_NAME_BYTES];
	enum {
		TAKES_NOTHING,
		TAKES_VALUE,
		MAY_TAKE_NUMBER
	} takes;
};

/** The nth command of all the groups, or NULL. */
const struct cli_command *catalogue_at(size_t index);
/** @return NULL if there is none. */
const struct cli_command *catalogue_find(const char *name);
/** The name that @p typed was probably meant to be, or NULL. */
const char *catalogue_suggest(const char *typed);
/** The second word of @p command if its first is @p word, or else NULL. */
const char *command_second_word(const struct cli_command *command, const char *word);
/** Read the next option of a usage, and move `*usage` past it. @return false at the end. */
bool usage_next_option(const char **usage, struct option_form *form);

#endif
