#include "dataplane/thread.h"

#include <sched.h>
#include <signal.h>

#include "dataplane/util.h"

int thread_start(pthread_t *thread, const char *name, const unsigned *cpu, void *(*run)(void *),
		 void *argument)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF };
	pthread_attr_t attributes;
	sigset_t blocked;
	sigset_t before;
	cpu_set_t cpus;
	int rc;

	pthread_attr_init(&attributes);
	if (cpu) {
		CPU_ZERO(&cpus);
		CPU_SET(*cpu, &cpus);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	}
	sigfillset(&blocked);
	for (unsigned i = 0; i < ARRAY_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	rc = pthread_create(thread, &attributes, run, argument);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	pthread_attr_destroy(&attributes);
	if (rc == 0)
		pthread_setname_np(*thread, name);
	return -rc;
}
