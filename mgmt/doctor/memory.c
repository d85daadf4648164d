/* Hugepages for DPDK, and memory for the budget. */
#include <inttypes.h>
#include <string.h>

#include "dataplane/link/eal.h"
#include "dataplane/link/pci.h"
#include "mgmt/doctor/machine.h"

/* The pages of the default size, on the whole machine or on one NUMA node. */
struct pool {
	const char *place;   /* For a sentence. */
	const char *control; /* The file that sets its size. */
	uint64_t total;
	uint64_t free;
};

static uint64_t page_count(struct exam *exam, const char *key)
{
	return number_in(machine_field(exam, "/proc/meminfo", key), 0);
}

static struct pool machine_pool(struct exam *exam)
{
	uint64_t free = page_count(exam, "HugePages_Free:");
	uint64_t promised = page_count(exam, "HugePages_Rsvd:");

	return (struct pool){ "", "/proc/sys/vm/nr_hugepages", page_count(exam, "HugePages_Total:"),
			      free - MIN(free, promised) };
}

/* It is the machine's if there is no such node. */
static struct pool node_pool(struct exam *exam, int node, uint64_t page_bytes)
{
	const char *folder = say(exam, NODE_FOLDER "/node%d/hugepages/hugepages-%" PRIu64 "kB",
				 node, page_bytes / KIB(1));
	struct pool pool = machine_pool(exam);
	uint64_t free;

	if (!machine_has(exam, folder))
		return pool;
	pool.place = say(exam, " on NUMA node %d, where the NIC is", node);
	pool.control = say(exam, "%s/nr_hugepages", folder);
	pool.total = number_in(machine_text(exam, pool.control), 0);
	free = number_in(machine_text(exam, say(exam, "%s/free_hugepages", folder)), 0);
	pool.free = MIN(pool.free, free);
	return pool;
}

/* A node that runs holds the very pages that it needs. @return Its process id, or NULL. */
static const char *running_node(struct exam *exam, uint64_t needed_bytes)
{
	for (const char *const *at = machine_glob(exam, "/proc/[0-9]*"); *at; at++) {
		const char *status = say(exam, "%s/status", *at);

		if (has_word(machine_text(exam, say(exam, "%s/comm", *at)), "brantd") &&
		    KIB(number_in(machine_field(exam, status, "HugetlbPages:"), 0)) >= needed_bytes)
			return basename(*at);
	}
	return NULL;
}

static void advise_of_other_sizes(struct exam *exam, uint64_t page_bytes)
{
	for (const char *const *at = machine_glob(exam, "/sys/kernel/mm/hugepages/hugepages-*");
	     *at; at++) {
		uint64_t kib = number_in(strrchr(*at, '-') + 1, 0);

		if (KIB(kib) != page_bytes &&
		    number_in(machine_text(exam, say(exam, "%s/free_hugepages", *at)), 0))
			advise(exam,
			       "Pages of %s are free, but count only after a boot with "
			       "default_hugepagesz=%" PRIu64 "K.",
			       say_size(exam, KIB(kib)), kib);
	}
}

static void find_pages(struct exam *exam, bool insists, uint64_t page_bytes)
{
	uint64_t bytes = exam->config->memory.dpdk_bytes, pages = howmany(bytes, page_bytes);
	struct pool pool = node_pool(exam, exam->nic.numa_node, page_bytes);
	const char *numbers = say(
		exam, "%s needs %" PRIu64 " pages of %s, and %" PRIu64 " are free%s",
		say_size(exam, bytes), pages, say_size(exam, page_bytes), pool.free, pool.place);
	/* Only the queues must lie on the NIC's node. */
	bool starts = machine_pool(exam).free >= pages &&
		      pool.free * page_bytes >= PCI_QUEUE_PAIR_MIN_BYTES;
	const char *holder = pool.free < pages ? running_node(exam, bytes) : NULL;

	exam->uses_hugepages = starts || insists;
	if (pool.free >= pages) {
		find(exam, "hugepages", VERDICT_OK, "%s", numbers);
		return;
	}
	if (holder) {
		find(exam, "hugepages", VERDICT_WARNING, "%s, but brantd (process %s) holds enough",
		     numbers, holder);
		advise(exam, "If that is this node, nothing is amiss. A second one needs more.");
	} else if (!insists) {
		find(exam, "hugepages", VERDICT_WARNING, "%s, so DPDK will use ordinary pages",
		     numbers);
	} else {
		find(exam, "hugepages", starts ? VERDICT_WARNING : VERDICT_FAULT, "%s", numbers);
	}
	prescribe(exam, "echo %s >%s", say(exam, "%" PRIu64, pool.total + pages - pool.free),
		  pool.control);
	advise(exam, "This lasts until the next boot. The kernel gives fewer pages if memory is "
		     "fragmented, so look again.");
	advise_of_other_sizes(exam, page_bytes);
}

/* A process that is confined to one NUMA node keeps DPDK's table of ports there. */
static void check_home_node(struct exam *exam, uint64_t page_bytes)
{
	cpu_set_t allowed = account_affinity(exam);
	const char *const *nodes = machine_glob(exam, NODE_FOLDER "/node[0-9]*");

	/* The remedy for the whole machine spreads pages over every node. */
	if (exam->nic.numa_node == NO_NUMA_NODE &&
	    machine_pool(exam).free * page_bytes < exam->config->memory.dpdk_bytes)
		return;
	for (const char *const *at = nodes; *at && nodes[1]; at++) {
		int node = (int)number_in(basename(*at) + strlen("node"), 0);
		cpu_set_t cpus = machine_cpus(exam, say(exam, "%s/cpulist", *at));
		cpu_set_t elsewhere = cpus_without(allowed, &cpus);
		struct pool pool = node_pool(exam, node, page_bytes);

		if (CPU_COUNT(&elsewhere) || node == exam->nic.numa_node || pool.free ||
		    (pool.total && running_node(exam, page_bytes)))
			continue;
		find(exam, "hugepages", VERDICT_FAULT,
		     "brantd starts on NUMA node %d, where DPDK needs 1 page, and none is free",
		     node);
		prescribe(exam, "echo %s >%s", say(exam, "%" PRIu64, pool.total + 1), pool.control);
	}
}

void check_hugepages(struct exam *exam)
{
	const brant_config *config = exam->config;
	uint64_t page_bytes = machine_memory_bytes(exam, "Hugepagesize:");
	bool insists = config->memory.hugepages == EAL_HUGEPAGES_ON || exam->nic.address;

	if (!config->port)
		return;
	if (config->memory.hugepages == EAL_HUGEPAGES_OFF) {
		find(exam, "hugepages", VERDICT_OK, "not used, as memory.hugepages is false");
	} else if (page_bytes) {
		find_pages(exam, insists, page_bytes);
		if (exam->nic.folder)
			check_home_node(exam, page_bytes);
	} else {
		find(exam, "hugepages", insists ? VERDICT_FAULT : VERDICT_WARNING,
		     "this kernel has no hugepages");
		advise(exam, "Set memory.hugepages = false.");
	}
}

void check_memory(struct exam *exam)
{
	const brant_config *config = exam->config;
	uint64_t total_bytes = machine_memory_bytes(exam, "MemTotal:");
	uint64_t huge_bytes = machine_memory_bytes(exam, "Hugetlb:");
	uint64_t usable_bytes = total_bytes - MIN(total_bytes, huge_bytes);
	uint64_t container_bytes =
		number_in(machine_text(exam, "/sys/fs/cgroup/memory.max"), UNLIMITED);
	uint64_t dpdk_bytes = config->port && !exam->uses_hugepages ? config->memory.dpdk_bytes : 0;
	uint64_t needed_bytes = config->memory.budget_bytes + dpdk_bytes;
	bool fits = needed_bytes <= MIN(usable_bytes, container_bytes);

	if (config->port && config->memory.dpdk_bytes > total_bytes) {
		find(exam, "memory", VERDICT_FAULT, "memory.dpdk is %s, and the machine has %s",
		     say_size(exam, config->memory.dpdk_bytes), say_size(exam, total_bytes));
		advise(exam, "Lower memory.dpdk.");
		return;
	}
	find(exam, "memory", fits ? VERDICT_OK : VERDICT_WARNING, "%s may take %s of the %s %s",
	     dpdk_bytes ? "memory.budget and memory.dpdk" : "memory.budget",
	     say_size(exam, needed_bytes), say_size(exam, MIN(usable_bytes, container_bytes)),
	     container_bytes < usable_bytes ? "that the container has"
	     : huge_bytes                   ? "outside hugepages"
					    : "that the machine has");
	if (!fits)
		advise(exam, "Lower memory.budget, or the kernel kills a full node before it "
			     "refuses a message.");
}
