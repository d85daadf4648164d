/* brantctl's commands. */
#ifndef MGMT_BRANTCTL_COMMAND_H
#define MGMT_BRANTCTL_COMMAND_H

#include <brant/base.h>

#define ARGUMENTS_MAX 3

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
	bool follow;
	bool undo;
	const char *from; /* NULL unless given, like the next three. */
	const char *after;
	const char *lcore;
	const char *top;   /* Empty if it has no number. */
	const char *group; /* The first word of a command that has two. */
	uint64_t timeout_ns;
};

struct cli_command {
	const char *name;
	const char *usage; /* Its arguments' names. If it starts with '[', they may be left out. */
	unsigned argument_count;
	const char *help;
	enum exit_status (*run)(const struct invocation *invocation);
};

/* Each group is a file, and its table ends with a zeroed command. */
extern const struct cli_command cli_node_commands[];
extern const struct cli_command cli_message_commands[];
extern const struct cli_command cli_cluster_commands[];
extern const struct cli_command cli_shard_commands[];
extern const struct cli_command cli_key_commands[];
extern const struct cli_command cli_journal_commands[];
extern const struct cli_command cli_archive_commands[];

#endif
