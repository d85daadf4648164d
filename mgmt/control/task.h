/* Work for a command that may block, on a thread of its own. A node runs one such task at a time.
 */
#ifndef MGMT_CONTROL_TASK_H
#define MGMT_CONTROL_TASK_H

#include "mgmt/control/command.h"

/** @return A negative errno; or 0, with the command's `*result`. */
typedef int task_fn(brant_node *node, const char *argument, json_t **result, brant_error *error);

/**
 * Start it with a copy of @p argument. It goes on if the client leaves. If it fails, so does the
 * command, for @p reason. The command continues with the next three.
 */
void task_start(struct connection *connection, task_fn *run, const char *argument,
		const char *reason);
void task_advance(struct connection *connection);
void task_interrupt(struct connection *connection);
void task_end(struct connection *connection);

/** Wait for it, once the node is stopping. Thread: the one that stops. @return 0 or -ETIMEDOUT. */
int task_await(brant_node *node);
/** Once the management thread has ended. */
void task_close(brant_node *node);

#endif
