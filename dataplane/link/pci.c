#include "dataplane/link/pci.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <linux/vfio.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "dataplane/error.h"

#define DEVICES "/sys/bus/pci/devices/"
#define NODES "/sys/devices/system/node/"

/* Read the last part of where the device's link @p name leads. @return Whether there is one. */
static bool read_link(const char *address, const char *name, char last[NAME_MAX + 1])
{
	char path[PATH_MAX], target[PATH_MAX] = "";

	snprintf(path, sizeof(path), DEVICES "%s/%s", address, name);
	if (readlink(path, target, sizeof(target) - 1) < 0)
		return false;
	snprintf(last, NAME_MAX + 1, "%.*s", NAME_MAX, basename(target));
	return true;
}

static int check_group(const char *address, const char *group, brant_error *error)
{
	struct vfio_group_status status = { .argsz = sizeof(status) };
	char path[PATH_MAX];
	bool is_spoilt;
	int fd;

	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	fd = open(path, O_RDWR | O_CLOEXEC);
	if (fd < 0 && errno == EBUSY)
		return error_set(
			error, -EBUSY,
			"another process has the PCI device %s, or one of its IOMMU group; "
			"end that process, which `fuser %s` names",
			address, path);
	if (fd < 0 && (errno == EACCES || errno == EPERM))
		return error_set(
			error, -EACCES,
			"this user may not open %s, which stands for the PCI device %s; run "
			"`chown %u %s`" SEE_THE_DOCTOR,
			path, address, geteuid(), path);
	/* In no-IOMMU mode the file has another name. */
	if (fd < 0)
		return 0;
	is_spoilt = ioctl(fd, VFIO_GROUP_GET_STATUS, &status) == 0 &&
		    !(status.flags & VFIO_GROUP_FLAGS_VIABLE);
	close(fd);
	if (is_spoilt)
		return error_set(
			error, -EBUSY,
			"the PCI device %s shares IOMMU group %s with a device that the "
			"kernel drives; bind that to vfio-pci too, or move the NIC" SEE_THE_DOCTOR,
			address, group);
	return 0;
}

static int check_memlock(const char *address, size_t pinned_bytes, brant_error *error)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct rlimit limit;

	syscall(SYS_capget, &header, held);
	if (held[0].effective & CAP_TO_MASK(CAP_IPC_LOCK) ||
	    getrlimit(RLIMIT_MEMLOCK, &limit) < 0 || limit.rlim_cur >= pinned_bytes)
		return 0;
	return error_set(error, -ENOMEM,
			 "the PCI device %s pins %zu KiB, but this process may lock %zu KiB; raise "
			 "`ulimit -l`, or LimitMEMLOCK in a service" SEE_THE_DOCTOR,
			 address, pinned_bytes / KIB(1), (size_t)limit.rlim_cur / KIB(1));
}

int pci_check(const char *address, size_t pinned_bytes, brant_error *error)
{
	char bus[NAME_MAX + 1], group[NAME_MAX + 1], driver[NAME_MAX + 1] = "no driver";

	if (!read_link(address, "subsystem", bus))
		return error_set(
			error, -ENODEV,
			"there is no PCI device %s; `lspci -D` lists the addresses" SEE_THE_DOCTOR,
			address);
	read_link(address, "driver", driver);
	/* DPDK drives these NICs alongside their kernel drivers. */
	if (strcmp(driver, "mlx5_core") == 0 || strcmp(driver, "mlx4_core") == 0)
		return 0;
	if (!read_link(address, "iommu_group", group))
		return error_set(
			error, -ENODEV,
			"the PCI device %s is behind no IOMMU, which vfio-pci needs; turn on "
			"VT-d or AMD-Vi in the firmware, and boot with "
			"intel_iommu=on" SEE_THE_DOCTOR,
			address);
	if (strcmp(driver, "vfio-pci") != 0)
		return error_set(
			error, -ENODEV,
			"the PCI device %s is bound to %s, but needs vfio-pci; run `modprobe "
			"vfio-pci` and `dpdk-devbind.py --bind=vfio-pci %s`" SEE_THE_DOCTOR,
			address, driver, address);
	return check_group(address, group, error) ?: check_memlock(address, pinned_bytes, error);
}

/* @return The number in the file @p name of @p folder, or -1. */
static long read_number(const char *folder, const char *name)
{
	char path[PATH_MAX], text[32] = "-1";
	FILE *file;

	snprintf(path, sizeof(path), "%s/%s", folder, name);
	file = fopen(path, "re");
	if (file) {
		if (!fgets(text, sizeof(text), file))
			strcpy(text, "-1");
		fclose(file);
	}
	return strtol(text, NULL, 10);
}

/* @return The NUMA node that holds every CPU that this thread may use, or -1. */
static long home_node(void)
{
	char path[PATH_MAX];
	cpu_set_t mask;
	unsigned node;

	if (getcpu(NULL, &node) < 0 || sched_getaffinity(0, sizeof(mask), &mask) < 0)
		return -1;
	for (unsigned cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		snprintf(path, sizeof(path), NODES "node%u/cpu%u", node, cpu);
		if (CPU_ISSET(cpu, &mask) && access(path, F_OK) < 0)
			return -1;
	}
	return node;
}

static int check_node(long node, const char *role, size_t page_kib, long pages, brant_error *error)
{
	char folder[128];
	long free_pages;

	snprintf(folder, sizeof(folder), NODES "node%ld/hugepages/hugepages-%zukB", node, page_kib);
	free_pages = read_number(folder, "free_hugepages");
	if (free_pages < 0 || free_pages >= pages)
		return 0;
	return error_set(error, -ENOMEM,
			 "NUMA node %ld, where %s, has %ld free hugepages of %zu KiB and needs at "
			 "least %ld; raise %s/nr_hugepages" SEE_THE_DOCTOR,
			 node, role, free_pages, page_kib, pages, folder);
}

int pci_check_hugepages(const char *address, size_t page_kib, brant_error *error)
{
	char folder[sizeof(DEVICES) + NAME_MAX];

	snprintf(folder, sizeof(folder), DEVICES "%s", address);
	return check_node(read_number(folder, "numa_node"), "the NIC is", page_kib,
			  howmany(PCI_QUEUE_PAIR_MIN_BYTES, KIB(page_kib)), error)
		       ?: check_node(home_node(), "this process runs", page_kib, 1, error);
}
