/* Finds out why DPDK could not drive a PCI device, which DPDK itself does not say. */
#ifndef DATAPLANE_LINK_PCI_H
#define DATAPLANE_LINK_PCI_H

#include <brant/base.h>

#include "dataplane/util.h"

/* The least that a queue pair takes on its device's NUMA node. */
#define PCI_QUEUE_PAIR_MIN_BYTES MIB(5)

/* Ends each refusal whose cause lies in the machine. */
#define SEE_THE_DOCTOR "; `brantctl doctor` checks the whole set-up"

/**
 * Check the device at @p address, as in 0000:00:05.0, for which VFIO will pin @p pinned_bytes.
 * @return 0 or a negative errno.
 */
int pci_check(const char *address, size_t pinned_bytes, brant_error *error);

/**
 * Check that hugepages of @p page_kib are free on the NUMA nodes where DPDK insists on them, and
 * may abort: the device's, and the calling thread's if it is confined to one. @return As above.
 */
int pci_check_hugepages(const char *address, size_t page_kib, brant_error *error);

#endif
