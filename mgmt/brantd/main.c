/* brantd: one node in the foreground. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include "mgmt/brantd/notify.h"
#include "mgmt/brantd/options.h"
#include "mgmt/config/config.h"
#include "mgmt/config/text.h"
#include "mgmt/control/descriptors.h"

static void terminate(void *argument)
{
	(void)argument;
	kill(getpid(), SIGTERM);
}

static void refuse_to_start(const brant_error *error)
{
	text_complain("%s", error->text);
	notify_failed(error);
}

static void serve_until_told_to_stop(brant_node *node, bool has_key_file, const sigset_t *awaited)
{
	struct notifier notifier;
	const struct timespec *pause = notify_started(&notifier, node);

	for (;;) {
		int received = sigtimedwait(awaited, NULL, pause);

		if (received == SIGTERM || received == SIGINT)
			return;
		if (received == SIGHUP) {
			brant_node_reload_config(node, NULL);
			if (has_key_file)
				brant_node_reload_keys(node, NULL);
		}
		notify_health(&notifier, node);
	}
}

static int run(const brant_config *config, brant_error *error)
{
	brant_node *node;
	sigset_t awaited;

	/* One that comes during the start waits for it, so that the node always cleans up. */
	sigemptyset(&awaited);
	sigaddset(&awaited, SIGTERM);
	sigaddset(&awaited, SIGINT);
	sigaddset(&awaited, SIGHUP);
	pthread_sigmask(SIG_BLOCK, &awaited, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	brant_report_crashes();
	if (brant_node_start(config, &node, error) < 0) {
		refuse_to_start(error);
		return EXIT_FAILURE;
	}
	brant_node_on_leave_request(node, terminate, NULL);
	serve_until_told_to_stop(node, config->key_file != NULL, &awaited);
	notify_stopping(config->shutdown.timeout_ns);
	/* Exit handlers must not pull libraries from under a handler that is stuck. */
	if (brant_node_stop(node) < 0)
		_exit(EXIT_FAILURE);
	return EXIT_SUCCESS;
}

int main(int argc, char **argv)
{
	brant_config *config = brant_config_create();
	brant_error error = { "out of memory" };
	int status = EXIT_USAGE, rc;

	reserve_standard_descriptors();
	rc = config ? options_apply(argc, argv, config, &error) : -1;
	if (rc >= 0)
		status = rc == OPTIONS_ARE_CHECKED ? EXIT_SUCCESS : run(config, &error);
	else
		refuse_to_start(&error);
	brant_config_destroy(config);
	return status;
}
