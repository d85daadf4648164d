/* brantd's command line, whose flags come from the table of config keys. */
#ifndef MGMT_BRANTD_OPTIONS_H
#define MGMT_BRANTD_OPTIONS_H

#include <brant/node.h>

#define EXIT_USAGE 2
#define OPTIONS_ARE_CHECKED 1

/**
 * Apply brantd's defaults, then the config file, then the flags. It exits by itself for --help
 * and for an unknown flag. @return 0, a negative errno, or OPTIONS_ARE_CHECKED after a good
 * --check.
 */
int options_apply(int argc, char **argv, brant_config *config, brant_error *error);

#endif
