/* A config as a flat list of keys and values, for showing it and for comparing two. */
#ifndef MGMT_CONFIG_LISTING_H
#define MGMT_CONFIG_LISTING_H

#include <jansson.h>

#include "mgmt/config/config.h"

/**
 * An object with a {"value":TEXT,"from":ORIGIN} for each key, where a value may be null and an
 * origin is "FILE:LINE", "set" or "default". Its texts need not be UTF-8, and hold the secrets.
 */
json_t *config_list(const brant_config *config);
json_t *listing_row(const char *value, const char *from);
/** Add the defaults of the module's settings that @p listing lacks. */
void listing_add_defaults(json_t *listing, const brant_module *module);

static inline const char *row_value(const json_t *row)
{
	return json_string_value(json_object_get(row, "value"));
}

#endif
