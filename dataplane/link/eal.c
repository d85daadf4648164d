#include "dataplane/link/eal.h"

#include <errno.h>
#include <libgen.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_log.h>
#include <rte_pci.h>

#include "dataplane/error.h"
#include "dataplane/link/pci.h"
#include "dataplane/link/telemetry_folder.h"

#define ARGUMENTS_MAX 16

/* What the thread that runs rte_eal_init() is given, and gives back. */
struct launch {
	const char *pci_device;
	size_t memory_mib;
	char prefix[96];
	bool hugepages;
	int result;
	brant_error *error;
};

static pthread_mutex_t start_lock = PTHREAD_MUTEX_INITIALIZER;
static struct {
	bool tried;
	bool has_pci;
	bool hugepages;
	bool has_telemetry;
	brant_error why_no_telemetry;
	_Atomic bool started; /* Publishes the rest. */
} eal;

static _Thread_local char complaint[256];

static ssize_t keep_complaint(void *cookie, const char *text, size_t size)
{
	(void)cookie;
	/* DPDK aborts after such a line, so nobody would get to repeat it. */
	if (rte_log_cur_msg_loglevel() <= (int)RTE_LOG_CRIT)
		fprintf(stderr, "DPDK: %.*s", (int)size, text);
	if (!complaint[0]) {
		size_t kept = MIN(size, sizeof(complaint) - 1);

		while (kept && strchr(".\n", text[kept - 1]))
			kept--;
		memcpy(complaint, text, kept);
		complaint[kept] = '\0';
		complaint[strcspn(complaint, "\n")] = '\0';
	}
	return (ssize_t)size;
}

const char *eal_complaint(int code)
{
	return complaint[0] ? complaint : rte_strerror(abs(code));
}

void eal_forget_complaint(void)
{
	complaint[0] = '\0';
}

static bool read_pci_address(const char *device, struct rte_pci_addr *address)
{
	char name[32];

	snprintf(name, sizeof(name), "%.*s", (int)strcspn(device, ","), device);
	return rte_pci_addr_parse(name, address) == 0;
}

bool eal_device_is_pci(const char *device)
{
	return read_pci_address(device, &(struct rte_pci_addr){ 0 });
}

/* @return The number after @p key in /proc/meminfo, or 0. */
static size_t read_meminfo(const char *key)
{
	FILE *file = fopen("/proc/meminfo", "re");
	size_t value = 0;
	char line[128];

	if (!file)
		return 0;
	while (fgets(line, sizeof(line), file))
		if (strncmp(line, key, strlen(key)) == 0)
			value = strtoull(line + strlen(key), NULL, 10);
	fclose(file);
	return value;
}

static int plan_memory(const struct eal_config *config, struct launch *launch)
{
	size_t bytes = config->memory_bytes ? config->memory_bytes : EAL_DEFAULT_MEMORY_BYTES;
	size_t host_bytes = (size_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	size_t page_kib = read_meminfo("Hugepagesize:");
	size_t free_pages = read_meminfo("HugePages_Free:");
	/* Nobody should get a slow NIC without having asked for it. */
	bool insists = config->hugepages == EAL_HUGEPAGES_ON ||
		       (config->hugepages == EAL_HUGEPAGES_AUTO && launch->pci_device);
	const char *laxer = launch->pci_device ? "false" : "auto";
	size_t pages;

	if (bytes < EAL_MEMORY_MIN_BYTES || bytes > host_bytes)
		return error_set(launch->error, -ENOMEM,
				 "memory.dpdk is %zu MiB; set it from %zu MiB to the %zu MiB "
				 "that this host has",
				 bytes / MIB(1), EAL_MEMORY_MIN_BYTES / MIB(1),
				 host_bytes / MIB(1));
	launch->memory_mib = howmany(bytes, MIB(1));
	if (!page_kib && insists)
		return error_set(launch->error, -ENOMEM,
				 "this kernel has no hugepages; set memory.hugepages to %s", laxer);
	if (!page_kib)
		return 0;
	pages = howmany(howmany(bytes, KIB(1)), page_kib);
	free_pages -= MIN(free_pages, read_meminfo("HugePages_Rsvd:"));
	launch->hugepages = config->hugepages != EAL_HUGEPAGES_OFF && free_pages >= pages;
	if (insists && !launch->hugepages)
		return error_set(launch->error, -ENOMEM,
				 "%zu MiB needs %zu hugepages of %zu KiB, but %zu are free; run "
				 "`sysctl vm.nr_hugepages=%zu`, or set memory.hugepages to "
				 "%s" SEE_THE_DOCTOR,
				 launch->memory_mib, pages, page_kib, free_pages,
				 read_meminfo("HugePages_Total:") + pages - free_pages, laxer);
	return 0;
}

/* The device comes first, since no memory helps without it. */
static int plan_launch(const struct eal_config *config, struct launch *launch)
{
	size_t pinned_bytes = config->memory_bytes ?: EAL_DEFAULT_MEMORY_BYTES;
	struct rte_pci_addr address;
	char name[PCI_PRI_STR_SIZE];
	int rc;

	if (!launch->pci_device || !read_pci_address(launch->pci_device, &address))
		return plan_memory(config, launch);
	rte_pci_device_name(&address, name, sizeof(name));
	rc = pci_check(name, pinned_bytes, launch->error) ?: plan_memory(config, launch);
	if (rc < 0 || !launch->hugepages)
		return rc;
	return pci_check_hugepages(name, read_meminfo("Hugepagesize:"), launch->error);
}

/* Let the EAL's one lcore, and so its service threads, float over every CPU that we may use. */
static void format_lcores(char *text, size_t size)
{
	size_t used = snprintf(text, size, "--lcores=0@(");
	cpu_set_t mask;

	sched_getaffinity(0, sizeof(mask), &mask);
	for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++)
		if (CPU_ISSET(cpu, &mask))
			used += snprintf(text + used, size - used, "%u,", cpu);
	text[used - 1] = ')';
}

/* The EAL makes a folder even when it is to keep nothing there. */
static void remove_runtime_folder(void)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "%s", rte_eal_get_runtime_dir());
	if (rmdir(path) == 0)
		rmdir(dirname(path));
}

static int call_eal_init(const struct launch *launch)
{
	char lcores[CPU_SETSIZE * sizeof("1023,")], memory[32];
	const char *arguments[ARGUMENTS_MAX] = {
		"brant",
		eal.has_telemetry ? "--telemetry" : "--no-telemetry",
		"--log-level=error",
		lcores,
		memory,
		"--file-prefix",
		launch->prefix,
	};
	int count = 0;

	format_lcores(lcores, sizeof(lcores));
	snprintf(memory, sizeof(memory), "-m%zu", launch->memory_mib);
	while (arguments[count])
		count++;
	arguments[count++] = launch->hugepages ? "--in-memory" : "--no-shconf";
	arguments[count++] = launch->hugepages ? "--single-file-segments" : "--no-huge";
	arguments[count++] = launch->pci_device ? "--allow" : "--no-pci";
	if (launch->pci_device)
		arguments[count++] = launch->pci_device;
	if (!launch->pci_device || !launch->hugepages)
		arguments[count++] = "--iova-mode=va";
	return rte_eal_init(count, (char **)arguments);
}

/* The EAL pins the thread that starts it, and its own threads inherit that one's signal mask. */
static void *launch_eal(void *argument)
{
	struct launch *launch = argument;
	sigset_t signals;

	sigfillset(&signals);
	sigdelset(&signals, SIGBUS);
	sigdelset(&signals, SIGSEGV);
	pthread_sigmask(SIG_SETMASK, &signals, NULL);
	rte_openlog_stream(
		fopencookie(NULL, "w", (cookie_io_functions_t){ .write = keep_complaint }));
	if (call_eal_init(launch) < 0)
		launch->result = error_set(
			launch->error, -EIO,
			"DPDK did not start with %zu MiB of %s (%s); %s" SEE_THE_DOCTOR,
			launch->memory_mib, launch->hugepages ? "hugepages" : "memory",
			eal_complaint(rte_errno),
			launch->hugepages ? "free more hugepages, or set memory.hugepages to false"
					  : "lower memory.dpdk, or raise the process's limits");
	if (eal.has_telemetry)
		telemetry_folder_settle();
	else
		remove_runtime_folder();
	return NULL;
}

static void plan_telemetry(const char *name, struct launch *launch)
{
	error_format(&eal.why_no_telemetry, "DPDK has started without it in this process");
	if (name) {
		snprintf(launch->prefix, sizeof(launch->prefix), "brant-%s", name);
		eal.has_telemetry =
			telemetry_folder_make(launch->prefix, &eal.why_no_telemetry) == 0;
	}
	if (!eal.has_telemetry)
		snprintf(launch->prefix, sizeof(launch->prefix), "brant-%d", getpid());
}

static int start_once(const struct eal_config *config, brant_error *error)
{
	bool wants_pci = config->device && eal_device_is_pci(config->device);
	struct launch launch = { .pci_device = wants_pci ? config->device : NULL, .error = error };
	pthread_t thread;
	int rc;

	if (eal.started && (eal.has_pci || !wants_pci))
		return 0;
	if (eal.tried)
		return error_set(
			error, -EALREADY,
			"DPDK starts once in a process, and here it %s; restart the process",
			eal.started ? "started without the PCI bus" : "failed to");
	rc = plan_launch(config, &launch);
	if (rc < 0)
		return rc;
	plan_telemetry(config->telemetry, &launch);
	rc = pthread_create(&thread, NULL, launch_eal, &launch);
	if (rc)
		return error_set(error, -rc, "no thread to start DPDK on: %s", strerror(rc));
	pthread_join(thread, NULL);
	eal.tried = true;
	eal.has_pci = wants_pci;
	eal.hugepages = launch.hugepages;
	eal.started = launch.result == 0;
	return launch.result;
}

int eal_start(const struct eal_config *config, brant_error *error)
{
	int rc;

	pthread_mutex_lock(&start_lock);
	rc = start_once(config, error);
	pthread_mutex_unlock(&start_lock);
	return rc;
}

bool eal_is_started(void)
{
	return eal.started;
}

bool eal_uses_hugepages(void)
{
	return eal.started && eal.hugepages;
}

const char *eal_telemetry_folder(brant_error *why)
{
	*why = eal.why_no_telemetry;
	return eal.has_telemetry ? rte_eal_get_runtime_dir() : NULL;
}

void eal_lcore_enter(void)
{
	/* With every lcore id taken the thread still works, but without a cache of packets. */
	if (eal.started)
		rte_thread_register();
}

void eal_lcore_leave(void)
{
	if (eal.started)
		rte_thread_unregister();
}
