/* The backend `memory:`, whose histories end with the store. */
#ifndef ACTORS_PERSISTENCE_MEMORY_H
#define ACTORS_PERSISTENCE_MEMORY_H

#include <brant/journal.h>

extern const brant_journal_backend memory_backend;

#endif
