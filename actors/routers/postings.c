#include "actors/routers/postings.h"

#include <stdio.h>

#include <xxhash.h>

#include "actors/naming/path.h"
#include "actors/routers/far_pool.h"
#include "actors/spawning/dismissal.h"
#include "actors/supervision/watch.h"
#include "dataplane/table.h"

/* How far a pool's actor has got. A group's posting is always vacant. */
enum tenancy {
	TENANCY_VACANT,
	TENANCY_SPAWNING,
	TENANCY_HELD,
	TENANCY_RETIRING,
	TENANCY_RESTING, /* Vacant, but not to be filled before the next retry. */
};

struct posting {
	struct map_entry entry; /* By the tag of its spawn. */
	TAILQ_ENTRY(posting) in_router;
	uint64_t member;
	char node[NODE_NAME_BYTES];
	unsigned index;   /* Among the member's. */
	const char *path; /* A group's, in the settings. */
	bool is_wanted;
	bool is_reachable;
	bool is_failing;
	enum tenancy tenancy;
	brant_ref actor;
	struct routee *routee; /* While it gets messages. */
};

static_assert((INCARNATION_MASK + 1) * BRANT_ROUTEES_MAX <= TAG_FIRST_POSTING,
	      "a tag holds a member and an index");

static void retry_later(struct router *router)
{
	if (!brant_is_scheduled(router_ctx(router), TAG_POSTINGS_RETRY))
		brant_schedule(router_ctx(router),
			       &(brant_letter){ BRANT_BODY(brant_router_tick),
						.tag = TAG_POSTINGS_RETRY,
						.delay_ns = FAR_POOL_RETRY_NS });
}

static struct posting *find(const struct router *router, uint64_t tag)
{
	return (struct posting *)map_find(&router->postings.by_tag, (struct map_key){ .low = tag });
}

static void posting_free(struct host *host, struct postings *postings, struct posting *posting)
{
	map_remove(&postings->by_tag, host_pool(host), &posting->entry);
	TAILQ_REMOVE(&postings->all, posting, in_router);
	pool_free(host_pool(host), posting, sizeof(*posting));
}

static void want(struct router *router, const brant_member *member, unsigned index,
		 const char *path)
{
	uint64_t tag = TAG_FIRST_POSTING + member->incarnation * BRANT_ROUTEES_MAX + index;
	struct pool *pool = host_pool(router->host);
	struct posting *posting = find(router, tag);

	if (!posting) {
		/* The limit on routees bounds this memory. */
		posting = pool_alloc(pool, sizeof(*posting), NEED_PROMISED);
		*posting = (struct posting){ .entry.key.low = tag,
					     .member = member->incarnation,
					     .index = index,
					     .path = path };
		memcpy(posting->node, member->name, sizeof(posting->node));
		map_add(&router->postings.by_tag, pool, &posting->entry);
		TAILQ_INSERT_TAIL(&router->postings.all, posting, in_router);
	}
	posting->is_wanted = true;
	posting->is_reachable = member->is_reachable;
}

static void want_on(struct router *router, const brant_member *member, unsigned count)
{
	const struct router_settings *settings = router->settings;
	const char *path = settings->type ? NULL : settings_part(settings, settings->paths_at);

	for (unsigned index = 0; index < count; index++) {
		want(router, member, index, path);
		if (path)
			path += strlen(path) + 1;
	}
}

/* One that is unreachable keeps its postings, so that a short outage moves no actor. */
static bool is_eligible(const struct router_settings *settings, const brant_member *member)
{
	return member->status == BRANT_MEMBER_UP &&
	       !(member->is_self && settings->router.members == BRANT_OTHER_MEMBERS) &&
	       brant_member_has_role(member, settings_part(settings, settings->role_at));
}

static void note_limit(struct router *router, bool is_over)
{
	if (is_over && !router->postings.is_over_limit)
		brant_log(router_ctx(router), BRANT_WARNING,
			  "cannot have more than %u routees, so some members have too few; give "
			  "each fewer, or choose members by role",
			  routing_routees_max(router->routing));
	router->postings.is_over_limit = is_over;
}

/* The total is dealt out evenly, and the oldest members get what is left over. */
static void deal(struct router *router, const struct member_view *view)
{
	const struct router_settings *settings = router->settings;
	unsigned each = settings->router.path_count ?: settings->router.size_per_member ?: 1;
	unsigned total = settings->router.size ?: routing_routees_max(router->routing);
	unsigned members = 0;

	for (unsigned i = 0; i < view->count; i++)
		members += is_eligible(settings, &view->members[i]);
	note_limit(router, !settings->router.size && members * each > total);
	for (unsigned i = 0; members; i++) {
		unsigned count = MIN(each, howmany(total, members));

		if (!is_eligible(settings, &view->members[i]))
			continue;
		want_on(router, &view->members[i], count);
		total -= count;
		members--;
	}
}

static void close_to_mail(struct router *router, struct posting *posting)
{
	if (!posting->routee)
		return;
	router_dismiss(router, posting->routee);
	routee_free(router->host, posting->routee);
	posting->routee = NULL;
	router->adaptive.weigh_due_ns = 0;
}

static void write_group_path(const struct posting *posting, char *path)
{
	struct path parsed;

	path_parse(posting->path, strlen(posting->path), &parsed);
	snprintf(path, BRANT_PATH_MAX, PATH_SCHEME "%s%s", posting->node, parsed.local);
}

static void open_to_mail(struct router *router, struct posting *posting)
{
	char path[BRANT_PATH_MAX];
	struct routee *routee;

	if (posting->path)
		write_group_path(posting, path);
	else
		far_pool_path(router, posting->node, posting->index + 1, path);
	if (posting->path && routees_find(&router->routees, BRANT_NOBODY, path, strlen(path)))
		return;
	routee = routee_create(router->host, posting->actor, path, strlen(path));
	if (routee)
		routee->share.member = posting->member;
	/* Its path differs from router to router, and its place on the ring must not. */
	if (routee && !posting->path)
		routee->identity =
			XXH3_64bits_withSeed(posting->node, strlen(posting->node), posting->index);
	posting->routee = router_enlist(router, routee);
	router->adaptive.weigh_due_ns = 0;
	if (!posting->routee)
		retry_later(router);
}

static void rest(struct router *router, struct posting *posting)
{
	posting->tenancy = TENANCY_RESTING;
	retry_later(router);
}

static void spawn(struct router *router, struct posting *posting)
{
	if (far_pool_spawn(router, posting->node, posting->index + 1, posting->entry.key.low) < 0) {
		rest(router, posting);
		return;
	}
	posting->tenancy = TENANCY_SPAWNING;
	router->postings.first_tries += !posting->is_failing;
}

static void retire(struct router *router, struct posting *posting)
{
	posting->tenancy = TENANCY_RETIRING;
	dismissal_send(router->host, router->tie.slot, posting->actor,
		       (struct dismissal){ .is_gentle = true }, NEED_PROMISED);
}

/* Take the posting's next step toward what the view asks of it. This may free it. */
static void settle(struct router *router, struct posting *posting)
{
	enum tenancy tenancy = posting->tenancy;

	if (!posting->is_wanted || !posting->is_reachable)
		close_to_mail(router, posting);
	if (!posting->is_wanted) {
		if (tenancy == TENANCY_HELD)
			retire(router, posting);
		else if (tenancy == TENANCY_VACANT || tenancy == TENANCY_RESTING)
			posting_free(router->host, &router->postings, posting);
	} else if (posting->is_reachable && !posting->routee) {
		if (posting->path || tenancy == TENANCY_HELD)
			open_to_mail(router, posting);
		else if (tenancy == TENANCY_VACANT)
			spawn(router, posting);
	}
}

/* New postings are last, so those that go have made room, also under a name that is used again. */
static void follow(struct router *router, const struct member_view *view)
{
	struct posting *posting;
	struct posting *next;

	TAILQ_FOREACH(posting, &router->postings.all, in_router)
		posting->is_wanted = false;
	deal(router, view);
	TAILQ_FOREACH_SAFE(posting, &router->postings.all, in_router, next)
		settle(router, posting);
}

void postings_withdraw(struct router *router)
{
	if (!router->postings.is_withdrawn)
		follow(router, &(struct member_view){ 0 });
	router->postings.is_withdrawn = true;
}

/* With no routee yet, mail waits for the first spawns rather than being lost. */
static void review(struct router *router)
{
	bool entered;

	if (router->postings.is_withdrawn)
		return;
	entered = rcu_enter();
	follow(router, members_view(router->host->system));
	rcu_leave(entered);
	router->is_gathering |=
		!router->routees.count && router->postings.first_tries && !router->is_draining;
}

static void retry(struct router *router)
{
	struct posting *posting;

	TAILQ_FOREACH(posting, &router->postings.all, in_router)
		if (posting->tenancy == TENANCY_RESTING)
			posting->tenancy = TENANCY_VACANT;
	review(router);
}

static void take_outcome(struct router *router, struct posting *posting,
			 const struct brant_spawned *spawned)
{
	router->postings.first_tries -= !posting->is_failing;
	/* Once for each member and outage. */
	if (spawned->error && posting->is_wanted && !posting->index && !posting->is_failing)
		far_pool_complain(router, posting->node, spawned);
	posting->is_failing = spawned->error != 0;
	if (spawned->error) {
		rest(router, posting);
	} else {
		posting->tenancy = TENANCY_HELD;
		posting->actor = spawned->actor;
		watch_start(router->host, router->tie.slot, posting->actor, NEED_PROMISED);
		/* The name may already belong to an incarnation that the view does not show. */
		if (place_incarnation(posting->actor.place) != posting->member)
			retire(router, posting);
	}
	settle(router, posting);
}

void postings_continue(struct router *router, uint64_t tag, const brant_msg *msg)
{
	if (tag == TAG_MEMBERS)
		review(router);
	else if (tag == TAG_POSTINGS_RETRY)
		retry(router);
	else
		take_outcome(router, find(router, tag), BRANT_AS(msg, brant_spawned));
	if (!router->is_gathering)
		return;
	/* Once there is a routee, a silent member does not hold the mail up for long. */
	if (!router->postings.first_tries || (tag == TAG_POSTINGS_RETRY && router->routees.count))
		far_pool_open_for_mail(router);
	else
		retry_later(router);
}

void postings_note_stop(struct router *router, brant_ref actor)
{
	struct posting *posting;

	TAILQ_FOREACH(posting, &router->postings.all, in_router) {
		if (brant_ref_equal(posting->actor, actor)) {
			close_to_mail(router, posting);
			posting->actor = BRANT_NOBODY;
			rest(router, posting);
			settle(router, posting);
			return;
		}
	}
}

int postings_start(struct router *router)
{
	if (router->is_populated)
		retry_later(router);
	else
		TAILQ_INIT(&router->postings.all);
	router->is_populated = true;
	review(router);
	return member_feed_subscribe(router->host, TAG_MEMBERS);
}

void postings_close(struct host *host, struct postings *postings)
{
	struct posting *posting;
	struct posting *next;

	TAILQ_FOREACH_SAFE(posting, &postings->all, in_router, next)
		posting_free(host, postings, posting);
	map_close(&postings->by_tag, host_pool(host));
}
