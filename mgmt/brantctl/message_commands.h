/* The pipeline that tell, ask and pub share. */
#ifndef MGMT_BRANTCTL_MESSAGE_COMMANDS_H
#define MGMT_BRANTCTL_MESSAGE_COMMANDS_H

#include "mgmt/brantctl/client.h"

/**
 * A whole command that sends its last argument or, if that is "-", each line of standard input.
 * It takes @p parameters, where NULL stands for an argument that JSON could not carry.
 */
enum exit_status send_messages(const struct invocation *invocation, json_t *parameters, bool asks);

#endif
