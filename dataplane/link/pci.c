#include "dataplane/link/pci.h"

#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/error.h"

#define DEVICES "/sys/bus/pci/devices/"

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

static int check_access(const char *address, const char *group, brant_error *error)
{
	char path[PATH_MAX];

	snprintf(path, sizeof(path), "/dev/vfio/%s", group);
	if (eaccess(path, R_OK | W_OK) == 0 || errno != EACCES)
		return 0;
	return error_set(error, -EACCES,
			 "this user may not open %s, which stands for the PCI device %s; chown it",
			 path, address);
}

int pci_check(const char *address, brant_error *error)
{
	char bus[NAME_MAX + 1], group[NAME_MAX + 1], driver[NAME_MAX + 1] = "no driver";

	if (!read_link(address, "subsystem", bus))
		return error_set(error, -ENODEV,
				 "there is no PCI device %s; `lspci -D` lists the addresses",
				 address);
	read_link(address, "driver", driver);
	/* DPDK drives these NICs alongside their kernel drivers. */
	if (strcmp(driver, "mlx5_core") == 0 || strcmp(driver, "mlx4_core") == 0)
		return 0;
	if (!read_link(address, "iommu_group", group))
		return error_set(
			error, -ENODEV,
			"the PCI device %s is behind no IOMMU, which vfio-pci needs; turn on "
			"VT-d or AMD-Vi in the firmware, and boot with intel_iommu=on",
			address);
	if (strcmp(driver, "vfio-pci") != 0)
		return error_set(
			error, -ENODEV,
			"the PCI device %s is bound to %s, but needs vfio-pci; run `modprobe "
			"vfio-pci` and `dpdk-devbind.py --bind=vfio-pci %s`",
			address, driver, address);
	return check_access(address, group, error);
}
