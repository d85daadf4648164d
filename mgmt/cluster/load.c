/* This node's load: how busy its lcores are and, with what is left, how much waits for them. */
#include "actors/cluster/loads.h"
#include "mgmt/cluster/state.h"

#define SAMPLE_PERIOD_NS BRANT_MS(500)
#define HALF_LOAD_MESSAGES 1024 /* In flight, for each lcore. */

/* A pass is added to `busy_ns` only when it ends, so look for one that is still in an actor. */
static bool is_held(brant_ctx *lcore, uint64_t *last_passes)
{
	uint64_t passes = counter_read(&ctx_worker(lcore)->passes);
	bool is_same_pass = passes == *last_passes;

	*last_passes = passes;
	return is_same_pass && __atomic_load_n(&lcore->self.cell, __ATOMIC_RELAXED);
}

static uint64_t sample_busy_permille(struct load *load, brant_system *system, uint64_t span_ns)
{
	unsigned lcores = brant_system_lcores(system);
	struct system_status status;
	uint64_t sum_ns = 0;

	system_read_status(system, &status);
	for (unsigned i = 0; i < lcores; i++) {
		uint64_t busy_ns = status.lcores[i].busy_ns - load->lcores[i].busy_ns;

		load->lcores[i].busy_ns = status.lcores[i].busy_ns;
		sum_ns += is_held(system_lcore(system, i), &load->lcores[i].passes)
				  ? span_ns
				  : MIN(busy_ns, span_ns);
	}
	return sum_ns * BRANT_LOAD_MAX / MAX(lcores * span_ns, 1);
}

static uint64_t sample_permille(struct load *load, brant_system *system, uint64_t span_ns)
{
	uint64_t busy = sample_busy_permille(load, system, span_ns);
	uint64_t half = (uint64_t)HALF_LOAD_MESSAGES * brant_system_lcores(system);
	brant_ledger ledger;

	brant_ledger_read(system, &ledger);
	return busy + (BRANT_LOAD_MAX - busy) * ledger.in_flight / (ledger.in_flight + half);
}

uint64_t load_tick(struct cluster *cluster)
{
	brant_node *node = cluster->node;
	struct load *load = &cluster->load;
	uint64_t span_ns = cluster->now_ns - load->sampled_ns;

	if (!cluster->membership || load->incarnation != system_incarnation(node->system)) {
		member_load_drop(node->system, load->incarnation);
		load->incarnation = 0;
	}
	if (!cluster->membership)
		return TIME_NEVER;
	if (span_ns >= SAMPLE_PERIOD_NS) {
		uint64_t sample = sample_permille(load, node->system, span_ns);

		load->incarnation = system_incarnation(node->system);
		load->permille = load->sampled_ns ? (load->permille + sample) / 2 : 0;
		load->sampled_ns = cluster->now_ns;
		member_load_set(node->system, load->incarnation, load->permille);
	}
	return load->sampled_ns + SAMPLE_PERIOD_NS;
}
