/* The calls that begin an ask, in an actor or on an attached thread. ask.c sees it to its end. */
#include <errno.h>

#include "actors/asks/ask_record.h"
#include "actors/cluster/members.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/messaging/send.h"
#include "actors/naming/path.h"
#include "actors/supervision/watch.h"
#include "actors/threads/guest.h"
#include "actors/trace/trace.h"
#include "dataplane/table.h"

static uint64_t member_of(const struct host *host, const struct parcel *request)
{
	const brant_member *member = NULL;
	bool entered = rcu_enter();
	uint64_t incarnation;
	struct path path;

	if (path_parse(request->path, request->path_size, &path))
		member = members_find_node(members_view(host->system), path.node, path.node_size);
	incarnation = member ? member->incarnation : 0;
	rcu_leave(entered);
	return incarnation;
}

/* Outside the cluster only an lcore knows which node a path leads to, once that has answered. */
static uint64_t node_of(struct host *host, const struct parcel *request)
{
	struct parcel routed = *request;
	struct route *route;

	if (!request->path)
		return place_incarnation(request->to.place);
	if (*request->path == '/')
		return 0;
	if (host->kind != HOST_LCORE)
		return member_of(host, request);
	if (post_find_route(host, &routed, &route) != BRANT_REASON_NONE)
		return 0;
	return place_incarnation(route->outlet->place) ?: member_of(host, request);
}

static struct sharded_aim aim_of(struct host *host, const struct parcel *request)
{
	const struct sharded_hooks *sharded = request->path ? host->system->sharded : NULL;
	struct path path;

	if (sharded && path_parse(request->path, request->path_size, &path) && path.is_sharded &&
	    !path.node_size)
		return sharded->aim(host, request, &path);
	return (struct sharded_aim){ 0 };
}

static int ask_create(struct host *host, const brant_letter *letter, struct ask **created)
{
	uint32_t caller = host_caller(host);
	struct affairs *asker =
		caller ? affairs_ensure(&host->cells, caller, host_pool(host), NEED_ORDINARY)
		       : NULL;
	brant_reason reason;

	if (asker && asker->ask_count >= host->system->config.asks_max)
		return refuse(host, BRANT_REASON_TOO_MANY_ASKS);
	reason = caller && !asker ? BRANT_REASON_OVER_BUDGET
				  : ask_open(host, asker, NEED_ORDINARY, created);
	if (reason != BRANT_REASON_NONE)
		return refuse(host, reason);
	(*created)->retries = letter->retries;
	(*created)->tag = letter->tag;
	(*created)->timeout_ns = letter->timeout_ns ?: ASK_DEFAULT_TIMEOUT_NS;
	return 0;
}

/* Address a graceful stop to one actor, whose end is all that it waits for. */
static int aim_at_end(struct host *host, struct draft *draft)
{
	struct parcel *parcel = &draft->parcel;
	int rc = parcel->path ? brant_resolve(&host->ctx, draft->letter.path, &parcel->to) : 0;

	parcel->path = NULL;
	parcel->path_size = 0;
	if (!parcel->type) {
		parcel->type = BRANT_ID(brant_poison_pill);
		parcel->size = sizeof(struct brant_poison_pill);
		parcel->data = "";
	}
	return rc == 0 && brant_is_nobody(parcel->to) ? -EINVAL : rc;
}

/* One receipt cannot speak for the many copies of a wildcard. */
static int check_address(const struct draft *draft, enum goal goal)
{
	const char *path = draft->letter.path;
	struct path parsed;

	return goal == GOAL_RECEIPT && path &&
			       path_parse(draft->parcel.path, draft->parcel.path_size, &parsed) &&
			       parsed.has_wildcard
		       ? -EINVAL
		       : 0;
}

static int ask_draft(struct host *host, struct draft *draft, enum goal goal)
{
	uint64_t place = host->ctx.self.place;
	struct ask *ask = NULL;
	uint32_t slot;
	int rc = goal == GOAL_END ? aim_at_end(host, draft) : check_address(draft, goal);

	if (rc == 0)
		rc = draft->letter.reply_to ? -EINVAL : ask_create(host, &draft->letter, &ask);
	if (!ask)
		return rc;
	slot = ask->slot;
	ask->goal = goal;
	addressee_set(&ask->addressee, &draft->parcel);
	if (goal == GOAL_REPLY || goal == GOAL_SPAWN)
		draft->parcel.sender = host_ref(host, slot);
	if (ask->retries)
		rc = saved_parcel_create(host, &draft->parcel, &ask->request);
	host->tracer.last_sent = 0;
	rc = rc ?: ask_post(ask, &draft->parcel);
	/* The message has gone, so this must not fail. */
	if (rc == 0 && goal == GOAL_END)
		watch_start(host, slot, draft->parcel.to, NEED_PROMISED);
	if (rc < 0) {
		ask_end(host, slot);
		return rc;
	}
	if (trace_note(host, host->tracer.last_sent, TRACE_ASKED, 0))
		ask->mark = host->tracer.last_sent;
	ask->aim = aim_of(host, &draft->parcel);
	ask->node = ask->aim.node ?: node_of(host, &draft->parcel);
	timer_start(&host->worker.timers, &ask->deadline,
		    time_after(host_clock_ns(host), ask->timeout_ns));
	if (UNLIKELY(host->is_fenced || place != host->ctx.self.place))
		ask_abandon_threads(host);
	host_publish_outside(host);
	return 0;
}

static int ask_letter(struct host *host, const brant_letter *letter, size_t letter_size,
		      enum goal goal)
{
	struct draft draft;
	int rc = draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	rc = ask_draft(host, &draft, goal);
	draft_close(host, &draft);
	return rc;
}

static int ask_and_wait(struct host *host, const brant_letter *letter, size_t letter_size,
			enum goal goal)
{
	const struct brant_ask_failed *failed;
	const struct brant_receipt *receipt;
	brant_reason reason;
	int rc;

	if (!host_is_mine(host) || !host_is_outside(host))
		return -EPERM;
	host->has_outcome = false;
	rc = ask_letter(host, letter, letter_size, goal);
	if (rc < 0)
		return rc;
	while (!host->has_outcome)
		guest_wait(host, TIME_NEVER);
	failed = BRANT_AS(&host->outcome->msg, brant_ask_failed);
	receipt = goal == GOAL_RECEIPT ? BRANT_AS(&host->outcome->msg, brant_receipt) : NULL;
	if (!failed && !(receipt && receipt->reason))
		return 0;
	reason = failed ? failed->reason : receipt->reason;
	return reason == BRANT_REASON_TIMEOUT ? -ETIMEDOUT : -ECOMM;
}

static int ask_or_wait(struct host *host, const brant_letter *letter, size_t letter_size,
		       enum goal goal)
{
	return (host_caller(host) != SLOT_NONE ? ask_letter : ask_and_wait)(host, letter,
									    letter_size, goal);
}

int ask_for_spawn(struct host *host, const brant_letter *letter)
{
	return ask_or_wait(host, letter, sizeof(*letter), GOAL_SPAWN);
}

int brant_ask_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	if (host_caller(host_of(ctx)) == SLOT_NONE)
		return -EPERM;
	return ask_letter(host_of(ctx), letter, letter_size, GOAL_REPLY);
}

int brant_ask_wait_sized(brant_ctx *ctx, const brant_letter *letter, const brant_msg **reply,
			 size_t letter_size)
{
	struct host *host = host_of(ctx);
	int rc = ask_and_wait(host, letter, letter_size, GOAL_REPLY);

	if (reply)
		*reply = rc != -EPERM && host->has_outcome ? &host->outcome->msg : NULL;
	return rc;
}

int brant_stop_gracefully_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	return ask_or_wait(host_of(ctx), letter, letter_size, GOAL_END);
}

int brant_send_with_receipt_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	return ask_or_wait(host_of(ctx), letter, letter_size, GOAL_RECEIPT);
}

uint64_t brant_tag(const brant_ctx *ctx)
{
	const struct host *host = host_of(ctx);

	return host_is_mine(host) && host->tag != TAG_DEATH_NOTICE ? host->tag : 0;
}
