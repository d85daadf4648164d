/* Waiting until the lcores have taken what is in their lanes now, however much more is sent. */
#ifndef ACTORS_THREADS_CATCH_UP_H
#define ACTORS_THREADS_CATCH_UP_H

#include "actors/system.h"

/** Once in a system's life, as it stops. Thread: not a worker. @return false after the timeout. */
bool lcores_catch_up(brant_system *system, uint64_t timeout_ns);

#endif
