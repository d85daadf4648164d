#include "mgmt/brantctl/examine.h"

#include <errno.h>

#include "dataplane/error.h"
#include "mgmt/config/keys.h"

int config_examine(const char *path, brant_config **config, brant_error *error)
{
	*config = brant_config_create();
	if (!*config)
		return error_set(error, -ENOMEM, "out of memory for the config");
	return brant_config_set(*config, "listen", CONFIG_DEFAULT_LISTEN, error)
		       ?: (path ? brant_config_read(*config, path, error) : 0)
		       ?: config_check(*config, error);
}
