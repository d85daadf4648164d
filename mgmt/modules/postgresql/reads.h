/* The backend's calls that visit what is stored. See <brant/journal.h>. */
#ifndef POSTGRESQL_READS_H
#define POSTGRESQL_READS_H

#include <brant/journal.h>

int read_replay(void *store, brant_bytes id, uint64_t from, uint64_t to, uint64_t max,
		brant_stored_visitor *visit, void *argument, brant_error *error);
int read_list(void *store, brant_bytes from, uint64_t max, brant_history_visitor *visit,
	      void *argument, brant_error *error);
int read_feed(void *store, const char *tag, const brant_offset *after, uint64_t max,
	      brant_stored_visitor *visit, void *argument, brant_error *error);
int read_snapshot(void *store, brant_bytes id, uint64_t at_most, brant_stored_visitor *visit,
		  void *argument, brant_error *error);

#endif
