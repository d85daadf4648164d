/* Running a system on a simulated clock, whose workers have no threads. */
#include "actors/host.h"
#include "actors/system.h"
#include "dataplane/random.h"
#include "dataplane/table.h"

#define SHUFFLED_BATCH_MAX 8
#define SHUFFLED_PASSES_MAX 3

static unsigned step_host(struct host *host)
{
	host_claim(host);
	return worker_pass(&host->worker);
}

/* Workers take a random number of short passes, in a random order, as if they ran side by side. */
static unsigned step_shuffled(brant_system *system)
{
	unsigned count = system_host_count(system);
	uint16_t waiting[HOSTS_MAX];
	unsigned work = 0;

	for (unsigned i = 0; i < count; i++)
		waiting[i] = i;
	while (count) {
		unsigned at = random_next(&system->shuffle_state) % count;
		unsigned passes = 1 + random_next(&system->shuffle_state) % SHUFFLED_PASSES_MAX;
		struct host *host = system->hosts[waiting[at]];
		unsigned done = 1;

		waiting[at] = waiting[--count];
		while (passes--) {
			unsigned batch =
				1 + random_next(&system->shuffle_state) % SHUFFLED_BATCH_MAX;

			/* Nothing can have come since a pass that found no work. */
			if (!done)
				continue;
			host->lane_pace = (struct pace){ .batch = batch };
			host->turn_pace = (struct pace){ .batch = batch };
			done = step_host(host);
			work |= done;
		}
	}
	return work;
}

unsigned system_step(brant_system *system)
{
	bool entered = rcu_enter();
	unsigned work = system->config.seed ? step_shuffled(system) : 0;

	for (unsigned i = 0; !system->config.seed && i < system_host_count(system); i++)
		work |= step_host(system->hosts[i]);
	rcu_leave(entered);
	return work;
}

uint64_t system_next_timer_ns(brant_system *system)
{
	uint64_t next_ns = TIME_NEVER;

	for (unsigned i = 0; i < system_host_count(system); i++)
		next_ns = MIN(next_ns, timers_next_ns(&system->hosts[i]->worker.timers));
	return next_ns;
}

bool system_wait(brant_system *system, uint64_t deadline_ns)
{
	struct simulated_clock *clock = system->config.clock;

	if (system->config.driver)
		return system->config.driver->wait(system->config.driver, deadline_ns);
	while (!system_step(system)) {
		uint64_t next_ns = MIN(system_next_timer_ns(system), deadline_ns);

		if (clock->now_ns >= deadline_ns || next_ns == TIME_NEVER)
			return false;
		clock->now_ns = MAX(clock->now_ns, next_ns);
	}
	return true;
}

void system_sleep(brant_system *system, uint64_t duration_ns)
{
	struct timespec duration = timespec_of(duration_ns);
	uint64_t deadline_ns = time_after(clock_now_ns(system->config.clock), duration_ns);

	if (!system->config.clock)
		nanosleep(&duration, NULL);
	while (system->config.clock && system_wait(system, deadline_ns))
		;
}
