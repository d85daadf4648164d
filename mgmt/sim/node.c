/* Starting, pausing and ending the nodes of a simulation. */
#include <errno.h>
#include <stdlib.h>

#include "actors/testkit/wording.h"
#include "dataplane/error.h"
#include "mgmt/sim/state.h"

static const brant_module **copy_modules(const brant_module *const *modules)
{
	const brant_module **copy;
	size_t count = 0;

	while (modules && modules[count])
		count++;
	copy = calloc(count + 1, sizeof(const brant_module *));
	for (size_t i = 0; copy && i < count; i++)
		copy[i] = modules[i];
	return copy;
}

static int keep_plan(brant_sim_node *machine, const brant_sim_plan *given, size_t plan_size,
		     brant_error *error)
{
	const brant_module **modules;
	brant_config *config;
	brant_sim_plan plan;

	if (options_read(&plan, sizeof(plan), given, plan_size) < 0)
		return error_set(error, -ENOTSUP, "the node's plan needs a newer Brant than %s",
				 brant_version());
	config = plan.config ? config_copy(plan.config) : brant_config_create();
	modules = copy_modules(plan.modules);
	if (!config || !modules) {
		brant_config_destroy(config);
		free(modules);
		return error_set(error, -ENOMEM, "there is no memory for the node's plan");
	}
	brant_config_destroy(machine->config);
	free(machine->modules);
	machine->config = config;
	machine->modules = modules;
	return 0;
}

int brant_sim_restart_sized(brant_sim_node *machine, const brant_sim_plan *plan, brant_error *error,
			    size_t plan_size)
{
	int rc = sim_check_caller(machine->sim, error);

	if (rc == 0 && machine->node)
		rc = error_set(error, -EALREADY, "node %s runs; stop it or crash it first",
			       machine->node->config->name);
	if (rc == 0 && (plan || !machine->config))
		rc = keep_plan(machine, plan, plan_size, error);
	if (rc < 0)
		return rc;
	machine->paused_until_ns = 0;
	platform_prepare(machine);
	return node_start(machine->config, &machine->platform, &machine->node, error);
}

int brant_sim_add_sized(brant_sim *sim, const brant_sim_plan *plan, brant_sim_node **added,
			brant_error *error, size_t plan_size)
{
	brant_sim_node *machine;
	int rc = sim_check_caller(sim, error);

	*added = NULL;
	if (rc < 0)
		return rc;
	machine = sim_add_machine(sim);
	if (!machine)
		return error_set(error, -ENOMEM, "there is no memory for another node");
	rc = brant_sim_restart_sized(machine, plan, error, plan_size);
	if (rc == 0)
		*added = machine;
	return rc;
}

static int end(brant_sim_node *machine, bool crashes, brant_error *error)
{
	int rc = sim_check_caller(machine->sim, error);
	struct phrase instead = { 0 };

	if (rc < 0 || !machine->node)
		return rc;
	phrase_add(&instead, "node %s", machine->node->config->name);
	machine->sim->still_steps = 0;
	machine->verdict = 0;
	machine->error = error;
	brant_sim_pause(machine, 0);
	if (crashes)
		node_crash(machine->node);
	else
		brant_node_stop(machine->node);
	machine->node = NULL;
	machine->error = NULL;
	if (machine->verdict < 0 || crashes || !machine->driver.unreturned_bytes)
		return machine->verdict;
	phrase_add(&instead, " kept %zu bytes", machine->driver.unreturned_bytes);
	return fail_with_seed(error, -EPROTO, machine->sim->options.seed,
			      "all memory to return to the budget", instead.text);
}

int brant_sim_stop(brant_sim_node *machine, brant_error *error)
{
	return end(machine, false, error);
}

int brant_sim_crash(brant_sim_node *machine, brant_error *error)
{
	return end(machine, true, error);
}

void brant_sim_pause(brant_sim_node *machine, uint64_t duration_ns)
{
	schedule_drop(machine);
	machine->paused_until_ns = time_after(machine->sim->clock.now_ns, duration_ns);
	schedule_wake(machine);
}

brant_ctx *brant_sim_ctx(brant_sim_node *machine)
{
	return machine->ctx;
}

void brant_sim_ledger_sized(brant_sim_node *machine, brant_ledger *ledger, size_t size)
{
	if (machine->ctx) {
		brant_ledger_read_sized(machine->node->system, ledger, size);
		return;
	}
	memset(ledger, 0, size);
	memcpy(ledger, &machine->ledger, MIN(size, sizeof(machine->ledger)));
}
