#include "mgmt/doctor/doctor.h"

#include <errno.h>
#include <limits.h>
#include <string.h>

#include "dataplane/error.h"
#include "mgmt/brantctl/examine.h"
#include "mgmt/doctor/machine.h"

static int find_root(struct exam *exam, const char *root, brant_error *error)
{
	char real[PATH_MAX];

	if (!realpath(root, real))
		return error_set(error, -ENOENT, "cannot use %s as the root: %s", root,
				 strerror(errno));
	exam->root = strcmp(real, "/") ? say(exam, "%s", real) : "";
	if (!machine_has(exam, "/proc/meminfo") || !machine_has(exam, "/sys/devices"))
		return error_set(
			error, -ENOENT,
			"%s lacks proc/meminfo or sys/devices; mount or copy /proc and /sys there",
			root);
	return 0;
}

static bool is_same_file(const char *a, const char *b)
{
	struct stat first, second;

	return stat(a, &first) == 0 && stat(b, &second) == 0 && first.st_dev == second.st_dev &&
	       first.st_ino == second.st_ino;
}

/* @return Whether the whole file was read, so that the machine can be judged against it. */
static bool check_config(struct exam *exam, const char *file)
{
	brant_error error, between_keys;
	int rc = config_examine(file, &exam->config, &error);
	brant_config *config = exam->config;
	bool is_whole = rc == 0 || (config && config_check(config, &between_keys) < 0 &&
				    !strcmp(error.text, between_keys.text));

	/* That check tried data_dir as the caller, and check_files() tries it as the node's user.
	 */
	if (rc < 0 && is_whole) {
		char *data_dir = config->data_dir;

		config->data_dir = NULL;
		rc = config_check(config, &error);
		config->data_dir = data_dir;
	}
	if (rc < 0)
		find(exam, "config", VERDICT_FAULT, "%s", error.text);
	else
		find(exam, "config", VERDICT_OK, "%s", file ?: "no file, so the defaults");
	if (!is_whole)
		advise(exam, "The other checks depend on the config, and have not run.");
	return is_whole;
}

static json_t *run_checks(struct exam *exam, const char *file)
{
	exam->findings = json_array();
	if (check_config(exam, file)) {
		check_nic(exam);
		check_dpdk_drivers(exam);
		check_hugepages(exam);
		check_memory(exam);
		check_cpus(exam);
		check_limits(exam);
		check_files(exam);
	}
	return json_pack("{so so sb si si so}", "config", exam_json_text(file), "user",
			 exam_json_text(exam->account.name), "service", exam->account.unit != NULL,
			 "faults", exam->counts[VERDICT_FAULT], "warnings",
			 exam->counts[VERDICT_WARNING], "checks", exam->findings);
}

static json_t *examine(struct exam *exam, const struct doctor_request *request, brant_error *error)
{
	const char *service_file = machine_path(exam, SERVICE_CONFIG_FILE), *file = request->file;

	/* One that may not be looked at is reported, and not passed over. */
	if (!file && (machine_has(exam, SERVICE_CONFIG_FILE) || errno == EACCES))
		file = service_file;
	if (account_find(exam, request->user, file && is_same_file(file, service_file), error) < 0)
		return NULL;
	return run_checks(exam, file);
}

json_t *doctor_examine(const struct doctor_request *request, brant_error *error)
{
	struct exam exam = { .nic.numa_node = NO_NUMA_NODE };
	json_t *report = NULL;

	obstack_init(&exam.texts);
	error_format(error, "out of memory");
	if (find_root(&exam, request->root ?: "/", error) == 0)
		report = examine(&exam, request, error);
	brant_config_destroy(exam.config);
	obstack_free(&exam.texts, NULL);
	return report;
}
