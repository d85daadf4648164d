/* Flow rules that have a device put each lcore's datagrams into that lcore's queue. */
#ifndef DATAPLANE_LINK_STEERING_H
#define DATAPLANE_LINK_STEERING_H

#include "dataplane/link/device.h"

/**
 * Install a rule for every lcore of @p station on a started device, or else none. The rules end
 * with the device. @return 0, or a negative errno and what happens instead in @p refusal.
 */
int steering_install(const struct device *device, const struct station *station,
		     brant_error *refusal);

#endif
