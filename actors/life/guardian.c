#include "actors/life/guardian.h"

#include "actors/life/lifecycle.h"

#define DRAIN_MAX_NS BRANT_MS(100)
#define DRAIN_PASSES_MAX 4096          /* A simulated clock stands still while there is work. */
#define OTHERS_MAX_NS BRANT_SECONDS(1) /* One of them may be stuck in a handler. */

static void guardian_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	(void)state;
	(void)msg;
	brant_unhandled(ctx);
}

static const brant_actor_type guardians[SLOT_FIRST_FREE] = {
	[SLOT_ROOT_GUARDIAN] = { .name = "", .receive = guardian_receive },
	[SLOT_USER_GUARDIAN] = { .name = "user", .receive = guardian_receive },
	[SLOT_SYSTEM_GUARDIAN] = { .name = "system", .receive = guardian_receive },
};

const char *guardian_name(uint32_t slot)
{
	return guardians[slot].name;
}

void guardians_start(struct host *host)
{
	for (uint32_t slot = SLOT_ROOT_GUARDIAN; slot < SLOT_FIRST_FREE; slot++) {
		struct cell *cell = cell_at(&host->cells, slot);

		cell->type = &guardians[slot];
		cell->receive = guardian_receive;
		host->cells.kin[slot].path_size = 1 + strlen(guardian_name(slot));
		cell_set_phase(&host->cells, slot, PHASE_RUNNING);
		atomic_store(&host->guardian_is_done[slot], false);
	}
}

static bool all_have_drained(const brant_system *system, uint32_t guardian)
{
	for (unsigned i = 0; i < system_host_count(system); i++)
		if (system->hosts[i]->kind != HOST_GUEST &&
		    atomic_load(&system->hosts[i]->drain.ready_for) < guardian)
			return false;
	return true;
}

unsigned guardians_follow_shutdown(struct host *host, bool has_work)
{
	uint32_t next = MAX(SLOT_USER_GUARDIAN, host->stopping_guardian + 1);
	struct drain *drain = &host->drain;
	uint64_t waited_ns = host->worker.now_ns - drain->began_ns;

	/* The first pass may have looked at the lanes before the last mail was in them. */
	if (drain->passes++ == 0) {
		drain->began_ns = host->worker.now_ns;
		return 1;
	}
	if (!has_work || drain->passes >= DRAIN_PASSES_MAX || waited_ns >= DRAIN_MAX_NS)
		atomic_store(&drain->ready_for, next);
	/* A parent here would otherwise stop its children elsewhere ahead of their mail. */
	if (all_have_drained(host->system, next) || waited_ns >= OTHERS_MAX_NS) {
		drain->passes = 0;
		host->stopping_guardian = next;
		actor_stop(host, next);
	}
	return 1;
}
