/* Prints a command's JSON result for people. */
#ifndef MGMT_BRANTCTL_TABLE_H
#define MGMT_BRANTCTL_TABLE_H

#include <jansson.h>

/**
 * An object's plain members become aligned lines, an object in it becomes an indented section,
 * and an array of objects becomes a table.
 */
void table_print(json_t *object);
/** An array of objects as a table, and an empty one as nothing. */
void table_print_rows(json_t *rows);
#endif
