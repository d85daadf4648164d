/* Finds out why DPDK could not drive a PCI device, which DPDK itself does not say. */
#ifndef DATAPLANE_LINK_PCI_H
#define DATAPLANE_LINK_PCI_H

#include <brant/base.h>

/** Check the device at @p address, as in 0000:00:05.0. @return 0 or a negative errno. */
int pci_check(const char *address, brant_error *error);

#endif
