/* Reading a config file as brantd would, with no daemon and no module. */
#ifndef MGMT_BRANTCTL_EXAMINE_H
#define MGMT_BRANTCTL_EXAMINE_H

#include "mgmt/config/config.h"

#define SERVICE_CONFIG_FILE "/etc/brant/brant.conf"

/**
 * Read @p path, or with NULL take the defaults, and check the keys against each other.
 * Ownership: destroy `*config`, which after a failure holds what could be read, or is NULL.
 */
int config_examine(const char *path, brant_config **config, brant_error *error);

#endif
