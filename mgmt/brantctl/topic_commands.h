/* The two commands for topics that have files of their own. */
#ifndef MGMT_BRANTCTL_TOPIC_COMMANDS_H
#define MGMT_BRANTCTL_TOPIC_COMMANDS_H

#include "mgmt/brantctl/command.h"

enum exit_status run_sub(const struct invocation *invocation);
enum exit_status run_topics(const struct invocation *invocation);

#endif
