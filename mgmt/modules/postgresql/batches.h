/* The backend's calls that write many histories at once. See <brant/journal.h>. */
#ifndef POSTGRESQL_BATCHES_H
#define POSTGRESQL_BATCHES_H

#include <brant/journal.h>

int batch_claim(void *store, brant_history *histories, size_t count, brant_error *error);
int batch_append(void *store, brant_append *appends, size_t count, brant_error *error);

#endif
