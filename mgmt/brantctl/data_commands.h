/* What the commands for replicated data share. */
#ifndef MGMT_BRANTCTL_DATA_COMMANDS_H
#define MGMT_BRANTCTL_DATA_COMMANDS_H

#include <brant/data.h>

#include "mgmt/brantctl/client.h"

/**
 * The bytes that a word stands for, with a NUL after them. With --escaped they replace the word.
 * @return false once it has complained.
 */
bool data_read_word(const struct invocation *invocation, const char *word, brant_bytes *bytes);
/** The key, --type and --consistency, as a request's members. @return NULL after a complaint. */
json_t *data_parameters(const struct invocation *invocation);
/** The daemon's own timeout says more, so brantctl waits a little longer. */
uint64_t data_deadline_ns(const struct invocation *invocation);

enum exit_status run_data_update(const struct invocation *invocation);

#endif
