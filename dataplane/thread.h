/* Starting Brant's own threads. */
#ifndef DATAPLANE_THREAD_H
#define DATAPLANE_THREAD_H

#include <pthread.h>
#include <signal.h>

/**
 * Start a thread, pinned to @p cpu unless that is NULL. It takes no signals but its own faults,
 * so that a program's handlers run on the program's threads, and it has a spare stack on which
 * an overflow can be reported. @return 0 or a negative errno.
 */
int thread_start(pthread_t *thread, const char *name, const unsigned *cpu, void *(*run)(void *),
		 void *argument);

/**
 * Block those signals on the calling thread, for a thread that a library is about to start, and
 * that inherits the mask. @return What signals_restore() needs.
 */
sigset_t signals_block(void);
void signals_restore(const sigset_t *before);

#endif
