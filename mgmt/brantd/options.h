/* brantd's command line, whose flags come from the table of config keys. */
#ifndef MGMT_BRANTD_OPTIONS_H
#define MGMT_BRANTD_OPTIONS_H

#include <brant/node.h>

#define EXIT_USAGE 2

/**
 * Apply brantd's defaults, then the config file, then the flags. It exits by itself for --help
 * and for an unknown flag. @return 0 or a negative errno.
 */
int options_apply(int argc, char **argv, brant_config *config, brant_error *error);

#endif
