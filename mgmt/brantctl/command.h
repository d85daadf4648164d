/* brantctl's commands. */
#ifndef MGMT_BRANTCTL_COMMAND_H
#define MGMT_BRANTCTL_COMMAND_H

#include <brant/base.h>

#define ARGUMENTS_MAX 300
#define OPTIONS_MAX 64 /* Of all commands together. */
#define OPTION_NAME_BYTES 24

enum exit_status {
	STATUS_DONE,
	STATUS_FAILED,
	STATUS_USAGE,
	STATUS_NO_DAEMON,
};

/** What the user typed. */
struct invocation {
	const struct cli_command *command;
	const char *arguments[ARGUMENTS_MAX];
	unsigned argument_count;
	const char *control; /* NULL for the default. */
	bool json;
	uint64_t timeout_ns;
	struct {
		char name[OPTION_NAME_BYTES];
		const char *value;
	} options[OPTIONS_MAX]; /* The command's own, as given. */
	unsigned option_count;
};

struct cli_command {
	const char *name; /* One word, or two. */
	/*
	 * Its arguments, which may be left out if it starts with '[', and then its options:
	 * "[--flag]", "[--name VALUE]", or "[--name [N]]" where a number may follow. Commands that
	 * share an option's name give it the same form.
	 */
	const char *usage;
	unsigned argument_count;
	const char *summary; /* At most 50 characters. */
	enum exit_status (*run)(const struct invocation *invocation);
	const char *details;  /* Optional: a paragraph, which explains each option. */
	const char *examples; /* Shell commands, a line each. */
	bool takes_more;      /* Any number of arguments may follow those. */
};

/** The value of "--NAME", which is empty if it has none; or NULL if it was not given. */
const char *option_text(const struct invocation *invocation, const char *name);
/**
 * Read that value into @p number, which keeps its default if there is none.
 * @return false, after a complaint, if it is no number from @p least to @p most.
 */
bool option_number(const struct invocation *invocation, const char *name, uint64_t least,
		   uint64_t most, uint64_t *number);
/** The same for a time above 0: seconds, or with a unit as in "250ms" and "5min". */
bool option_duration(const struct invocation *invocation, const char *name, uint64_t *duration_ns);
/** As option_number(), for any @p text that the complaint calls @p name. */
bool argument_number(const char *name, const char *text, uint64_t least, uint64_t most,
		     uint64_t *number);
/** As option_duration(), with no complaint. @return 0 if it is none. */
uint64_t argument_duration_ns(const char *text);

static inline bool option_is_given(const struct invocation *invocation, const char *name)
{
	return option_text(invocation, name) != NULL;
}

#endif
