#include "actors/routers/router.h"

#include <errno.h>

#include "actors/life/spawn.h"
#include "actors/messaging/dead_letter.h"
#include "actors/routers/far_pool.h"
#include "actors/routers/flow.h"
#include "actors/routers/logic.h"
#include "actors/routers/management.h"
#include "actors/routers/pool.h"
#include "actors/routers/postings.h"
#include "actors/routers/race.h"
#include "actors/routers/resizer.h"
#include "actors/routers/sizes.h"
#include "actors/supervision/watch.h"

struct routee *router_enlist(struct router *router, struct routee *routee)
{
	struct host *host = router->host;

	if (!routee)
		return NULL;
	if (!routees_append(host, &router->routees, routee)) {
		routee_free(host, routee);
		return NULL;
	}
	if ((router->routing == BRANT_CONSISTENT_HASHING &&
	     !hashing_add(host, &router->hashing, routee)) ||
	    (!brant_is_nobody(routee->ref) && brant_watch(&host->ctx, routee->ref) == -ENOBUFS)) {
		router_dismiss(router, routee);
		routee_free(host, routee);
		return NULL;
	}
	if (router->routing == BRANT_SMALLEST_MAILBOX || router_resizes(router))
		routee_measure(host, routee);
	return routee;
}

struct routee *router_admit(struct router *router, brant_ref ref, const char *path,
			    size_t path_size)
{
	return router_enlist(router, routee_create(router->host, ref, path, path_size));
}

void router_dismiss(struct router *router, struct routee *routee)
{
	routees_remove(&router->routees, routee);
	hashing_remove(&router->hashing, routee);
	router->own_count -= routee->number != 0;
}

static void router_free(struct host *host, struct router *router)
{
	struct routee *routee;
	struct routee *next;

	LIST_FOREACH_SAFE(routee, &router->retiring, in_retiring, next)
		routee_free(host, routee);
	LIST_REMOVE(router, in_host);
	postings_close(host, &router->postings);
	routees_close(host, &router->routees);
	hashing_close(host, &router->hashing);
	tie_free(host, &router->tie);
}

static void router_end(struct host *host, struct tie *tie)
{
	struct router *router = (struct router *)tie;

	flow_release(router);
	races_close(router, true);
	router_free(host, router);
}

static void drop_gauge(struct host *host, struct routee *routee)
{
	if (routee->gauge)
		gauge_release(host, routee->gauge);
	routee->gauge = NULL;
}

static void router_discard(struct host *host, struct tie *tie)
{
	struct router *router = (struct router *)tie;
	struct routee *routee;

	for (unsigned i = 0; i < router->routees.count; i++)
		drop_gauge(host, router->routees.all[i]);
	LIST_FOREACH(routee, &router->retiring, in_retiring)
		drop_gauge(host, routee);
	timer_stop(&host->worker.timers, &router->flow.review);
	pressure_discard(&router->flow.dams);
	races_close(router, false);
	router_free(host, router);
}

static const struct tie_kind router_kind = { .end = router_end, .discard = router_discard };

struct router *router_at(const struct host *host, uint32_t slot)
{
	return tie_find(host, slot, &router_kind, BRANT_NOBODY);
}

/* Races end first, since a retired routee could take no further attempt. */
static void continue_draining(struct router *router)
{
	if (router->races.count)
		return;
	if (router->own_count || router->far_pool.size)
		routee_pool_resize(router, 0);
	if (router_follows_members(router))
		postings_withdraw(router);
	if (!router->retiring_count && !router->postings.by_tag.count)
		brant_stop(router_ctx(router), brant_self(router_ctx(router)));
}

bool router_take_poison_pill(struct host *host)
{
	struct router *router = router_at(host, host_caller(host));

	if (!router)
		return false;
	if (router->is_gathering) {
		router->far_pool.has_pill = true;
		return true;
	}
	router->is_draining = true;
	continue_draining(router);
	return true;
}

static void note_stop(struct router *router, brant_ref actor)
{
	struct routee *routee = routees_find(&router->routees, actor, NULL, 0);

	if (routee)
		router_dismiss(router, routee);
	if (!routee)
		routee_pool_note_stop(router, actor);
	else if (routee->number)
		routee_pool_forget(router, routee);
	else
		routee_free(router->host, routee);
	if (router_resizes(router) && !router->resizer.is_ticking)
		resizer_wake(router);
}

static void handle_tagged(struct router *router, uint64_t tag, const brant_msg *msg)
{
	if (tag == TAG_DEATH_NOTICE && router_follows_members(router))
		postings_note_stop(router, BRANT_AS(msg, brant_terminated)->actor);
	else if (tag == TAG_DEATH_NOTICE)
		note_stop(router, BRANT_AS(msg, brant_terminated)->actor);
	else if (tag == TAG_RESIZE)
		resizer_tick(router);
	else if (tag == TAG_SIZES)
		router_follow_sizes(router);
	else if (tag < TAG_REFILL || tag >= TAG_FIRST_POSTING)
		postings_continue(router, tag, msg);
	else if (tag < TAG_FIRST_RACE)
		far_pool_continue(router, tag, msg);
	else
		race_continue(router, tag, msg);
}

static bool is_spent_pool(const struct router *router)
{
	return router->settings->type && !router_resizes(router) && !router->routees.count &&
	       !router->retiring_count && !router->far_pool.size && !router_follows_members(router);
}

static void route(struct router *router, const brant_msg *msg)
{
	if (router_resizes(router))
		resizer_note_message(router);
	if (router->routees.count)
		logic_route(router, msg);
	else
		dead_letter_being_handled(router->host, BRANT_REASON_NO_ROUTEES);
}

static void router_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct router *router = *(struct router **)state;
	struct host *host = host_of(ctx);

	if (LIKELY(msg->type >= BRANT_FIRST_USER_ID && !host->tag && !router->is_draining &&
		   !router->is_gathering)) {
		route(router, msg);
		return;
	}
	if (host->tag)
		handle_tagged(router, host->tag, msg);
	else if (msg->type == BRANT_ID(brant_room) && host_is_local(host, msg->sender.place))
		flow_note_room(router);
	else if (router->is_gathering)
		brant_stash(ctx);
	else if (router->is_draining)
		dead_letter_being_handled(host, BRANT_REASON_STALE_REF);
	else if (!management_receive(router, msg))
		route(router, msg);
	router->is_draining |= is_spent_pool(router);
	if (router->is_draining)
		continue_draining(router);
}

static bool admit_once(struct router *router, brant_ref ref, const char *path)
{
	return routees_find(&router->routees, ref, path, strlen(path)) ||
	       router_admit(router, ref, path, strlen(path));
}

static int populate(struct router *router)
{
	const struct router_settings *settings = router->settings;
	const brant_ref *refs = settings_part(settings, settings->refs_at);
	const char *path = settings_part(settings, settings->paths_at);

	for (unsigned i = 0; i < settings->router.ref_count; i++)
		if (!admit_once(router, refs[i], ""))
			return -ENOBUFS;
	for (unsigned i = 0; i < settings->router.path_count; i++, path += strlen(path) + 1)
		if (!admit_once(router, BRANT_NOBODY, path))
			return -ENOBUFS;
	router->is_gathering = router_is_far(router);
	return routee_pool_resize(router, settings->router.size);
}

/* After a restart too, which has ended its timers and kept all else. */
static int router_start(brant_ctx *ctx, void *state)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);
	struct router *router = router_at(host, slot)
					?: tie_create(host, slot, &router_kind, BRANT_NOBODY,
						      sizeof(*router), NEED_ORDINARY);
	int rc;

	if (!router)
		return -ENOBUFS;
	*(struct router **)state = router;
	if (!router->host)
		LIST_INSERT_HEAD(&host->routers, router, in_host);
	router->host = host;
	router->settings = brant_arguments(ctx, NULL);
	router->routing = router->settings->router.routing;
	if (router_follows_members(router))
		return postings_start(router);
	rc = router->is_populated ? 0 : populate(router);
	router->is_populated = rc == 0;
	if (router_resizes(router))
		resizer_wake(router);
	router->far_pool.is_ticking = false;
	if (router_is_far(router))
		far_pool_wake(router);
	return rc;
}

static const brant_actor_type router_type = {
	.name = "router",
	.state_size = sizeof(struct router *),
	.receive = router_receive,
	.pre_start = router_start,
	.keeps_children = true,
};

int router_spawn(struct host *host, const brant_actor_type *type,
		 const brant_spawn_options *options, const struct deployment *deployment,
		 brant_ref *ref)
{
	brant_spawn_options own = { .name = options->name,
				    .placement = options->placement,
				    .worker = options->worker,
				    .supervision = options->supervision,
				    .is_system = options->is_system };
	struct router_settings *settings;
	int rc = settings_create(host, type, options, deployment, &settings);

	if (rc < 0)
		return rc;
	own.arguments = settings;
	own.arguments_size = settings->bytes;
	if (!settings->type || options_stay_here(options))
		own.dispatcher = options->dispatcher;
	if (settings->type && !settings->router.node_count && !settings->router.members)
		rc = routee_pool_rehearse(host, settings, options);
	rc = rc ?: spawn_actor(host, &router_type, &own, NULL, ref);
	pool_free(host_pool(host), settings, settings->bytes);
	return rc;
}
