#include "actors/threads/guest.h"

#include <errno.h>

#include "actors/life/guardian.h"
#include "actors/life/lifecycle.h"
#include "actors/memory/letter.h"

#define ROOM_TIMEOUT_NS BRANT_SECONDS(10)
#define DETACH_TIMEOUT_NS BRANT_SECONDS(5)
#define SENDS_PER_PASS 128
#define SWEEP_PASSES_MAX 1024

/* Run a pass, and sleep if it found nothing. @return Whether it found work. */
static bool doze_once(struct worker *worker, uint64_t deadline_ns)
{
	uint64_t wait_ns = worker_doze(worker);

	if (deadline_ns != TIME_NEVER)
		wait_ns = MIN(wait_ns, deadline_ns - MIN(deadline_ns, worker->now_ns));
	worker_sleep(worker, wait_ns);
	return !worker->was_idle;
}

bool guest_wait(struct host *host, uint64_t deadline_ns)
{
	if (host->worker.clock)
		return system_wait(host->system, deadline_ns);
	if (worker_pass(&host->worker))
		return true;
	while (host->worker.now_ns < deadline_ns)
		if (doze_once(&host->worker, deadline_ns))
			return true;
	return false;
}

bool guest_wait_for_room(struct host *host, const struct parcel *parcel)
{
	uint64_t deadline_ns;

	/* A thread that only sends must still hear from the dams. */
	if (++host->outside_sends % SENDS_PER_PASS == 0)
		worker_pass(&host->worker);
	if (pressure_has_room(host, parcel))
		return true;
	deadline_ns = host_clock_ns(host) + ROOM_TIMEOUT_NS;
	while (!pressure_watch(host, parcel)) {
		if (host_clock_ns(host) >= deadline_ns)
			return false;
		guest_wait(host, deadline_ns);
	}
	return true;
}

int brant_poll(brant_ctx *ctx, uint64_t timeout_ns)
{
	struct host *host = host_of(ctx);

	if (!host_is_mine(host) || !host_is_outside(host))
		return -EPERM;
	return guest_wait(host, time_after(host_clock_ns(host), timeout_ns));
}

static bool is_vacant(const struct host *host)
{
	return host->kind == HOST_GUEST && !host->is_attached;
}

int brant_attach(brant_system *system, brant_ctx **ctx)
{
	struct host *host = NULL;
	int rc = 0;

	pthread_mutex_lock(&system->lock);
	for (unsigned i = 0; !host && i < system_host_count(system); i++)
		if (is_vacant(system->hosts[i]) &&
		    guardian_is_done(system->hosts[i], SLOT_USER_GUARDIAN) &&
		    guardian_is_done(system->hosts[i], SLOT_SYSTEM_GUARDIAN))
			host = system->hosts[i];
	if (!host)
		rc = host_add(system, HOST_GUEST, &host);
	if (rc == 0) {
		host->is_attached = true;
		host_claim(host);
		guardians_start(host);
	}
	pthread_mutex_unlock(&system->lock);
	*ctx = rc == 0 ? &host->ctx : NULL;
	return rc;
}

static void vacate(struct host *host)
{
	pthread_mutex_lock(&host->system->lock);
	host_abandon(host);
	host->is_attached = false;
	pthread_mutex_unlock(&host->system->lock);
}

void brant_detach(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	uint64_t deadline_ns;

	if (!ctx || !host_is_mine(host) || !host_is_outside(host))
		return;
	deadline_ns = host_clock_ns(host) + DETACH_TIMEOUT_NS;
	for (uint32_t slot = SLOT_USER_GUARDIAN; slot < SLOT_FIRST_FREE; slot++) {
		actor_stop(host, slot);
		host_publish_outside(host); /* A simulated node runs only once it is woken. */
		while (!guardian_is_done(host, slot) && host_clock_ns(host) < deadline_ns)
			guest_wait(host, deadline_ns);
	}
	letter_free(host_pool(host), host->outcome);
	host->outcome = NULL;
	vacate(host);
}

static bool occupy_if_vacant(struct host *host)
{
	bool was_vacant;

	pthread_mutex_lock(&host->system->lock);
	was_vacant = is_vacant(host);
	if (was_vacant) {
		host->is_attached = true;
		host_claim(host);
	}
	pthread_mutex_unlock(&host->system->lock);
	return was_vacant;
}

void guests_sweep(brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++) {
		struct host *host = system->hosts[i];

		if (!occupy_if_vacant(host))
			continue;
		for (unsigned pass = 0; pass < SWEEP_PASSES_MAX && worker_pass(&host->worker);
		     pass++)
			;
		vacate(host);
	}
}
