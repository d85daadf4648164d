/* A PCI port: the device, its IOMMU group, and the kernel's driver. */
#include <linux/capability.h>
#include <net/if.h>
#include <string.h>
#include <unistd.h>

#include "dataplane/link/eal.h"
#include "mgmt/doctor/machine.h"

#define DEVICES "/sys/bus/pci/devices"
#define CLASS_NETWORK 0x02
#define VENDOR_MELLANOX 0x15b3
#define VFIO "vfio-pci"

static const char *attribute(struct exam *exam, const char *folder, const char *name)
{
	return machine_text(exam, say(exam, "%s/%s", folder, name));
}

static const char *driver_of(struct exam *exam, const char *folder)
{
	return machine_link(exam, say(exam, "%s/driver", folder));
}

static bool is_nic(struct exam *exam, const char *folder)
{
	return number_in(attribute(exam, folder, "class"), 0) >> 16 == CLASS_NETWORK;
}

/* A virtio NIC's interfaces belong to a child device. */
static const char *const *interfaces_of(struct exam *exam, const char *folder)
{
	const char *const *own = machine_glob(exam, say(exam, "%s/net/*", folder));

	return *own ? own : machine_glob(exam, say(exam, "%s/virtio*/net/*", folder));
}

/* The port's address in full, as sysfs writes it; or NULL for a virtual device. */
static const char *read_address(struct exam *exam, const char *port)
{
	const char *name = say(exam, "%.*s", (int)strcspn(port, ","), port);
	const char *at = strchr(name, ':') == strrchr(name, ':') ? say(exam, "0:%s", name) : name;
	unsigned long parts[4];

	for (size_t i = 0; i < ARRAY_COUNT(parts); i++) {
		char *end;

		parts[i] = strtoul(at, &end, 16);
		if (end == at || *end != "::."[i])
			return NULL;
		at = end + 1;
	}
	return say(exam, "%04lx:%02lx:%02lx.%lx", parts[0], parts[1], parts[2], parts[3]);
}

static void advise_of_nics(struct exam *exam)
{
	const char *list = NULL;

	for (const char *const *at = machine_glob(exam, DEVICES "/*"); *at; at++) {
		const char *interface = *interfaces_of(exam, *at);
		const char *known_as = interface ? basename(interface) : driver_of(exam, *at);

		if (is_nic(exam, *at))
			list = say_also(
				exam, list,
				say(exam, "%s (%s)", basename(*at), known_as ?: "no driver"));
	}
	if (list)
		advise(exam, "Set port to one of %s.", list);
	else
		advise(exam,
		       "This machine has no PCI NIC. Without port, a node uses kernel sockets.");
}

static bool check_device(struct exam *exam)
{
	struct nic *nic = &exam->nic;
	const char *folder = say(exam, DEVICES "/%s", nic->address);

	if (!is_nic(exam, folder)) {
		find(exam, "port", VERDICT_FAULT,
		     machine_has(exam, folder) ? "the PCI device %s is not a NIC"
					       : "there is no PCI device %s",
		     nic->address);
		advise_of_nics(exam);
		return false;
	}
	nic->folder = folder;
	nic->vendor_id = number_in(attribute(exam, folder, "vendor"), 0);
	nic->device_id = number_in(attribute(exam, folder, "device"), 0);
	nic->numa_node = (int)number_in(attribute(exam, folder, "numa_node"), NO_NUMA_NODE);
	nic->is_bifurcated = nic->vendor_id == VENDOR_MELLANOX;
	find(exam, "port", VERDICT_OK, "%s is a NIC, %04x:%04x", nic->address, nic->vendor_id,
	     nic->device_id);
	return true;
}

static void caution_about_interfaces(struct exam *exam, const char *folder)
{
	for (const char *const *at = interfaces_of(exam, folder); *at; at++) {
		const char *name = basename(*at), *uses = NULL;
		const char *master = machine_link(exam, say(exam, "%s/master", *at));

		if (number_in(attribute(exam, *at, "flags"), 0) & IFF_UP)
			uses = "is up";
		if (machine_field(exam, "/proc/net/route", say(exam, "%s\t00000000\t", name)))
			uses = say_also(exam, uses, "carries the default route");
		else if (machine_field(exam, "/proc/net/route", say(exam, "%s\t", name)))
			uses = say_also(exam, uses, "has routes");
		if (master)
			uses = say_also(exam, uses, say(exam, "is part of %s", master));
		if (uses)
			caution(exam,
				"%s is in use: it %s. Unbinding removes it, with every connection "
				"through it, which may include yours.",
				name, uses);
	}
}

/* With an empty @p driver the kernel chooses its own. */
static void prescribe_binding(struct exam *exam, const char *folder, const char *driver)
{
	caution_about_interfaces(exam, folder);
	prescribe(exam, "echo %s >%s/driver_override", driver, folder);
	if (driver_of(exam, folder))
		prescribe(exam, "echo %s >%s/driver/unbind", basename(folder), folder);
	prescribe(exam, "echo %s >/sys/bus/pci/drivers_probe", basename(folder));
}

static void check_bifurcated(struct exam *exam)
{
	const struct nic *nic = &exam->nic;
	const char *driver = driver_of(exam, nic->folder) ?: "no driver";
	const char *verbs = *machine_glob(exam, say(exam, "%s/infiniband_verbs/*", nic->folder));

	if (strcmp(driver, "mlx5_core") != 0 && strcmp(driver, "mlx4_core") != 0) {
		find(exam, "binding", VERDICT_FAULT,
		     "%s is bound to %s, but DPDK drives it through its own kernel driver",
		     nic->address, driver);
		prescribe(exam, "modprobe -a mlx4_core mlx5_core");
		prescribe_binding(exam, nic->folder, "");
	} else if (!verbs) {
		find(exam, "binding", VERDICT_FAULT,
		     "%s stays with %s, but has no verbs device for DPDK to open", nic->address,
		     driver);
		prescribe(exam, "modprobe -a ib_uverbs %s", say(exam, "%.4s_ib", driver));
	} else {
		find(exam, "binding", VERDICT_OK, "%s stays with %s, and needs no IOMMU or " VFIO,
		     nic->address, driver);
	}
}

static void find_iommu_missing(struct exam *exam)
{
	static const char *const switches[] = { "iommu=off", "intel_iommu=off", "amd_iommu=off" };
	const char *options = machine_text(exam, "/proc/cmdline");
	bool is_on = *machine_glob(exam, "/sys/class/iommu/*");

	find(exam, "iommu", VERDICT_FAULT, "%s is behind no IOMMU, which " VFIO " needs",
	     exam->nic.address);
	for (size_t i = 0; i < ARRAY_COUNT(switches); i++)
		if (has_word(options, switches[i])) {
			advise(exam, "Take %s off the kernel's command line, and reboot.",
			       switches[i]);
			return;
		}
	if (is_on) {
		advise(exam,
		       "The IOMMU is on, but this device bypasses it. Use another slot or NIC.");
	} else if (machine_has(exam, "/sys/firmware/acpi/tables/DMAR") &&
		   !has_word(options, "intel_iommu=on")) {
		advise(exam, "The firmware offers VT-d, and the kernel leaves it off.");
		prescribe_boot_options(exam, "iommu", "intel_iommu=on iommu=pt");
	} else {
		advise(exam,
		       "Turn on VT-d, AMD-Vi or the SMMU in the firmware, or give this virtual "
		       "machine an IOMMU.");
	}
}

/* Without an IOMMU, DPDK gives the NIC physical addresses. */
static void check_no_iommu_mode(struct exam *exam)
{
	const struct account *account = &exam->account;

	if (exam->config->memory.hugepages == EAL_HUGEPAGES_OFF) {
		find(exam, "iommu", VERDICT_FAULT,
		     "VFIO's no-IOMMU mode works only with hugepages");
		advise(exam, "Set memory.hugepages = true.");
	} else if (!account_is_capable(account, CAP_SYS_RAWIO) ||
		   !account_is_capable(account, CAP_SYS_ADMIN)) {
		find(exam, "iommu", VERDICT_FAULT,
		     "VFIO's no-IOMMU mode needs CAP_SYS_RAWIO and CAP_SYS_ADMIN, which %s lacks",
		     account->name);
		caution(exam, "These are as good as root. An IOMMU makes them needless.");
		prescribe_capabilities(exam, "no-iommu", "CAP_SYS_RAWIO CAP_SYS_ADMIN", "");
	} else {
		find(exam, "iommu", VERDICT_WARNING,
		     "VFIO is in no-IOMMU mode, where the NIC can write to any memory");
		advise(exam, "Turn on an IOMMU if the machine has one.");
	}
}

/* @return Whether the NIC can be bound. */
static bool check_iommu(struct exam *exam, const char *group)
{
	const char *name = attribute(exam, exam->nic.folder, "iommu_group/name");
	const char *unsafe =
		machine_text(exam, "/sys/module/vfio/parameters/enable_unsafe_noiommu_mode");

	if (group ? has_word(name, "vfio-noiommu") : has_word(unsafe, "Y")) {
		check_no_iommu_mode(exam);
		return true;
	}
	exam->nic.is_isolated = true;
	if (group)
		find(exam, "iommu", VERDICT_OK, "%s is in IOMMU group %s", exam->nic.address,
		     group);
	else
		find_iommu_missing(exam);
	return group != NULL;
}

static void check_module(struct exam *exam)
{
	if (machine_has(exam, "/sys/bus/pci/drivers/" VFIO)) {
		find(exam, "vfio", VERDICT_OK, VFIO " is loaded");
		return;
	}
	find(exam, "vfio", VERDICT_FAULT, VFIO " is not loaded");
	prescribe(exam, "modprobe " VFIO);
	prescribe(exam, "echo " VFIO " >/etc/modules-load.d/brant.conf");
}

/* The kernel hands a group over only if no driver in it does DMA of its own. */
static bool spoils_group(const char *driver)
{
	return driver && !strstr(driver, "vfio") && !has_word("pci-stub pcieport", driver);
}

static void check_group(struct exam *exam, const char *group)
{
	const struct nic *nic = &exam->nic;
	bool is_viable = true;

	for (const char *const *at =
		     machine_glob(exam, say(exam, "%s/iommu_group/devices/*", nic->folder));
	     *at; at++) {
		const char *folder = say(exam, DEVICES "/%s", basename(*at));
		const char *driver = driver_of(exam, folder);

		if (!strcmp(folder, nic->folder) || !spoils_group(driver))
			continue;
		is_viable = false;
		find(exam, "iommu_group", VERDICT_FAULT,
		     "group %s also holds %s, which %s drives, and VFIO takes only whole groups",
		     group, basename(folder), driver);
		if (is_nic(exam, folder)) {
			caution(exam, "The kernel loses %s too.", basename(folder));
			prescribe_binding(exam, folder, VFIO);
		} else {
			advise(exam,
			       "That is no NIC, and may be a disk's controller. Move the NIC to "
			       "another slot, or turn on ACS in the firmware.");
		}
	}
	if (is_viable)
		find(exam, "iommu_group", VERDICT_OK, "the kernel uses no other device of group %s",
		     group);
}

static bool check_binding(struct exam *exam, bool can_bind)
{
	const struct nic *nic = &exam->nic;
	const char *driver = driver_of(exam, nic->folder) ?: "no driver";

	if (!strcmp(driver, VFIO)) {
		find(exam, "binding", VERDICT_OK, "%s is bound to " VFIO, nic->address);
		return true;
	}
	find(exam, "binding", VERDICT_FAULT, "%s is bound to %s, but needs " VFIO, nic->address,
	     driver);
	if (!can_bind) {
		advise(exam, "Mend the IOMMU first, or the NIC is left with no driver.");
		return false;
	}
	prescribe_binding(exam, nic->folder, VFIO);
	advise(exam,
	       "This lasts until the next boot; `driverctl set-override %s " VFIO "` is for good.",
	       nic->address);
	return false;
}

/* Binding makes the group's file, which only root may then open. */
static void check_access(struct exam *exam, const char *group, bool is_bound)
{
	const char *name = say(exam, "%s%s", exam->nic.is_isolated ? "" : "noiommu-", group);
	const char *path = say(exam, "/dev/vfio/%s", name);
	const struct account *account = &exam->account;

	if (is_bound && !(machine_has(exam, path) && machine_has(exam, "/dev/vfio/vfio"))) {
		find(exam, "vfio_access", VERDICT_FAULT, "%s or /dev/vfio/vfio is missing", path);
		advise(exam, "Give a container both devices.");
	} else if (is_bound && !account_may(exam, "/dev/vfio/vfio", R_OK | W_OK)) {
		find(exam, "vfio_access", VERDICT_FAULT, "%s may not open /dev/vfio/vfio",
		     account->name);
		prescribe(exam, "chmod 666 /dev/vfio/vfio");
		prescribe(exam, "chown %s %s", account->name, path);
	} else if (!account->uid || account_may(exam, path, R_OK | W_OK)) {
		find(exam, "vfio_access", VERDICT_OK, "%s may open %s", account->name, path);
	} else {
		find(exam, "vfio_access", VERDICT_FAULT, "%s may not open %s", account->name, path);
		prescribe(exam, "chown %s %s", account->name, path);
		prescribe(exam, "echo %s >/etc/udev/rules.d/90-brant-vfio.rules",
			  say(exam, "SUBSYSTEM==\"vfio\", KERNEL==\"%s\", OWNER=\"%s\"", name,
			      account->name));
		advise(exam, "The group's number may change with the hardware or the kernel.");
	}
}

void check_nic(struct exam *exam)
{
	struct nic *nic = &exam->nic;
	const char *group;
	bool can_bind, is_bound;

	nic->address = exam->config->port ? read_address(exam, exam->config->port) : NULL;
	if (!nic->address || !check_device(exam))
		return;
	if (nic->is_bifurcated) {
		check_bifurcated(exam);
		return;
	}
	group = machine_link(exam, say(exam, "%s/iommu_group", nic->folder));
	can_bind = check_iommu(exam, group);
	check_module(exam);
	if (group && nic->is_isolated)
		check_group(exam, group);
	is_bound = check_binding(exam, can_bind);
	if (group)
		check_access(exam, group, is_bound);
}
