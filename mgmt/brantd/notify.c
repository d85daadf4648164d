#include "mgmt/brantd/notify.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include <systemd/sd-daemon.h>

#include "mgmt/config/text.h"

#define PAUSE_MAX_NS BRANT_SECONDS(1)
#define PINGS_PER_TIMEOUT 4
/* The waits in brant_node_stop() that shutdown.timeout bounds, and some to spare. */
#define STOP_STEPS 16
/* For what it does not bound, such as closing the journal and the port. */
#define STOP_MARGIN_NS BRANT_SECONDS(60)

static void send_status(struct notifier *notifier, const char *state, const char *cause)
{
	brant_error status;

	snprintf(status.text, sizeof(status.text), "%s%s", state, cause);
	/* It must be UTF-8, and a line end in a name or a path would start another assignment. */
	text_make_printable(status.text);
	if (strcmp(status.text, notifier->status.text) != 0 &&
	    sd_notifyf(0, "STATUS=%s", status.text) > 0)
		notifier->status = status;
}

const struct timespec *notify_started(struct notifier *notifier, brant_node *node)
{
	uint64_t pause_ns = PAUSE_MAX_NS, watchdog_us;

	*notifier = (struct notifier){ .has_watchdog = sd_watchdog_enabled(0, &watchdog_us) > 0 };
	if (notifier->has_watchdog)
		pause_ns = MIN(pause_ns, BRANT_US(watchdog_us) / PINGS_PER_TIMEOUT);
	notifier->pause.tv_sec = (time_t)(pause_ns / BRANT_SECONDS(1));
	notifier->pause.tv_nsec = (long)(pause_ns % BRANT_SECONDS(1));
	if (sd_notify(0, "READY=1") == 0)
		return NULL;
	notify_health(notifier, node);
	return &notifier->pause;
}

void notify_health(struct notifier *notifier, brant_node *node)
{
	brant_error cause;
	int rc = brant_node_check_ready(node, &cause);
	bool is_live = rc != -ETIMEDOUT;

	if (rc == 0)
		send_status(notifier, "Serving", "");
	else
		send_status(notifier, is_live ? "Not ready: " : "Stuck: ", cause.text);
	if (is_live && notifier->has_watchdog)
		sd_notify(0, "WATCHDOG=1");
}

void notify_stopping(uint64_t step_timeout_ns)
{
	sd_notifyf(0, "STOPPING=1\nSTATUS=Leaving\nEXTEND_TIMEOUT_USEC=%" PRIu64,
		   (STOP_STEPS * step_timeout_ns + STOP_MARGIN_NS) / BRANT_US(1));
}

void notify_failed(const brant_error *error)
{
	send_status(&(struct notifier){ 0 }, "Cannot start: ", error->text);
}
