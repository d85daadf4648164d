/* A row in one item. Each value is a byte that says whether it is NULL, its text and a NUL. */
#ifndef BRANT_CONNECTORS_POSTGRESQL_ROW_H
#define BRANT_CONNECTORS_POSTGRESQL_ROW_H

#include <brant/postgresql.h>

size_t row_size(const char *const *values, size_t count);
void row_lay_out(char *bytes, const char *const *values, size_t count);

#endif
