/* Commands for the config and the modules. */
#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "mgmt/brantctl/client.h"
#include "mgmt/brantctl/examine.h"
#include "mgmt/brantctl/table.h"
#include "mgmt/config/forms.h"

#define DAEMON_PREFIX "brantd: "

/* Only the daemon can load the modules, which describe their own sections. @return Its status. */
static int ask_daemon(const char *file, int errors_fd)
{
	char self[PATH_MAX] = "", daemon[PATH_MAX + sizeof("/brantd")];
	posix_spawn_file_actions_t actions;
	int status = -1, rc;
	pid_t pid;

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) < 0)
		return -errno;
	snprintf(daemon, sizeof(daemon), "%s/brantd", dirname(self));
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, errors_fd, STDERR_FILENO);
	rc = posix_spawn(&pid, daemon, &actions, NULL,
			 (char *const[]){ "brantd", "--check", "-c", (char *)file, NULL }, environ);
	posix_spawn_file_actions_destroy(&actions);
	return rc ? -rc : waitpid(pid, &status, 0) < 0 ? -errno : status;
}

static enum exit_status run_check(const struct invocation *invocation)
{
	const char *file = invocation->arguments[0] ?: SERVICE_CONFIG_FILE;
	int errors_fd = memfd_create("errors", MFD_CLOEXEC);
	int status = errors_fd < 0 ? -errno : ask_daemon(file, errors_fd);
	char said[sizeof(brant_error) + sizeof(DAEMON_PREFIX)] = "";
	struct failure failure;

	if (status > 0 && pread(errors_fd, said, sizeof(said) - 1, 0) > 0)
		said[strcspn(said, "\n")] = '\0';
	if (errors_fd >= 0)
		close(errors_fd);
	if (status == 0) {
		puts(invocation->json ? "{\"valid\":true}" : "the config is valid");
		return STATUS_DONE;
	}
	if (status < 0)
		failure_set(&failure, "no_brantd", "cannot run the brantd beside this program: %s",
			    strerror(-status));
	else if (!strncmp(said, DAEMON_PREFIX, strlen(DAEMON_PREFIX)))
		failure_set(&failure, "bad_config", "%s", said + strlen(DAEMON_PREFIX));
	else
		failure_set(&failure, "bad_config", "brantd --check failed: %s", said);
	failure_report(&failure, invocation);
	return STATUS_FAILED;
}

static enum exit_status run_rows(const struct invocation *invocation)
{
	return client_query(invocation, NULL, table_print_rows);
}

static enum exit_status run_reload(const struct invocation *invocation)
{
	return client_query(invocation, NULL, table_print);
}

static enum exit_status run_load(const struct invocation *invocation)
{
	const char *module = invocation->arguments[0], *advice = form_check_module(module);
	char file[PATH_MAX];
	struct failure failure;
	json_t *request;

	/* The daemon has another working folder. */
	if (!advice && form_is_module_file(module))
		advice = realpath(module, file) ? NULL : strerror(errno);
	request =
		advice ? NULL
		       : json_pack("{s:s}", "module", form_is_module_file(module) ? file : module);
	if (request)
		return client_query(invocation, request, table_print);
	failure_set(&failure, "bad_module", "cannot load the module '%.200s': %s", module,
		    advice ?: "its path is not UTF-8");
	failure_report(&failure, invocation);
	return STATUS_FAILED;
}

const struct cli_command cli_config_commands[] = {
	{ "config check", "[FILE]", 1, "Check a config file, with no daemon", run_check,
	  .details = "It makes the checks of a start, with the key file, the CPUs and the modules' "
		     "own sections, but starts nothing and opens no port or journal. FILE "
		     "is " SERVICE_CONFIG_FILE " by default.",
	  .examples = "brantctl config check app.conf" },
	{ "config show", "", 0, "Show the values in force, without secrets", run_rows,
	  .details = "Each key has its value and where that came from: a line of the file, a flag "
		     "or a program ('set'), or the default.",
	  .examples = "brantctl config show\nbrantctl config show | grep -v default" },
	{ "config reload", "", 0, "Read the config file again", run_reload,
	  .details = "It applies changes to limits, the memory budget, pool sizes and the log "
		     "level, and lists the keys that need a restart. Flags still override the "
		     "file. A file with a mistake changes nothing.",
	  .examples = "brantctl config reload" },
	{ "module list", "", 0, "Show the modules and their message types", run_rows,
	  .examples = "brantctl module list" },
	{ "module load", "NAME|FILE.so", 1, "Load a module and start it", run_load,
	  .details = "It runs until the daemon stops, and cannot be unloaded. To keep it, add it "
		     "to 'modules' in the config.",
	  .examples = "brantctl module load echo\nbrantctl module load ./desk.so" },
	{ 0 },
};
