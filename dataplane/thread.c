#include "dataplane/thread.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "dataplane/util.h"

#define SIGNAL_STACK_BYTES KIB(96)
/* A frame that is larger than the guard could step over it, into somebody else's memory. */
#define STACK_GUARD_BYTES MIB(1)

struct launch {
	void *(*run)(void *);
	void *argument;
	char signal_stack[SIGNAL_STACK_BYTES];
};

sigset_t signals_block(void)
{
	static const int faults[] = { SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT, SIGTRAP, SIGPROF };
	sigset_t blocked;
	sigset_t before;

	sigfillset(&blocked);
	for (unsigned i = 0; i < ARRAY_COUNT(faults); i++)
		sigdelset(&blocked, faults[i]);
	pthread_sigmask(SIG_SETMASK, &blocked, &before);
	return before;
}

void signals_restore(const sigset_t *before)
{
	pthread_sigmask(SIG_SETMASK, before, NULL);
}

static void *launch_run(void *argument)
{
	struct launch *launch = argument;
	stack_t spare = { .ss_sp = launch->signal_stack, .ss_size = SIGNAL_STACK_BYTES };
	stack_t before = { .ss_flags = SS_DISABLE };
	void *result;

	sigaltstack(&spare, &before);
	result = launch->run(launch->argument);
	sigaltstack(&before, NULL);
	free(launch);
	return result;
}

int thread_start(pthread_t *thread, const char *name, const unsigned *cpu, void *(*run)(void *),
		 void *argument)
{
	struct launch *launch = malloc(sizeof(*launch));
	pthread_attr_t attributes;
	sigset_t before;
	cpu_set_t cpus;
	int rc;

	if (!launch)
		return -ENOMEM;
	launch->run = run;
	launch->argument = argument;
	pthread_attr_init(&attributes);
	pthread_attr_setguardsize(&attributes, STACK_GUARD_BYTES);
	if (cpu) {
		CPU_ZERO(&cpus);
		CPU_SET(*cpu, &cpus);
		pthread_attr_setaffinity_np(&attributes, sizeof(cpus), &cpus);
	}
	before = signals_block();
	rc = pthread_create(thread, &attributes, launch_run, launch);
	signals_restore(&before);
	pthread_attr_destroy(&attributes);
	if (rc == 0)
		pthread_setname_np(*thread, name);
	else
		free(launch);
	return -rc;
}
