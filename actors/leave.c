#include "actors/leave.h"

#include <errno.h>

#include "actors/life/tie.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"

#define LOG_SOURCE "leave"
#define LOOK_PERIOD_NS BRANT_MS(1)
#define LATE_NAMED_MAX 16

static const struct {
	brant_leave_phase phase;
	const char *name;
} phases[LEAVE_PHASE_COUNT] = {
	{ BRANT_LEAVE_STOP_ACCEPTING, "stop_accepting" },
	{ BRANT_LEAVE_FINISH_REQUESTS, "finish_requests" },
	{ BRANT_LEAVE_HAND_OVER, "hand_over" },
	{ LEAVE_LAST_WRITES, "last_writes" },
};

/* Its actor's worker owns it. The thread that stops the node reads it only under the lock. */
struct leave_hook {
	struct tie tie;
	LIST_ENTRY(leave_hook) in_list;
	brant_ref actor;
	unsigned step; /* In `phases`. */
	char path[];
};

/* @return LEAVE_PHASE_COUNT if there is no such phase. */
static unsigned step_of(brant_leave_phase phase)
{
	unsigned step = 0;

	while (step < LEAVE_PHASE_COUNT && phases[step].phase != phase)
		step++;
	return step;
}

static void hook_move(struct leave_hook *hook, struct hook_list *list)
{
	LIST_REMOVE(hook, in_list);
	LIST_INSERT_HEAD(list, hook, in_list);
}

static void hook_end(struct host *host, struct tie *tie)
{
	pthread_mutex_lock(&host->system->lock);
	LIST_REMOVE((struct leave_hook *)tie, in_list);
	pthread_mutex_unlock(&host->system->lock);
	tie_free(host, tie);
}

static const struct tie_kind hook_kind = { false, hook_end, hook_end };

static struct leave_hook *hook_find(const struct host *host, uint32_t slot, uint32_t phase)
{
	return tie_find(host, slot, &hook_kind, (brant_ref){ .cell = phase });
}

static struct leave_hook *hook_create(struct host *host, uint32_t slot, unsigned step,
				      enum need need)
{
	char path[BRANT_PATH_MAX];
	size_t path_bytes = names_local_path(host, slot, path) + 1;
	struct leave_hook *hook =
		tie_create(host, slot, &hook_kind, (brant_ref){ .cell = phases[step].phase },
			   sizeof(*hook) + path_bytes, need);

	if (!hook)
		return NULL;
	hook->actor = host_ref(host, slot);
	hook->step = step;
	memcpy(hook->path, path, path_bytes);
	return hook;
}

int leave_enlist(struct host *host, uint32_t slot, brant_leave_phase phase, enum need need)
{
	unsigned step = step_of(phase);
	struct leave_hook *known, *hook;

	if (step == LEAVE_PHASE_COUNT)
		return -EINVAL;
	known = hook_find(host, slot, phase);
	hook = known ?: hook_create(host, slot, step, need);
	if (!hook)
		return -ENOBUFS;
	pthread_mutex_lock(&host->system->lock);
	if (known)
		LIST_REMOVE(hook, in_list);
	LIST_INSERT_HEAD(&host->system->leave_hooks.waiting[step], hook, in_list);
	pthread_mutex_unlock(&host->system->lock);
	return 0;
}

int brant_on_leave(brant_ctx *ctx, brant_leave_phase phase)
{
	uint32_t slot = host_caller(host_of(ctx));

	if (slot == SLOT_NONE)
		return -EPERM;
	return phase == LEAVE_LAST_WRITES ? -EINVAL
					  : leave_enlist(host_of(ctx), slot, phase, NEED_ORDINARY);
}

int brant_leave_done(brant_ctx *ctx, brant_leave_phase phase)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct leave_hook *hook;

	if (slot == SLOT_NONE)
		return -EPERM;
	hook = hook_find(host, slot, phase);
	if (hook)
		hook_end(host, &hook->tie);
	return 0;
}

void leave_arrive(struct host *host, uint32_t slot, const struct brant_leave *leave)
{
	if (!hook_find(host, slot, leave->phase))
		return;
	counter_add(&host->tally.sent, 1);
	deliver_here(host,
		     &(struct parcel){ .to = host_ref(host, slot),
				       .is_owed = true,
				       .type = BRANT_ID(brant_leave),
				       .size = sizeof(*leave),
				       .sender = host_nobody(host),
				       .data = leave },
		     0, NEED_PROMISED);
}

/* Also one that registered too late for its own phase. With the lock held. */
static struct leave_hook *first_due(struct leave_hooks *hooks, unsigned step)
{
	for (unsigned i = 0; i <= step; i++)
		if (!LIST_EMPTY(&hooks->waiting[i]))
			return LIST_FIRST(&hooks->waiting[i]);
	return NULL;
}

static bool has_work(brant_system *system, unsigned step)
{
	bool has_any;

	pthread_mutex_lock(&system->lock);
	has_any = first_due(&system->leave_hooks, step) || !LIST_EMPTY(&system->leave_hooks.called);
	pthread_mutex_unlock(&system->lock);
	return has_any;
}

/* @return false if none is due. */
static bool call_one(struct host *host, unsigned step, uint64_t deadline_ns)
{
	brant_system *system = host->system;
	struct brant_leave leave = { .deadline_ns = deadline_ns };
	brant_ref actor = BRANT_NOBODY;
	struct leave_hook *hook;

	pthread_mutex_lock(&system->lock);
	hook = first_due(&system->leave_hooks, step);
	if (hook) {
		hook_move(hook, &system->leave_hooks.called);
		actor = hook->actor;
		leave.phase = phases[hook->step].phase;
	}
	pthread_mutex_unlock(&system->lock);
	if (!leave.phase)
		return false;
	signal_send(host, actor, SIGNAL_LEAVE, &leave, sizeof(leave), NEED_PROMISED);
	host_publish_outside(host);
	return true;
}

static void give_up_on_called(brant_system *system, unsigned step)
{
	struct leave_hook *hook;
	unsigned count = 0;

	pthread_mutex_lock(&system->lock);
	while ((hook = LIST_FIRST(&system->leave_hooks.called))) {
		if (count++ < LATE_NAMED_MAX)
			log_write(system_log(system), BRANT_WARNING, LOG_SOURCE,
				  "%s was not done with the phase %s within shutdown.timeout",
				  hook->path, phases[hook->step].name);
		hook_move(hook, &system->leave_hooks.late);
	}
	pthread_mutex_unlock(&system->lock);
	if (count > LATE_NAMED_MAX)
		log_write(system_log(system), BRANT_WARNING, LOG_SOURCE,
			  "%u more hooks were late in the phase %s", count - LATE_NAMED_MAX,
			  phases[step].name);
}

static bool serves(const brant_system *system)
{
	return clock_now_ns(system->config.clock) < tenure_lease_ns(system);
}

static void await_hooks(struct host *host, unsigned step, uint64_t deadline_ns)
{
	brant_system *system = host->system;

	while (serves(system) && has_work(system, step)) {
		if (host_clock_ns(host) >= deadline_ns) {
			give_up_on_called(system, step);
			return;
		}
		if (!call_one(host, step, deadline_ns))
			system_sleep(system, LOOK_PERIOD_NS);
	}
}

void leave_run_phase(brant_system *system, brant_leave_phase phase, uint64_t timeout_ns)
{
	unsigned step = step_of(phase);
	brant_ctx *ctx;
	int rc;

	system->leave_hooks.has_begun = true;
	if (!serves(system) || !has_work(system, step))
		return;
	rc = brant_attach(system, &ctx);
	if (rc < 0) {
		log_write(system_log(system), BRANT_ERROR, LOG_SOURCE,
			  "cannot attach a thread for the phase %s: %s", phases[step].name,
			  strerror(-rc));
		return;
	}
	await_hooks(host_of(ctx), step, time_after(clock_now_ns(system->config.clock), timeout_ns));
	brant_detach(ctx);
}
