/* What brantd tells a service manager. Without NOTIFY_SOCKET, nothing. Thread: the main one. */
#ifndef MGMT_BRANTD_NOTIFY_H
#define MGMT_BRANTD_NOTIFY_H

#include <time.h>

#include <brant/node.h>

struct notifier {
	struct timespec pause;
	bool has_watchdog;
	brant_error status; /* The last that was sent. */
};

/**
 * Say that the modules have started and the control socket answers. The cluster may form later.
 * @return The longest pause between calls of notify_health(), or NULL if nobody listens.
 */
const struct timespec *notify_started(struct notifier *notifier, brant_node *node);
/** Send the status if it has changed, and feed the watchdog if the node is live. */
void notify_health(struct notifier *notifier, brant_node *node);
/** Ask for as long as a leave can take whose every step takes @p step_timeout_ns. */
void notify_stopping(uint64_t step_timeout_ns);
void notify_failed(const brant_error *error);

#endif
