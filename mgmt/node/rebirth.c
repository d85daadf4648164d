#include "mgmt/node/rebirth.h"

#include <errno.h>
#include <inttypes.h>

#include "actors/cluster/tenure.h"
#include "actors/module.h"
#include "actors/ref.h"
#include "dataplane/clock.h"
#include "dataplane/error.h"
#include "dataplane/thread.h"
#include "mgmt/node/node.h"
#include "mgmt/node/record.h"
#include "mgmt/node/stop.h"

#define LOG_SOURCE "node"
#define LOOK_PERIOD_NS BRANT_MS(1)
#define OVERDUE_LOOK_PERIOD_NS BRANT_MS(50)
#define REST_FIRST_NS BRANT_SECONDS(1)
#define REST_MAX_NS BRANT_SECONDS(30)
#define NEWS_DELAY_NS BRANT_MS(100) /* For the new actors to subscribe. */

static bool change_phase(brant_node *node, enum node_phase from, enum node_phase to)
{
	return atomic_compare_exchange_strong(&node->phase, &from, to);
}

static void retire(brant_node *node)
{
	tenure_retreat(node->system, RETREAT_FENCED);
	if (node->remoting)
		remoting_fall_silent(node->remoting);
}

void node_start_again(brant_node *node, const char *why)
{
	struct rebirth *rebirth = &node->rebirth;
	bool is_between =
		rebirth->step != REBIRTH_NONE && rebirth->step != REBIRTH_STARTING_MODULES;

	if (is_between || rebirth->is_wanted)
		return;
	log_write(node->log, BRANT_WARNING, LOG_SOURCE, "%s, so it stops serving%s", why,
		  atomic_load(&node->phase) == NODE_STOPPING
			  ? ""
			  : " and starts again as a new incarnation");
	rebirth->is_wanted = true;
	if (atomic_load(&node->phase) == NODE_STARTING)
		return;
	change_phase(node, NODE_SERVING, NODE_STARTING_AGAIN);
	retire(node);
	node_wake(node);
}

bool node_set_lease(brant_node *node, uint64_t deadline_ns, uint64_t now_ns)
{
	bool is_shorter = deadline_ns < tenure_lease_ns(node->system);

	if (!tenure_set_lease(node->system, deadline_ns, now_ns))
		return false;
	if (is_shorter)
		node_wake(node);
	return true;
}

bool node_is_in_tenure(brant_node *node, uint64_t now_ns)
{
	if (now_ns < tenure_lease_ns(node->system))
		return true;
	node_start_again(node, "this node's lease from the cluster has run out");
	return false;
}

void rebirth_run_errand(brant_node *node)
{
	struct errand *errand = &node->rebirth.errand;
	brant_ctx *ctx;

	errand->rc = brant_attach(node->system, &ctx);
	if (errand->rc < 0)
		error_format(&errand->error, "cannot attach a thread for the modules: %s",
			     strerror(-errand->rc));
	else
		errand->rc = errand->run(ctx, &errand->error);
	brant_detach(ctx);
	atomic_store(&errand->is_done, true);
}

static void *errand_thread(void *node)
{
	rebirth_run_errand(node);
	return NULL;
}

static void send_errand(brant_node *node, int (*run)(brant_ctx *, brant_error *))
{
	struct errand *errand = &node->rebirth.errand;
	int rc = 0;

	errand->run = run;
	atomic_store(&errand->is_done, false);
	if (node->platform->defer)
		node->platform->defer(node);
	else
		rc = thread_start(&errand->thread, "brant-modules", NULL, errand_thread, node);
	errand->has_thread = !node->platform->defer && rc == 0;
	if (rc == 0)
		return;
	errand->rc = error_set(&errand->error, rc, "cannot start a thread for the modules: %s",
			       strerror(-rc));
	atomic_store(&errand->is_done, true);
}

static bool errand_is_back(struct errand *errand)
{
	if (errand->has_thread && pthread_tryjoin_np(errand->thread, NULL) == 0)
		errand->has_thread = false;
	return !errand->has_thread && atomic_load(&errand->is_done);
}

static int stop_modules(brant_ctx *ctx, brant_error *error)
{
	(void)error;
	modules_stop(ctx);
	return 0;
}

static void enter(brant_node *node, enum rebirth_step step, uint64_t now_ns)
{
	node->rebirth.step = step;
	node->rebirth.step_ends_ns = time_after(now_ns, node->config->shutdown.timeout_ns);
}

static void tell_outcome(const brant_node *node, int rc, const brant_error *error)
{
	const struct rebirth_hooks *hooks = &node->rebirth.hooks;

	if (rc < 0)
		log_write(node->log, BRANT_ERROR, LOG_SOURCE, "%s", error->text);
	if (hooks->started)
		hooks->started(hooks->argument, rc, rc < 0 ? error : NULL);
}

static void begin(brant_node *node, uint64_t now_ns)
{
	node->rebirth.is_wanted = false;
	node->rebirth.news_due_ns = 0;
	retire(node);
	enter(node, REBIRTH_FENCING, now_ns);
}

static uint64_t draw_incarnation(brant_node *node)
{
	uint64_t incarnation;

	do {
		node_random(node, &incarnation, sizeof(incarnation));
		incarnation &= INCARNATION_MASK;
	} while (!incarnation || incarnation == system_incarnation(node->system));
	return incarnation;
}

static void renew(brant_node *node, uint64_t now_ns)
{
	const struct rebirth_hooks *hooks = &node->rebirth.hooks;
	uint64_t incarnation = draw_incarnation(node);

	if (node->remoting)
		remoting_renew(node->remoting, incarnation, now_ns);
	tenure_begin(node->system, incarnation);
	enter(node, REBIRTH_STARTING_MODULES, now_ns);
	if (hooks->renewed)
		hooks->renewed(hooks->argument);
	send_errand(node, modules_start_again);
}

static void fail(brant_node *node, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;
	brant_error error;

	rebirth->rest_ns = MIN(MAX(2 * rebirth->rest_ns, REST_FIRST_NS), REST_MAX_NS);
	error_format(&error,
		     "cannot start again: %.300s; the node serves nothing, and tries again in "
		     "%" PRIu64 " s",
		     rebirth->errand.error.text, rebirth->rest_ns / BRANT_SECONDS(1));
	begin(node, now_ns);
	tell_outcome(node, rebirth->errand.rc, &error);
}

static void finish(brant_node *node, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;

	rebirth->step = REBIRTH_NONE;
	rebirth->rest_ns = 0;
	rebirth->news_due_ns = now_ns + NEWS_DELAY_NS;
	change_phase(node, NODE_STARTING_AGAIN, NODE_SERVING);
	record_note_rebirth(node);
	log_write(node->log, BRANT_INFO, LOG_SOURCE, "ready again, as incarnation %" PRIx64,
		  system_incarnation(node->system));
	tell_outcome(node, 0, NULL);
}

static bool await_workers(brant_node *node, enum retreat goal, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;

	if (!tenure_has_reached(node->system, goal))
		return false;
	enter(node, rebirth->step + 1, now_ns);
	if (goal == RETREAT_EMPTY)
		send_errand(node, stop_modules);
	else
		tenure_retreat(node->system, goal + 1);
	if (goal == RETREAT_FENCED)
		cluster_end_incarnation(node->cluster);
	if (goal == RETREAT_FENCED && rebirth->hooks.stopped)
		rebirth->hooks.stopped(rebirth->hooks.argument);
	return true;
}

static bool await_modules(brant_node *node, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;

	if (!errand_is_back(&rebirth->errand))
		return false;
	if (rebirth->is_wanted) {
		begin(node, now_ns);
	} else if (rebirth->errand.rc < 0 && rebirth->step == REBIRTH_STOPPING_MODULES) {
		/* They have not stopped, for lack of a thread. */
		if (now_ns >= rebirth->step_ends_ns)
			fail(node, now_ns);
		return false;
	} else if (rebirth->errand.rc < 0) {
		fail(node, now_ns);
	} else if (rebirth->step == REBIRTH_STARTING_MODULES) {
		finish(node, now_ns);
	} else {
		rebirth->step = REBIRTH_RESTING;
		rebirth->step_ends_ns = now_ns + rebirth->rest_ns;
	}
	return true;
}

/* @return Whether it went a step on. */
static bool advance(brant_node *node, uint64_t now_ns)
{
	switch (node->rebirth.step) {
	case REBIRTH_NONE:
		if (!node->rebirth.is_wanted)
			return false;
		change_phase(node, NODE_SERVING, NODE_STARTING_AGAIN);
		begin(node, now_ns);
		return true;
	case REBIRTH_FENCING:
		return await_workers(node, RETREAT_FENCED, now_ns);
	case REBIRTH_STOPPING_USER:
		return await_workers(node, RETREAT_NO_USER, now_ns);
	case REBIRTH_STOPPING_SYSTEM:
		return await_workers(node, RETREAT_EMPTY, now_ns);
	case REBIRTH_RESTING:
		if (now_ns < node->rebirth.step_ends_ns)
			return false;
		renew(node, now_ns);
		return true;
	default:
		return await_modules(node, now_ns);
	}
}

static void complain(brant_node *node)
{
	static const char *const culprits[] = {
		[REBIRTH_STOPPING_MODULES] = "a module's stop has not returned",
		[REBIRTH_STARTING_MODULES] = "a module's start has not returned",
	};
	brant_error error;

	node->rebirth.step_ends_ns = TIME_NEVER;
	error_format(&error,
		     "cannot start again within shutdown.timeout: %s; the node is not ready, and "
		     "goes on when that ends; if it does not, restart the process",
		     culprits[node->rebirth.step]
			     ?: "a handler or a hook is stuck, or an attached thread that has "
				"actors does not call brant_poll()");
	tell_outcome(node, -ETIMEDOUT, &error);
}

static uint64_t tick_serving(brant_node *node, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;

	if (rebirth->news_due_ns && now_ns >= rebirth->news_due_ns) {
		rebirth->news_due_ns = 0;
		if (node->remoting)
			remoting_repeat_shut_out(node->remoting);
	}
	return MIN(rebirth->news_due_ns ?: TIME_NEVER, tenure_lease_ns(node->system));
}

static uint64_t tick(brant_node *node, uint64_t now_ns)
{
	struct rebirth *rebirth = &node->rebirth;

	while (advance(node, now_ns))
		;
	if (rebirth->step == REBIRTH_NONE)
		return tick_serving(node, now_ns);
	if (rebirth->step == REBIRTH_RESTING)
		return rebirth->step_ends_ns;
	if (now_ns >= rebirth->step_ends_ns)
		complain(node);
	return now_ns +
	       (rebirth->step_ends_ns == TIME_NEVER ? OVERDUE_LOOK_PERIOD_NS : LOOK_PERIOD_NS);
}

uint64_t rebirth_tick(brant_node *node, uint64_t now_ns)
{
	uint64_t due_ns = TIME_NEVER;
	enum node_phase phase;

	node_is_in_tenure(node, now_ns);
	pthread_mutex_lock(&node->rebirth.lock);
	phase = atomic_load(&node->phase);
	if (phase == NODE_SERVING || phase == NODE_STARTING_AGAIN)
		due_ns = tick(node, now_ns);
	pthread_mutex_unlock(&node->rebirth.lock);
	return due_ns;
}

int rebirth_cancel(brant_node *node)
{
	struct errand *errand = &node->rebirth.errand;
	bool has_thread;

	pthread_mutex_lock(&node->rebirth.lock);
	has_thread = errand->has_thread;
	pthread_mutex_unlock(&node->rebirth.lock);
	if (!has_thread)
		return 0;
	return node_join_thread(node, errand->thread);
}
