/* The config's dispatchers and paths: checked against each other, in the form that a system takes.
 */
#ifndef MGMT_CONFIG_LAYOUT_H
#define MGMT_CONFIG_LAYOUT_H

#include "actors/system.h"
#include "mgmt/config/section.h"

/** It borrows from the entries that it was read from. */
struct layout {
	struct section *dispatcher_sections;
	struct section *path_sections;
	struct dispatcher_config dispatchers[SYSTEM_DISPATCHERS_MAX];
	unsigned dispatcher_count;
	struct deployment *deployments;
	unsigned deployment_count;
};

/** Fill a zeroed @p layout, which is to be freed after a failure too. */
int layout_read(struct layout *layout, const struct entries *entries, unsigned lcores,
		brant_error *error);
/** Check that @p types holds every urgent message type. @return 0 or -EINVAL. */
int layout_check_types(const struct layout *layout, struct type_registry *types,
		       brant_error *error);
void layout_free(struct layout *layout);

#endif
