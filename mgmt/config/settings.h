/* Modules' own sections of the config. */
#ifndef MGMT_CONFIG_SETTINGS_H
#define MGMT_CONFIG_SETTINGS_H

#include "mgmt/config/config.h"

struct config_key settings_key_of(const brant_setting *setting);

/**
 * Parse the section of @p module onto `*list`, and store what it sets in @p state unless that is
 * NULL. The state then borrows from the list. @return 0, -EINVAL or -ENOMEM.
 */
int settings_read(const brant_config *config, const brant_module *module, void *state,
		  struct section **list, brant_error *error);

/** Check that each module's section is for one of @p modules or of `later_modules`. */
int settings_check_owners(const brant_config *config, const struct text_list *modules,
			  brant_error *error);

#endif
