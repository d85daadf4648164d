/* What brantctl says about itself. */
#ifndef MGMT_BRANTCTL_HELP_H
#define MGMT_BRANTCTL_HELP_H

#include "mgmt/brantctl/command.h"

#define HELP_SYNOPSIS "brantctl [--control SOCKET] [--json] [--timeout SECONDS]"

struct common_option {
	const char *usage;
	const char *meaning;
};

/** The options of every command. A zeroed one ends them. */
extern const struct common_option common_options[];
extern const char help_on_targets[];
extern const char help_on_status[];

/** Print the help of the commands called @p name, or that begin so; with NULL, the overview. */
enum exit_status help_print(const char *name);

#endif
