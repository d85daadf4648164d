#include "actors/cluster/member_feed.h"

#include <errno.h>

#include "actors/life/tie.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/messaging/deliver.h"

#define STEPS_PER_PASS_MAX 32
#define RETRY_NS BRANT_MS(5) /* For a subscriber that cannot take an event yet. */

enum {
	CALL_NEWS = 1, /* Any follower may have something to hear. */
	CALL_DUE = 2,
};

/* What it hears on the way from one edition to the next, in this order. */
enum step {
	STEP_DEPARTURE,
	STEP_CHANGES,
	STEP_VACANCY,
	STEP_MARK,
	STEP_DONE,
};

struct follower {
	struct tie tie;
	LIST_ENTRY(follower) in_feed;
	TAILQ_ENTRY(follower) in_due;
	bool is_due;
	bool has_stashed; /* An event, which may still be in its stash or back in its mailbox. */
	uint64_t tag;
	struct edition *from; /* NULL before the first, and between two. */
	struct edition *to;
	struct member_walk walk;
	enum step step;
};

struct event {
	uint32_t type;
	uint32_t size;
	union {
		struct brant_member_changed changed;
		struct brant_members_listed listed;
	};
};

static const struct member_view nobody;

static void set_due(struct member_feed *feed, struct follower *follower, bool is_due)
{
	if (follower->is_due == is_due)
		return;
	follower->is_due = is_due;
	if (is_due)
		TAILQ_INSERT_TAIL(&feed->due, follower, in_due);
	else
		TAILQ_REMOVE(&feed->due, follower, in_due);
}

static void call(struct host *host, unsigned reason)
{
	/* Pairs with the exchange in member_feed_serve(). */
	atomic_fetch_or(&host->member_feed.calls, reason);
	worker_wake(&host->worker);
}

void member_feeds_alert(brant_system *system)
{
	for (unsigned i = 0; i < system_host_count(system); i++)
		if (atomic_load(&system->hosts[i]->member_feed.has_followers))
			call(system->hosts[i], CALL_NEWS);
}

static void follower_end(struct host *host, struct tie *tie)
{
	struct follower *follower = (struct follower *)tie;
	struct member_feed *feed = &host->member_feed;

	set_due(feed, follower, false);
	LIST_REMOVE(follower, in_feed);
	edition_release(host->system, follower->from);
	editions_leave(host->system, follower->to);
	tie_free(host, tie);
	if (!LIST_EMPTY(&feed->followers))
		return;
	atomic_store(&feed->has_followers, false);
	timer_stop(&host->worker.timers, &feed->retry);
}

/* A restart loses the state that the events have built, so it must subscribe anew. */
static const struct tie_kind follower_kind = { true, follower_end, follower_end };

int member_feed_subscribe(struct host *host, uint64_t tag)
{
	struct member_feed *feed = &host->member_feed;
	uint32_t slot = host_caller(host);
	struct follower *follower;

	if (slot == SLOT_NONE)
		return -EPERM;
	if (tie_find(host, slot, &follower_kind, BRANT_NOBODY))
		return 0;
	follower = tie_create(host, slot, &follower_kind, BRANT_NOBODY, sizeof(*follower),
			      NEED_ORDINARY);
	if (!follower)
		return -ENOBUFS;
	/* Before it enters, so that whoever appends a later edition sees this. */
	atomic_store(&feed->has_followers, true);
	follower->to = editions_enter(host->system);
	if (!follower->to) {
		tie_free(host, &follower->tie);
		return -ENOMEM;
	}
	follower->tag = tag;
	follower->walk = (struct member_walk){ .from = &nobody, .to = edition_view(follower->to) };
	follower->step = tag ? STEP_MARK : STEP_CHANGES;
	LIST_INSERT_HEAD(&feed->followers, follower, in_feed);
	set_due(feed, follower, true);
	call(host, CALL_DUE);
	return 0;
}

int brant_subscribe_members(brant_ctx *ctx)
{
	return member_feed_subscribe(host_of(ctx), 0);
}

int brant_unsubscribe_members(brant_ctx *ctx)
{
	struct host *host = host_of(ctx);
	struct tie *tie;

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	tie = tie_find(host, host_caller(host), &follower_kind, BRANT_NOBODY);
	if (tie)
		follower_end(host, tie);
	return 0;
}

/* A node keeps its age for as long as it stays in one cluster. */
static bool has_departed(const struct member_walk *walk)
{
	for (unsigned i = 0; i < walk->from->count; i++)
		if (walk->from->members[i].is_self)
			return !members_find(walk->to, &walk->from->members[i]);
	return walk->from->count && !walk->to->count;
}

static const brant_member *leader_of(const struct member_view *view)
{
	for (unsigned i = 0; i < view->count; i++)
		if (view->members[i].is_leader)
			return &view->members[i];
	return NULL;
}

/* A leader that stays a member and has no successor shows in no other event. */
static bool find_vacancy(const struct member_walk *walk, struct brant_member_changed *changed)
{
	const brant_member *leader = leader_of(walk->to) ? NULL : leader_of(walk->from);

	leader = leader ? members_find(walk->to, leader) : NULL;
	if (leader)
		*changed = (struct brant_member_changed){ .member = *leader,
							  .change = BRANT_LEADER_CHANGED };
	return leader != NULL;
}

static bool find_change(struct member_walk *walk, struct brant_member_changed *changed)
{
	static const brant_member_change changes[] = {
		[MEMBER_CHANGE_STATUS] = BRANT_STATUS_CHANGED,
		[MEMBER_CHANGE_REACHABILITY] = BRANT_REACHABILITY_CHANGED,
		[MEMBER_CHANGE_LEADER] = BRANT_LEADER_CHANGED,
	};
	enum member_change change;

	if (!member_walk_next(walk, &change, &changed->member))
		return false;
	changed->change = changes[change];
	return true;
}

/* @return Whether the step has given an event. */
static bool take_step(struct follower *follower, struct event *event)
{
	struct member_walk *walk = &follower->walk;

	*event = (struct event){ .type = BRANT_ID(brant_member_changed),
				 .size = sizeof(event->changed) };
	if (follower->step == STEP_CHANGES && find_change(walk, &event->changed))
		return true;
	switch (follower->step++) {
	case STEP_DEPARTURE:
		if (!has_departed(walk))
			return false;
		walk->from = &nobody;
		event->type = BRANT_ID(brant_cluster_left);
		event->size = sizeof(struct brant_cluster_left);
		return true;
	case STEP_VACANCY:
		return find_vacancy(walk, &event->changed);
	case STEP_MARK:
		event->type = BRANT_ID(brant_members_listed);
		event->size = sizeof(event->listed);
		event->listed.count = walk->to->count;
		return follower->tag || !follower->from || (!walk->from->count && walk->to->count);
	default:
		return false;
	}
}

static bool turn_page(brant_system *system, struct follower *follower)
{
	struct edition *next = edition_hold_next(system, follower->to);

	edition_release(system, follower->from);
	follower->from = next ? follower->to : NULL;
	if (!next)
		return false;
	follower->to = next;
	follower->walk = (struct member_walk){ .from = edition_view(follower->from),
					       .to = edition_view(next) };
	follower->step = follower->tag ? STEP_MARK : STEP_DEPARTURE;
	return true;
}

static bool next_event(brant_system *system, struct follower *follower, struct event *event)
{
	while (follower->step != STEP_DONE || turn_page(system, follower))
		if (take_step(follower, event))
			return true;
	return false;
}

static bool has_unstashed_event(const struct mailbox *mailbox)
{
	const struct letter *letter = mailbox->last;

	while (letter) {
		if (!letter->is_signal && letter->msg.type >= BRANT_ID(brant_member_changed) &&
		    letter->msg.type <= BRANT_ID(brant_cluster_left))
			return true;
		letter = letter->next == mailbox->last ? NULL : letter->next;
	}
	return false;
}

/* Events overtake the mailbox, but must not overtake each other. */
static bool can_hear(const struct host *host, struct follower *follower)
{
	const struct mailbox *mailbox = cell_mailbox(&host->cells, follower->tie.slot);

	if (host->is_fenced || cell_phase(&host->cells, follower->tie.slot) != PHASE_RUNNING ||
	    (follower->has_stashed && mailbox && has_unstashed_event(mailbox)))
		return false;
	follower->has_stashed &= mailbox && mailbox->last_stashed;
	return true;
}

static void retry(struct timer *timer)
{
	call(CONTAINER_OF(timer, struct host, member_feed.retry), CALL_NEWS);
}

/* The handler may end the follower. One that stashes its message leaves it spent. */
static void tell(struct host *host, struct follower *follower, const struct event *event)
{
	uint32_t slot = follower->tie.slot;

	host->spent_msg.type = 0;
	deliver_notice(host, slot,
		       &(struct parcel){ .sender = host_nobody(host),
					 .type = event->type,
					 .size = event->size,
					 .data = &event->changed },
		       follower->tag);
	follower = host->spent_msg.type ? tie_find(host, slot, &follower_kind, BRANT_NOBODY) : NULL;
	if (follower)
		follower->has_stashed = true;
}

static void serve(struct host *host, struct follower *follower)
{
	struct member_feed *feed = &host->member_feed;
	struct event event;

	set_due(feed, follower, false);
	if (!can_hear(host, follower)) {
		feed->retry.fire = retry;
		if (!timer_is_running(&feed->retry))
			timer_start(&host->worker.timers, &feed->retry,
				    host->worker.now_ns + RETRY_NS);
	} else if (next_event(host->system, follower, &event)) {
		set_due(feed, follower, true);
		tell(host, follower, &event);
	}
}

unsigned member_feed_serve(struct host *host)
{
	struct member_feed *feed = &host->member_feed;
	struct follower *follower;

	if (atomic_exchange(&feed->calls, 0) & CALL_NEWS)
		LIST_FOREACH(follower, &feed->followers, in_feed)
			set_due(feed, follower, true);
	for (unsigned i = 0; i < STEPS_PER_PASS_MAX && !TAILQ_EMPTY(&feed->due); i++)
		serve(host, TAILQ_FIRST(&feed->due));
	if (!TAILQ_EMPTY(&feed->due))
		atomic_fetch_or(&feed->calls, CALL_DUE);
	return 1;
}
