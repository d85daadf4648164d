/* Compares the JSON reader with jansson. */
#ifndef TESTS_ACTORS_TYPES_JSON_ORACLE_H
#define TESTS_ACTORS_TYPES_JSON_ORACLE_H

#include <jansson.h>

#include <brant/json.h>

/** Whether every way of reading @p value gives what @p tree holds. */
bool json_reads_as(brant_json value, json_t *tree);

#endif
