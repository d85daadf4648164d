/* A system's one thread for slow upkeep that no worker can do. */
#ifndef ACTORS_THREADS_JANITOR_H
#define ACTORS_THREADS_JANITOR_H

#include "actors/host.h"

/** @return 0 or a negative errno. */
int janitor_start(brant_system *system);
/** Harmless if there is none. */
void janitor_stop(brant_system *system);

#endif
