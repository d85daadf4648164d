/* What in a config must reach no terminal and no log. */
#ifndef MGMT_CONFIG_SECRETS_H
#define MGMT_CONFIG_SECRETS_H

#include <stdbool.h>

#define SECRET_HIDDEN "***"

/** Whether the name of a module's setting suggests a secret. */
bool name_is_secret(const char *name);
/** Whether a value of unknown form, such as a wrong one, had better not be quoted. */
bool value_may_hold_secret(const char *value);
/** @return A copy to free, without what may be a URL's password or a device's secret; or NULL. */
char *secrets_hide(const char *value);

#endif
