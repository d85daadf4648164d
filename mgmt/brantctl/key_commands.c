/* keygen, which needs no daemon. */
#include "mgmt/brantctl/client.h"
#include "mgmt/config/key_file.h"

static enum exit_status run_keygen(const struct invocation *invocation)
{
	struct failure failure;
	brant_error error;

	if (key_file_create(invocation->arguments[0], &error) == 0)
		return STATUS_DONE;
	failure_set(&failure, "not_written", "%s", error.text);
	failure_report(&failure, invocation);
	return STATUS_FAILED;
}

const struct cli_command cli_key_commands[] = {
	{ "keygen", "FILE", 1, "Write a new cluster key", run_keygen,
	  .details = "The file gets mode 0600, and is never overwritten. This needs no daemon.",
	  .examples = "brantctl keygen /etc/brant/cluster.key" },
	{ 0 },
};
