/* DPDK's drivers are plug-ins. Each names its devices in a JSON string, so none is loaded here. */
#include <fcntl.h>
#include <linux/capability.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "mgmt/doctor/machine.h"

#define DESCRIPTION_MARK "PMD_INFO_STRING= "

static const char *without_class(const char *name)
{
	return !strncmp(name, "net_", 4) || !strncmp(name, "eth_", 4) ? name + 4 : name;
}

/* A virtual device's name begins with its driver's. */
static bool names_driver(const char *port, const char *driver)
{
	driver = without_class(driver);
	return *driver && !strncmp(without_class(port), driver, strlen(driver));
}

static bool drives_port(const struct exam *exam, const char *name, const json_t *pci_ids)
{
	const json_t *ids;
	size_t i;

	if (!exam->nic.address)
		return !json_array_size(pci_ids) && names_driver(exam->config->port, name);
	json_array_foreach(pci_ids, i, ids)
		if (json_integer_value(json_array_get(ids, 0)) == exam->nic.vendor_id &&
		    json_integer_value(json_array_get(ids, 1)) == exam->nic.device_id)
			return true;
	return false;
}

static const char *search_bytes(struct exam *exam, const char *at, const char *end)
{
	const char *driver = NULL;

	while (!driver && (at = memmem(at, end - at, DESCRIPTION_MARK, strlen(DESCRIPTION_MARK)))) {
		json_t *description;
		const char *name;

		at += strlen(DESCRIPTION_MARK);
		description = json_loadb(at, strnlen(at, end - at), 0, NULL);
		name = json_string_value(json_object_get(description, "name"));
		if (name && drives_port(exam, name, json_object_get(description, "pci_ids")))
			driver = say(exam, "%s", name);
		json_decref(description);
	}
	return driver;
}

/* @return The driver in the plug-in @p path that takes the port, or NULL. */
static const char *search_plugin(struct exam *exam, const char *path)
{
	int fd = open(machine_path(exam, path), O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	const char *driver = NULL;
	char *bytes = MAP_FAILED;
	struct stat status;

	if (fd < 0)
		return NULL;
	if (fstat(fd, &status) == 0)
		bytes = mmap(NULL, status.st_size, PROT_READ, MAP_PRIVATE, fd, 0);
	close(fd);
	if (bytes != MAP_FAILED) {
		driver = search_bytes(exam, bytes, bytes + status.st_size);
		munmap(bytes, status.st_size);
	}
	return driver;
}

static const char *const *plugins(struct exam *exam, const char *pattern)
{
	return machine_glob(exam, say(exam, DPDK_PLUGIN_FOLDER "/librte_%s.so.*.*", pattern));
}

static void check_plugins(struct exam *exam)
{
	const struct nic *nic = &exam->nic;
	const char *port = exam->config->port, *driver = NULL;

	for (const char *const *at = plugins(exam, "net_*"); *at && !driver; at++)
		driver = search_plugin(exam, *at);
	if (driver) {
		find(exam, "dpdk_driver", VERDICT_OK, "DPDK's %s is installed", driver);
	} else {
		find(exam, "dpdk_driver", VERDICT_FAULT,
		     "no driver in " DPDK_PLUGIN_FOLDER " takes %s",
		     nic->address ? say(exam, "a NIC of the kind %04x:%04x", nic->vendor_id,
					nic->device_id)
				  : say(exam, "the name %.*s", (int)strcspn(port, ","), port));
		prescribe(exam, "apt-get install librte-meta-net");
		advise(exam, nic->address ? "If that is installed, DPDK does not support this NIC."
					  : "Check the name too, which is like net_af_packet0.");
	}
	if (!*plugins(exam, "mempool_ring")) {
		find(exam, "dpdk_driver", VERDICT_FAULT,
		     "DPDK's mempool_ring, which holds the packets, is not installed");
		prescribe(exam, "apt-get install librte-meta-mempool");
	}
}

static void check_capability(struct exam *exam, unsigned capability, const char *name,
			     const char *unit_lines)
{
	const struct account *account = &exam->account;

	if (account_is_capable(account, capability)) {
		find(exam, "capability", VERDICT_OK, "%s has %s", account->name, name);
		return;
	}
	find(exam, "capability", VERDICT_FAULT, "this port needs %s, which %s lacks", name,
	     account->name);
	prescribe_capabilities(exam, "port", name, unit_lines);
}

static void check_interface(struct exam *exam)
{
	const char *argument = strstr(exam->config->port, ",iface=");
	const char *name = argument ? strchr(argument, '=') + 1 : "", *list = NULL;

	name = say(exam, "%.*s", (int)strcspn(name, ","), name);
	for (const char *const *at = machine_glob(exam, "/sys/class/net/*"); *at; at++) {
		if (!strcmp(basename(*at), name)) {
			find(exam, "port", VERDICT_OK, "the interface %s exists", name);
			return;
		}
		list = say_also(exam, list, basename(*at));
	}
	find(exam, "port", VERDICT_FAULT, "there is no interface '%s'", name);
	advise(exam, "Give the port iface=NAME, with one of: %s.", list ?: "none");
}

void check_dpdk_drivers(struct exam *exam)
{
	const char *port = exam->config->port;

	if (!port) {
		find(exam, "port", VERDICT_OK,
		     "none: kernel sockets need no hugepages, IOMMU or DPDK driver");
		return;
	}
	if (exam->nic.address && !exam->nic.folder)
		return;
	if (names_driver(port, "af_packet"))
		check_interface(exam);
	check_plugins(exam);
	if (names_driver(port, "af_packet"))
		check_capability(exam, CAP_NET_RAW, "CAP_NET_RAW",
				 "RestrictAddressFamilies=AF_PACKET");
	if (exam->nic.is_bifurcated)
		check_capability(exam, CAP_NET_RAW, "CAP_NET_RAW",
				 "DeviceAllow=char-infiniband_verbs rw");
	if (names_driver(port, "tap"))
		check_capability(exam, CAP_NET_ADMIN, "CAP_NET_ADMIN",
				 "DeviceAllow=/dev/net/tun rw");
}
