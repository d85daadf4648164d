/* The order of a listing: each actor before its children, and siblings by name. */
#ifndef ACTORS_DIAGNOSIS_PATH_ORDER_H
#define ACTORS_DIAGNOSIS_PATH_ORDER_H

#include <stddef.h>

/** As strcmp(), but "w9" comes before "w10", and made-up names come last, by worker and slot. */
int name_order(const char *a, size_t a_size, const char *b, size_t b_size);
/** The same for whole paths, name by name. */
int path_order(const char *a, const char *b);

#endif
