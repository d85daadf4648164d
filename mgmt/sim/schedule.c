/* Who runs next, and when. A machine with no work costs nothing until it is woken. */
#include <stdlib.h>

#include "dataplane/random.h"
#include "mgmt/sim/state.h"

void schedule_record(brant_sim *sim, const void *bytes, size_t size)
{
	sim->digest = XXH3_64bits_withSeed(bytes, size, sim->digest);
}

static void alarm_rings(struct timer *alarm)
{
	schedule_wake(CONTAINER_OF(alarm, brant_sim_node, alarm));
}

static void sleep_until(brant_sim_node *machine, uint64_t due_ns)
{
	machine->alarm.fire = alarm_rings;
	if (due_ns != TIME_NEVER)
		timer_start(&machine->sim->alarms, &machine->alarm, due_ns);
}

void schedule_wake(brant_sim_node *machine)
{
	brant_sim *sim = machine->sim;

	if (machine->is_ready || !machine->ctx)
		return;
	timer_stop(&sim->alarms, &machine->alarm);
	if (sim->clock.now_ns < machine->paused_until_ns) {
		sleep_until(machine, machine->paused_until_ns);
		return;
	}
	machine->is_ready = true;
	sim->ready[sim->ready_count++] = machine;
}

static brant_sim_node *take_ready(brant_sim *sim, unsigned at)
{
	brant_sim_node *machine = sim->ready[at];

	sim->ready[at] = sim->ready[--sim->ready_count];
	machine->is_ready = false;
	return machine;
}

void schedule_drop(brant_sim_node *machine)
{
	brant_sim *sim = machine->sim;

	timer_stop(&sim->alarms, &machine->alarm);
	for (unsigned at = 0; machine->is_ready; at++)
		if (sim->ready[at] == machine)
			take_ready(sim, at);
}

static void land(brant_sim *sim, struct flight *flight)
{
	brant_sim_node *machine = platform_at(sim, flight->to);

	if (!machine) {
		free(flight);
		return;
	}
	if (flight->to.port == machine->listen.port)
		inbox_put(&machine->inbox, flight);
	else
		memory_link_deliver(machine->node->link, flight);
	schedule_wake(machine);
}

static void manage(brant_sim_node *machine, uint64_t now_ns)
{
	struct flight *flight;

	while ((flight = inbox_take(&machine->inbox))) {
		node_receive(machine->node, flight->from, flight->bytes, flight->size, now_ns);
		machine->tick_ns = 0;
		free(flight);
	}
	if (machine->tick_ns > now_ns)
		return;
	/* A wake during the tick must count. */
	machine->tick_ns = TIME_NEVER;
	now_ns = node_tick(machine->node, machine->ctx, now_ns);
	machine->tick_ns = MIN(machine->tick_ns, now_ns);
}

/* The management thread runs beside the workers, so it is sometimes a turn behind them. */
static void take_turn(brant_sim_node *machine)
{
	brant_sim *sim = machine->sim;
	brant_system *system = machine->node->system;
	uint64_t now_ns = sim->clock.now_ns;
	bool was_busy = sim->is_busy; /* A condition may wait on a context. */
	bool has_work;

	sim->is_busy = true;
	if (random_next(&sim->random_state) % 4)
		manage(machine, now_ns);
	has_work = system_step(system);
	sim->is_busy = was_busy;
	schedule_record(sim, (uint64_t[]){ now_ns, machine->index, has_work }, 3 * sizeof(now_ns));
	if (has_work || machine->inbox.count || machine->tick_ns <= now_ns)
		schedule_wake(machine);
	else if (!machine->is_ready)
		sleep_until(machine, MAX(machine->paused_until_ns,
					 MIN(machine->tick_ns, system_next_timer_ns(system))));
}

/* A module's hook may wait, and then other turns are taken inside this call. */
static void run_errand(brant_sim_node *machine)
{
	bool was_busy = machine->sim->is_busy;

	if (!machine->has_errand)
		return;
	machine->has_errand = false;
	machine->sim->is_busy = true;
	rebirth_run_errand(machine->node);
	machine->sim->is_busy = was_busy;
	schedule_wake(machine);
}

bool schedule_step(brant_sim *sim, uint64_t deadline_ns)
{
	brant_sim_node *machine;

	for (;;) {
		struct flight *flight;
		uint64_t next_ns;

		while ((flight = network_take(&sim->network, sim->clock.now_ns)))
			land(sim, flight);
		while (timers_fire(&sim->alarms, sim->clock.now_ns))
			;
		if (sim->ready_count)
			break;
		next_ns = MIN(network_next_ns(&sim->network), timers_next_ns(&sim->alarms));
		next_ns = MIN(next_ns, deadline_ns);
		if (sim->clock.now_ns >= deadline_ns || next_ns == TIME_NEVER)
			return false;
		sim->clock.now_ns = next_ns;
		sim->still_steps = 0;
	}
	sim->still_steps++;
	machine = take_ready(sim, random_next(&sim->random_state) % sim->ready_count);
	take_turn(machine);
	run_errand(machine);
	return true;
}
