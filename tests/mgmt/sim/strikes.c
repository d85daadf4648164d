#include "tests/mgmt/sim/strikes.h"

#include <stdlib.h>

#define HEALING_SECONDS 40

static void partition(void)
{
	unsigned sides[STRIKES_NODES_MAX] = { 0 };
	unsigned side_count = 2 + (roll(3) == 0);
	bool is_one_way = roll(4) == 0;

	fleet_heal();
	for (unsigned node = 0; node < fleet.count; node++)
		sides[node] = roll(side_count);
	for (unsigned a = 0; a < fleet.count; a++)
		for (unsigned b = 0; b < fleet.count; b++)
			if (is_one_way ? sides[a] < sides[b] : sides[a] != sides[b])
				brant_sim_cut(fleet.sim, machine(a), machine(b));
}

static void flap(unsigned node)
{
	uint64_t cut_ns = roll(BRANT_MS(2500));

	for (unsigned i = 0; i < 2; i++) {
		brant_sim_cut(fleet.sim, machine(node), NULL);
		brant_sim_cut(fleet.sim, NULL, machine(node));
		fleet_run(cut_ns);
		fleet_heal();
		fleet_run(roll(BRANT_MS(400)));
	}
}

static void restart(unsigned node)
{
	fleet_crash(node);
	fleet_start(node, "");
}

void strike(bool is_manual)
{
	unsigned node = roll(fleet.count);
	unsigned other = roll(fleet.count);
	unsigned choice = roll(16);

	if (choice < 4) {
		partition();
	} else if (choice < 6) {
		brant_sim_cut(fleet.sim, machine(node), machine(other));
		brant_sim_cut(fleet.sim, machine(other),
			      machine(roll(2) ? node : roll(fleet.count)));
	} else if (choice == 6) {
		fleet_heal();
	} else if (choice == 7) {
		flap(node);
	} else if (choice < 11 || !fleet_node(node)) {
		restart(node);
	} else if (choice == 11) {
		fleet_crash(node);
	} else if (choice < 14) {
		brant_sim_pause(machine(node), roll(BRANT_SECONDS(8)));
	} else if (choice == 14) {
		fleet_stop(node);
	} else if (fleet_node(other) &&
		   !is_manual) { /* There, nothing stops one that is cut off. */
		cluster_down(fleet_cluster(node), fleet_incarnation(other));
	}
}

void strike_journal(unsigned node)
{
	brant_sim_journal faults = { .is_unreachable = roll(3) == 0 };

	if (roll(2)) {
		faults.jitter_ns = BRANT_MS(20) << roll(9);
		faults.failure = 0.3 * (double)roll(2);
		faults.failure_after_commit = 0.3 * (double)roll(3);
	}
	brant_sim_set_journal(machine(node), &faults, NULL);
}

void strike_at_change(unsigned node)
{
	if (roll(10 * (uint64_t)fleet.count * fleet.count) == 0)
		brant_sim_cut(fleet.sim, machine(node), NULL);
}

/* What the manual strategy leaves to an operator. */
static void down_the_dead(void)
{
	for (unsigned observer = 0; observer < fleet.count; observer++) {
		for (unsigned node = 0; node < fleet.count; node++) {
			const brant_member *member = fleet_view(observer, node);

			if (member && member->incarnation != fleet_incarnation(node))
				cluster_down(fleet_cluster(observer), member->incarnation);
		}
	}
}

bool strikes_heal(bool is_manual)
{
	fleet.on_change = NULL;
	fleet_heal();
	for (unsigned node = 0; node < fleet.count; node++) {
		brant_sim_pause(machine(node), 0);
		brant_sim_set_journal(machine(node), NULL, NULL);
		if (!fleet_node(node))
			fleet_start(node, "");
	}
	for (unsigned second = 0; second < HEALING_SECONDS; second++) {
		if (fleet_converge(BRANT_SECONDS(1)) != TIME_NEVER &&
		    strlen(fleet_serving()) == fleet.count)
			return true;
		if (is_manual)
			down_the_dead();
	}
	return false;
}
