/* Starting Brant's own threads. */
#ifndef DATAPLANE_THREAD_H
#define DATAPLANE_THREAD_H

#include <pthread.h>

/**
 * Start a thread, pinned to @p cpu unless that is NULL. It takes no signals but its own faults,
 * so that a program's handlers run on the program's threads. @return 0 or a negative errno.
 */
int thread_start(pthread_t *thread, const char *name, const unsigned *cpu, void *(*run)(void *),
		 void *argument);

#endif
