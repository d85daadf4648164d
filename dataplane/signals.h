/* Background threads inherit their maker's signal mask, and must not take a program's signals. */
#ifndef DATAPLANE_SIGNALS_H
#define DATAPLANE_SIGNALS_H

#include <signal.h>

/** Block every signal on the calling thread. @return What signals_restore() needs. */
static inline sigset_t signals_block(void)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_BLOCK, &all, &before);
	return before;
}

static inline void signals_restore(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

#endif
