#include "actors/cluster/tenure.h"

#include "actors/asks/ask.h"
#include "actors/life/family.h"

static void wake_all(const brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++)
		worker_wake(&system->hosts[i]->worker);
}

bool tenure_set_lease(brant_system *system, uint64_t deadline_ns, uint64_t now_ns)
{
	uint64_t last_ns = tenure_lease_ns(system);

	return now_ns < last_ns &&
	       atomic_compare_exchange_strong(&system->tenure.lease_ns, &last_ns, deadline_ns);
}

uint64_t tenure_lease_ns(const brant_system *system)
{
	return atomic_load(&system->tenure.lease_ns);
}

void tenure_retreat(brant_system *system, enum retreat goal)
{
	atomic_store(&system->tenure.lease_ns, 0);
	atomic_store(&system->tenure.goal, goal);
	wake_all(system);
}

static bool host_has_reached(const struct host *host, uint64_t incarnation, enum retreat goal)
{
	bool is_held = atomic_load(&host->tenure_holds) != 0;
	bool has_actors = counter_read(&host->actors) != 0;
	uint64_t report = atomic_load(&host->retreat);

	if (place_incarnation(report) != incarnation)
		return host->kind != HOST_LCORE && !is_held && !has_actors;
	return place_worker(report) >= goal && (goal == RETREAT_FENCED || !is_held);
}

/* The first round shows that nobody spawns any more, and the second that all births have landed. */
bool tenure_has_reached(const brant_system *system, enum retreat goal)
{
	for (unsigned round = 0; round < 2; round++)
		for (unsigned i = 0; i < system_host_count(system); i++)
			if (!host_has_reached(system->hosts[i], system_incarnation(system), goal))
				return false;
	return true;
}

void tenure_begin(brant_system *system, uint64_t incarnation)
{
	struct tenure *tenure = &system->tenure;

	atomic_store(&tenure->former[tenure->former_count++ % TENURE_FORMER_MAX],
		     system_incarnation(system));
	atomic_store(&tenure->goal, RETREAT_NONE);
	/* In this order: whoever sees the lease also sees whose it is. */
	atomic_store(&tenure->incarnation, incarnation);
	atomic_store(&tenure->lease_ns, TIME_NEVER);
	wake_all(system);
}

bool tenure_was(const brant_system *system, uint64_t incarnation)
{
	for (unsigned i = 0; incarnation && i < TENURE_FORMER_MAX; i++)
		if (atomic_load(&system->tenure.former[i]) == incarnation)
			return true;
	return false;
}

/* A report has the form of a place, so that it cannot count for a later incarnation. */
static void report(struct host *host, enum retreat reached)
{
	atomic_store(&host->retreat, place_make(place_incarnation(host->ctx.self.place), reached));
}

/* Generations carry on, so mail that is still in a lane cannot reach a new actor either. */
static void adopt(struct host *host, uint64_t incarnation)
{
	host->ctx.self.place = place_make(incarnation, host->index);
	for (unsigned i = 0; i < BRANT_OUTLETS; i++)
		host->ctx.outlets[i] = &host->no_outlet;
	for (unsigned i = 0; i < HOSTS_MAX; i++)
		if (host->routes[i])
			host->routes[i]->outlet->place = place_make(incarnation, i);
	ask_abandon_threads(host);
}

static void set_fenced(struct host *host, bool is_fenced)
{
	if (host->is_fenced == is_fenced)
		return;
	host->is_fenced = is_fenced;
	if (host->transport)
		host->transport->set_fenced(host->transport, is_fenced);
	if (is_fenced) {
		ask_abandon_threads(host);
		report(host, RETREAT_FENCED);
	}
}

/* Either the lease is renewed in time or it ends for good, for every worker alike. */
static bool lease_holds(struct tenure *tenure, uint64_t now_ns)
{
	uint64_t lease_ns = atomic_load(&tenure->lease_ns);

	while (lease_ns && lease_ns <= now_ns)
		if (atomic_compare_exchange_strong(&tenure->lease_ns, &lease_ns, 0))
			return false;
	return lease_ns != 0;
}

void tenure_follow(struct host *host)
{
	for (;;) {
		bool may_serve = lease_holds(&host->system->tenure, host->worker.now_ns);
		uint64_t incarnation = system_incarnation(host->system);

		if (incarnation != place_incarnation(host->ctx.self.place)) {
			adopt(host, incarnation);
		} else if (may_serve && atomic_load(&host->retreat)) {
			/* Withdraw it, and then look again: it may just have been relied on. */
			atomic_store(&host->retreat, 0);
		} else {
			set_fenced(host, !may_serve);
			return;
		}
	}
}

unsigned tenure_wind_down(struct host *host)
{
	enum retreat goal = atomic_load(&host->system->tenure.goal);
	bool has_told_all = true;

	if (goal >= RETREAT_NO_USER)
		has_told_all = family_stop_some(host, SLOT_USER_GUARDIAN);
	if (goal >= RETREAT_EMPTY)
		has_told_all &= family_stop_some(host, SLOT_SYSTEM_GUARDIAN);
	if (host->cells.kin[SLOT_USER_GUARDIAN].first_child != SLOT_NONE)
		report(host, RETREAT_FENCED);
	else
		report(host, counter_read(&host->actors) ? RETREAT_NO_USER : RETREAT_EMPTY);
	return !has_told_all;
}

static bool is_current(const struct host *host)
{
	return host->is_fenced == !tenure_lease_ns(host->system) &&
	       system_incarnation(host->system) == place_incarnation(host->ctx.self.place);
}

void tenure_catch_up(struct host *host)
{
	if (host_is_outside(host) && UNLIKELY(!is_current(host)))
		worker_pass(&host->worker);
}

/* An lcore needs no count, since the incarnation cannot change before it has reported. */
bool tenure_hold(struct host *host)
{
	if (host->is_fenced || host->kind == HOST_LCORE)
		return !host->is_fenced;
	atomic_fetch_add(&host->tenure_holds, 1);
	if (is_current(host))
		return true;
	tenure_release(host);
	return false;
}

void tenure_release(struct host *host)
{
	if (host->kind != HOST_LCORE)
		atomic_fetch_sub(&host->tenure_holds, 1);
}

void tenure_expect_birth(struct host *target)
{
	atomic_fetch_add(&target->tenure_holds, 1);
}

void tenure_note_birth(struct host *host)
{
	if (host->is_fenced)
		report(host, RETREAT_FENCED);
	atomic_fetch_sub(&host->tenure_holds, 1);
}
