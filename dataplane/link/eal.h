/* Starts DPDK's environment abstraction layer from Brant's own settings. */
#ifndef DATAPLANE_LINK_EAL_H
#define DATAPLANE_LINK_EAL_H

#include <brant/base.h>

#include "dataplane/util.h"

#define EAL_DEFAULT_MEMORY_BYTES MIB(256)
#define EAL_MEMORY_MIN_BYTES MIB(32)

enum eal_hugepages {
	EAL_HUGEPAGES_AUTO, /* Use them if enough are free. A PCI device needs them. */
	EAL_HUGEPAGES_ON,
	EAL_HUGEPAGES_OFF,
};

/** Zero means the default. */
struct eal_config {
	enum eal_hugepages hugepages;
	size_t memory_bytes; /* For packets and rings. Actors do not draw on it. */
	const char *device; /* The node's port, or NULL. Only a PCI address turns the PCI bus on. */
	const char
		*telemetry; /* Offer DPDK's telemetry socket, under the prefix "brant-" and this. */
};

/**
 * Start the EAL, which lasts as long as the process and leaves no file after its exit. Later calls
 * succeed at once and keep the first one's memory. The caller's CPU affinity is untouched.
 * Thread: any. @return 0 or a negative errno.
 */
int eal_start(const struct eal_config *config, brant_error *error);

/** Thread: any. */
bool eal_is_started(void);
bool eal_uses_hugepages(void);
/** Once it has started. @return The folder of the telemetry socket; or NULL, and @p why not. */
const char *eal_telemetry_folder(brant_error *why);

/** Make the calling thread a DPDK lcore, and undo that. Without an EAL they do nothing. */
void eal_lcore_enter(void);
void eal_lcore_leave(void);

/** Whether @p device, with any arguments after it, is a PCI address. */
bool eal_device_is_pci(const char *device);

/**
 * DPDK's log is never printed. Instead, each thread keeps the first error that DPDK logged on it
 * since eal_forget_complaint(). @return That error, or else the text for the errno @p code.
 */
const char *eal_complaint(int code);
void eal_forget_complaint(void);

#endif
