#include "actors/threads/janitor.h"

#include <errno.h>
#include <semaphore.h>
#include <stdlib.h>

#include "actors/diagnosis/watchdog.h"
#include "actors/threads/guest.h"
#include "dataplane/thread.h"

struct janitor {
	pthread_t thread;
	sem_t stop;
};

static void *janitor_run(void *argument)
{
	brant_system *system = argument;

	for (;;) {
		struct timespec next = timespec_of(clock_now_ns(NULL) + WATCHDOG_ROUND_NS);

		if (sem_clockwait(&system->janitor->stop, CLOCK_MONOTONIC, &next) == 0)
			return NULL;
		if (errno == ETIMEDOUT)
			watchdog_round(system);
		guests_sweep(system);
	}
}

int janitor_start(brant_system *system)
{
	int rc;

	system->janitor = malloc(sizeof(*system->janitor));
	if (!system->janitor)
		return -ENOMEM;
	sem_init(&system->janitor->stop, 0, 0);
	rc = thread_start(&system->janitor->thread, "brant-janitor", NULL, janitor_run, system);
	if (rc < 0) {
		free(system->janitor);
		system->janitor = NULL;
	}
	return rc;
}

void janitor_stop(brant_system *system)
{
	if (!system->janitor)
		return;
	sem_post(&system->janitor->stop);
	pthread_join(system->janitor->thread, NULL);
	free(system->janitor);
	system->janitor = NULL;
}
