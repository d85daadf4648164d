#include "actors/routers/pool.h"

#include <errno.h>
#include <stdio.h>

#include "actors/life/deployment.h"
#include "actors/life/spawn.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/naming/names.h"
#include "actors/routers/far_pool.h"
#include "actors/spawning/dismissal.h"
#include "actors/threads/dispatcher.h"

/* The lowest free number is used, so that a pool's paths, and so its hashing, repeat. */
#define ROUTEE_NAME "routee-%u"
#define ROUTEE_NAME_MAX (sizeof("routee-4096") - 1)

/* @p name is the routee's path from the caller. */
static const struct deployment *routee_options(struct host *host,
					       const struct router_settings *settings,
					       const char *name, brant_spawn_options *options)
{
	const struct deployment *deployment;

	options->name = name;
	options->state = settings_part(settings, settings->state_at);
	options->arguments = settings_part(settings, settings->arguments_at);
	options->dispatcher = settings_part(settings, settings->dispatcher_at);
	deployment = deployment_apply(host, options);
	options->router = NULL;
	return deployment ?: settings->deployment;
}

static int rehearse_dispatcher(struct host *host, const struct router_settings *settings,
			       const brant_spawn_options *given, unsigned number)
{
	char name[BRANT_NAME_MAX + 1 + ROUTEE_NAME_MAX + 1];
	brant_spawn_options options = { .is_system = given->is_system,
					.placement = settings->routee.placement };
	struct host *target;
	int rc;

	snprintf(name, sizeof(name), "%s/" ROUTEE_NAME, given->name ?: "$", number);
	routee_options(host, settings, name, &options);
	if (options.placement != BRANT_PLACE_HERE) {
		options.placement = BRANT_PLACE_WORKER;
		options.worker = number;
	}
	rc = dispatcher_choose(host, spawn_parent(host, given), &options, &target);
	if (rc < 0)
		return rc;
	dispatcher_leave(target);
	return counter_read(&target->actors) < host->system->config.actors_max ? 0 : -ENOSPC;
}

int routee_pool_rehearse(struct host *host, const struct router_settings *settings,
			 const brant_spawn_options *options)
{
	const struct kin *parent = &host->cells.kin[spawn_parent(host, options)];
	const char *dispatcher = options->dispatcher ?: BRANT_DEFAULT_DISPATCHER;
	size_t name_size = options->name ? strlen(options->name) : MADE_UP_NAME_MAX;
	size_t size = settings->router.size;
	size_t bytes =
		size * (CELL_CHARGE_BYTES + settings->type->state_size + options->arguments_size);
	int rc = 0;

	if (name_size > BRANT_NAME_MAX ||
	    parent->path_size + 1 + name_size + 1 + ROUTEE_NAME_MAX > LOCAL_PATH_MAX)
		return -ENAMETOOLONG;
	if (parent->depth + 2 > BRANT_DEPTH_MAX)
		return -ELOOP;
	if (strcmp(dispatcher, BRANT_PINNED) == 0 && size > HOSTS_MAX - host->system->config.lcores)
		return -EMFILE;
	if (!pool_charge(host_pool(host), bytes, NEED_ORDINARY))
		return -ENOBUFS;
	pool_refund(host_pool(host), bytes);
	for (unsigned number = 1; rc == 0 && number <= size; number++)
		rc = rehearse_dispatcher(host, settings, options, number);
	return rc;
}

static int spawn_routee(struct router *router)
{
	struct host *host = router->host;
	brant_spawn_options options = router->settings->routee;
	const struct deployment *deployment;
	char path[BRANT_PATH_MAX];
	size_t size = names_local_path(host, router->tie.slot, path);
	struct routee *routee;
	brant_ref ref;
	int free_bit;
	int rc;

	bit_ffc(router->numbers_taken, BRANT_ROUTEES_MAX, &free_bit);
	if (free_bit < 0 || router->routees.count == routing_routees_max(router->routing))
		return -E2BIG;
	snprintf(path + size, sizeof(path) - size, "/" ROUTEE_NAME, (unsigned)free_bit + 1);
	deployment = routee_options(host, router->settings, path + size + 1, &options);
	rc = spawn_actor(host, router->settings->type, &options, deployment, &ref);
	if (rc < 0)
		return rc;
	routee = router_admit(router, ref, path, strlen(path));
	if (!routee) {
		signal_send(host, ref, SIGNAL_STOP, NULL, 0, NEED_PROMISED);
		return -ENOBUFS;
	}
	routee->number = free_bit + 1;
	bit_set(router->numbers_taken, free_bit);
	router->own_count++;
	return 0;
}

/* Runs on the routee's worker, behind all that it was sent. A full mailbox takes this pill. */
static void pill_arrive(struct host *host, void *argument, bool is_discarded)
{
	struct parcel pill = { .to = { host->ctx.self.place, (uintptr_t)argument },
			       .is_owed = true,
			       .sender = host_nobody(host),
			       BRANT_BODY(brant_poison_pill) };
	enum phase phase = word_phase(&host->cells, pill.to.cell);

	if (is_discarded || !(phase == PHASE_STARTING || phase_takes_mail(phase)))
		return;
	counter_add(&host->tally.sent, 1);
	deliver_here(host, &pill, 0, NEED_PROMISED);
}

void routee_pool_retire(struct router *router, struct routee *routee)
{
	router_dismiss(router, routee);
	LIST_INSERT_HEAD(&router->retiring, routee, in_retiring);
	router->retiring_count++;
	if (router_is_far(router))
		dismissal_send(router->host, router->tie.slot, routee->ref,
			       (struct dismissal){ .is_gentle = true }, NEED_PROMISED);
	else
		signal_call(router->host, place_worker(routee->ref.place), pill_arrive,
			    (void *)(uintptr_t)routee->ref.cell);
}

int routee_pool_resize(struct router *router, unsigned size)
{
	int rc = 0;

	if (router_is_far(router)) {
		far_pool_resize(router, size);
		return 0;
	}
	for (unsigned i = router->routees.count; i-- && router->own_count > size;)
		if (router->routees.all[i]->number)
			routee_pool_retire(router, router->routees.all[i]);
	while (rc == 0 && router->own_count < size)
		rc = spawn_routee(router);
	return rc;
}

void routee_pool_forget(struct router *router, struct routee *routee)
{
	bit_clear(router->numbers_taken, routee->number - 1);
	routee_free(router->host, routee);
	if (router_is_far(router))
		far_pool_wake(router);
}

void routee_pool_note_stop(struct router *router, brant_ref actor)
{
	struct routee *routee;

	LIST_FOREACH(routee, &router->retiring, in_retiring) {
		if (brant_ref_equal(routee->ref, actor)) {
			LIST_REMOVE(routee, in_retiring);
			router->retiring_count--;
			routee_pool_forget(router, routee);
			return;
		}
	}
}
