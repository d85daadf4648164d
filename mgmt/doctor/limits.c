/* The process's limits, and the kernel's on socket buffers. */
#include <inttypes.h>
#include <linux/capability.h>

#include "dataplane/link/udp.h"
#include "mgmt/doctor/machine.h"

/* No node starts with fewer. */
#define OPEN_FILES_MIN(lcores) (11 + 3 * (uint64_t)(lcores))
#define OPEN_FILES_AMPLE 1024
#define OPEN_FILES_AMPLE_FOR_TCP 4096 /* Each lcore has connections to each peer. */

static void prescribe_limit(struct exam *exam, const char *item, const char *value,
			    const char *unit_setting)
{
	if (exam->account.unit) {
		prescribe_unit_setting(exam, item, unit_setting);
		return;
	}
	prescribe(exam, "echo %s >%s", say(exam, "%s - %s %s", exam->account.name, item, value),
		  say(exam, "/etc/security/limits.d/brant-%s.conf", item));
	advise(exam, "It takes effect at the next login.");
}

/* VFIO pins all that the NIC may reach, and the queues on another NUMA node come on top. */
static void check_memlock(struct exam *exam)
{
	uint64_t needed_bytes = exam->config->memory.dpdk_bytes;
	uint64_t limit_bytes = exam->account.memlock_bytes;
	enum verdict verdict = limit_bytes < needed_bytes       ? VERDICT_FAULT
			       : limit_bytes < 2 * needed_bytes ? VERDICT_WARNING
								: VERDICT_OK;

	if (account_is_capable(&exam->account, CAP_IPC_LOCK)) {
		find(exam, "memlock", VERDICT_OK, "%s has CAP_IPC_LOCK", exam->account.name);
		return;
	}
	find(exam, "memlock", verdict, "the NIC pins %s or more, and the limit is %s",
	     say_size(exam, needed_bytes), say_size(exam, limit_bytes));
	if (verdict != VERDICT_OK)
		prescribe_limit(exam, "memlock", "unlimited", "LimitMEMLOCK=infinity");
}

static void check_open_files(struct exam *exam)
{
	uint64_t limit = exam->account.open_files;
	unsigned ample =
		exam->config->link == KERNEL_LINK_TCP ? OPEN_FILES_AMPLE_FOR_TCP : OPEN_FILES_AMPLE;

	if (limit >= ample) {
		find(exam, "open_files", VERDICT_OK, "the limit is %s",
		     limit == UNLIMITED ? "unlimited" : say(exam, "%" PRIu64, limit));
		return;
	}
	find(exam, "open_files",
	     limit < OPEN_FILES_MIN(exam->lcores) ? VERDICT_FAULT : VERDICT_WARNING,
	     "the limit is %" PRIu64 ", and this node should have %u", limit, ample);
	prescribe_limit(exam, "nofile", "65536", "LimitNOFILE=65536");
}

static void check_socket_buffer(struct exam *exam, const char *name)
{
	const char *text = machine_text(exam, say(exam, "/proc/sys/net/core/%s", name));
	const char *setting = say(exam, "net.core.%s=%zu", name, UDP_SOCKET_BUFFER_BYTES);
	uint64_t bytes = number_in(text, 0);

	/* Older kernels show it only in the first network namespace. */
	if (!text)
		return;
	find(exam, "socket_buffers", bytes < UDP_SOCKET_BUFFER_BYTES ? VERDICT_WARNING : VERDICT_OK,
	     "each socket asks for %s, and net.core.%s allows %s",
	     say_size(exam, UDP_SOCKET_BUFFER_BYTES), name, say_size(exam, bytes));
	if (bytes >= UDP_SOCKET_BUFFER_BYTES)
		return;
	prescribe(exam, "sysctl -w %s", setting);
	prescribe(exam, "echo %s >%s", setting, say(exam, "/etc/sysctl.d/60-brant-%s.conf", name));
}

void check_limits(struct exam *exam)
{
	const brant_config *config = exam->config;

	if (exam->nic.is_isolated || exam->nic.is_bifurcated)
		check_memlock(exam);
	check_open_files(exam);
	if ((config->listen || config->client) && !config->port &&
	    config->link == KERNEL_LINK_UDP) {
		check_socket_buffer(exam, "rmem_max");
		check_socket_buffer(exam, "wmem_max");
	}
}
