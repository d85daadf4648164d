/* A simulation as a whole: its machines, the wires between them, and waiting. */
#include <errno.h>
#include <stdlib.h>

#include "actors/testkit/wording.h"
#include "dataplane/error.h"
#include "dataplane/random.h"
#include "dataplane/table.h"
#include "mgmt/sim/state.h"

#define START_NS BRANT_SECONDS(1)
#define FIRST_CAPACITY 8

static void sim_free(brant_sim *sim)
{
	for (unsigned i = 0; i < sim->node_count; i++) {
		brant_config_destroy(sim->nodes[i]->config);
		free(sim->nodes[i]->modules);
		free(sim->nodes[i]->wires);
		free(sim->nodes[i]);
	}
	free(sim->nodes);
	free(sim->ready);
	lasting_stores_free(&sim->stores);
	network_close(&sim->network);
	table_destroy(sim->ports);
	transcript_close(&sim->transcript);
	free(sim);
}

int brant_sim_create_sized(const brant_sim_options *given, brant_sim **created, brant_error *error,
			   brant_message_list messages, size_t options_size)
{
	brant_sim_options options;
	brant_sim *sim;
	int rc;

	*created = NULL;
	if (options_read(&options, sizeof(options), given, options_size) < 0)
		return error_set(error, -ENOTSUP,
				 "the simulation's options need a newer Brant than %s",
				 brant_version());
	options.steps_max = options.steps_max ?: BRANT_KIT_DEFAULT_STEPS_MAX;
	sim = malloc(sizeof(*sim));
	if (!sim)
		return error_set(error, -ENOMEM, "there is no memory for the simulation");
	*sim = (brant_sim){ .options = options,
			    .messages = messages,
			    .thread = pthread_self(),
			    .clock.now_ns = START_NS,
			    .random_state = options.seed,
			    .ports = table_create() };
	sim->network.random_state = brant_sim_random(sim);
	rc = transcript_open(&sim->transcript, error);
	if (rc == 0 && !sim->ports)
		rc = error_set(error, -ENOMEM, "there is no memory for the simulation");
	if (rc == 0)
		*created = sim;
	else
		sim_free(sim);
	return rc;
}

int brant_sim_finish(brant_sim *sim, brant_error *error)
{
	int rc = sim ? sim_check_caller(sim, error) : 0;

	if (!sim || rc < 0)
		return rc;
	for (unsigned i = sim->node_count; i-- > 0;) {
		int stop_rc = brant_sim_stop(sim->nodes[i], rc < 0 ? NULL : error);

		rc = rc ?: stop_rc;
	}
	sim_free(sim);
	return rc;
}

int sim_check_caller(const brant_sim *sim, brant_error *error)
{
	if (pthread_equal(sim->thread, pthread_self()) && !sim->is_busy)
		return 0;
	return error_set(error, -EPERM,
			 "call this on the thread that made the simulation, outside any handler "
			 "or condition");
}

static bool grow_list(brant_sim_node ***list, unsigned count)
{
	brant_sim_node **grown = reallocarray(*list, count, sizeof(brant_sim_node *));

	*list = grown ?: *list;
	return grown;
}

static bool grow_wires(brant_sim_node *machine, unsigned count)
{
	struct wire *grown = reallocarray(machine->wires, count, sizeof(*grown));

	machine->wires = grown ?: machine->wires;
	return grown;
}

static bool grow(brant_sim *sim)
{
	unsigned capacity = MAX(FIRST_CAPACITY, 2 * sim->capacity);
	bool fits = grow_list(&sim->nodes, capacity) && grow_list(&sim->ready, capacity);

	for (unsigned i = 0; fits && i < sim->node_count; i++)
		fits = grow_wires(sim->nodes[i], capacity);
	if (fits)
		sim->capacity = capacity;
	return fits;
}

brant_sim_node *sim_add_machine(brant_sim *sim)
{
	unsigned index = sim->node_count;
	brant_sim_node *machine =
		index < sim->capacity || grow(sim) ? calloc(1, sizeof(*machine)) : NULL;

	if (!machine || !grow_wires(machine, sim->capacity)) {
		free(machine);
		return NULL;
	}
	machine->sim = sim;
	machine->index = index;
	sim->nodes[sim->node_count++] = machine;
	for (unsigned i = 0; i <= index; i++)
		machine->wires[i] = sim->nodes[i]->wires[index] =
			(struct wire){ .link = sim->link };
	return machine;
}

/* Set the link of the chosen wires or, with none, whether they are cut. */
static void change_wires(brant_sim *sim, const brant_sim_node *from, const brant_sim_node *to,
			 const brant_sim_link *link, bool is_cut)
{
	unsigned from_end = from ? from->index + 1 : sim->node_count;
	unsigned to_end = to ? to->index + 1 : sim->node_count;

	for (unsigned i = from ? from->index : 0; i < from_end; i++) {
		for (unsigned j = to ? to->index : 0; j < to_end; j++) {
			if (link)
				sim->nodes[i]->wires[j].link = *link;
			else
				sim->nodes[i]->wires[j].is_cut = is_cut;
		}
	}
}

int brant_sim_set_link_sized(brant_sim *sim, brant_sim_node *from, brant_sim_node *to,
			     const brant_sim_link *given, brant_error *error, size_t link_size)
{
	brant_sim_link link;

	if (options_read(&link, sizeof(link), given, link_size) < 0)
		return error_set(error, -ENOTSUP, "the link needs a newer Brant than %s",
				 brant_version());
	if (!is_chance(link.loss) || !is_chance(link.duplication) || !is_chance(link.reordering) ||
	    !is_chance(link.data_loss))
		return error_set(
			error, -EINVAL,
			"data_loss, loss, duplication and reordering are chances from 0 to 1; "
			"write 5%% as 0.05");
	if (!from && !to)
		sim->link = link;
	change_wires(sim, from, to, &link, false);
	return 0;
}

void brant_sim_cut(brant_sim *sim, brant_sim_node *from, brant_sim_node *to)
{
	change_wires(sim, from, to, NULL, true);
}

void brant_sim_heal(brant_sim *sim, brant_sim_node *from, brant_sim_node *to)
{
	change_wires(sim, from, to, NULL, false);
}

static bool ask(brant_sim *sim, bool (*holds)(void *argument), void *argument)
{
	bool answer;

	sim->is_busy = true;
	answer = holds && holds(argument);
	sim->is_busy = false;
	return answer;
}

static int fail_unrest(const brant_sim *sim, brant_error *error)
{
	struct phrase instead = { 0 };

	phrase_add_livelock(&instead, sim->still_steps);
	return fail_with_seed(error, -ELOOP, sim->options.seed, "the nodes to come to rest",
			      instead.text);
}

int brant_sim_run_until(brant_sim *sim, bool (*holds)(void *argument), void *argument,
			uint64_t within_ns, brant_error *error)
{
	uint64_t deadline_ns = time_after(sim->clock.now_ns, within_ns);
	int rc = sim_check_caller(sim, error);
	bool has_time = true;

	sim->still_steps = 0;
	while (rc == 0 && !ask(sim, holds, argument)) {
		if (!has_time && !holds)
			return 0;
		if (!has_time)
			return fail_with_seed(error, -ETIMEDOUT, sim->options.seed,
					      "a condition to hold", "the time ran out");
		if (sim->still_steps >= sim->options.steps_max)
			return fail_unrest(sim, error);
		has_time = schedule_step(sim, deadline_ns);
	}
	return rc;
}

int brant_sim_run(brant_sim *sim, uint64_t duration_ns, brant_error *error)
{
	return brant_sim_run_until(sim, NULL, NULL, duration_ns, error);
}

uint64_t brant_sim_now(const brant_sim *sim)
{
	return sim->clock.now_ns;
}

uint64_t brant_sim_random(brant_sim *sim)
{
	return random_next(&sim->random_state);
}

const char *brant_sim_log(brant_sim *sim)
{
	return transcript_read(&sim->transcript);
}

int brant_sim_expect_log(brant_sim *sim, const char *text, brant_error *error)
{
	return brant_sim_run(sim, 0, error)
		       ?: transcript_expect(&sim->transcript, text, sim->options.seed, error);
}

uint64_t brant_sim_digest(brant_sim *sim)
{
	const char *log = brant_sim_log(sim) ?: "";
	uint64_t digest = XXH3_64bits_withSeed(log, strlen(log), sim->digest);

	for (unsigned i = 0; i < sim->node_count; i++) {
		brant_ledger ledger;

		brant_sim_ledger(sim->nodes[i], &ledger);
		digest = XXH3_64bits_withSeed(&ledger, sizeof(ledger), digest);
	}
	return digest;
}
