#include "actors/supervision/watch.h"

#include <errno.h>

#include "actors/asks/ask.h"
#include "actors/life/tie.h"
#include "actors/messaging/deliver.h"
#include "actors/messaging/signal.h"
#include "actors/spawning/dismissal.h"

/* A worker's ties with the actors of one other node. */
struct far_node {
	struct map_entry entry;
	LIST_HEAD(, watch) watches;
};

struct watch {
	struct tie tie;
	brant_ref other;
	struct far_node *node; /* Until that is lost. */
	LIST_ENTRY(watch) in_node;
};

static struct far_node *far_node_find(const struct host *host, uint64_t incarnation)
{
	return (struct far_node *)map_find(&host->far_nodes,
					   (struct map_key){ .low = incarnation });
}

static void join_node(struct host *host, struct watch *watch)
{
	uint64_t incarnation = place_incarnation(watch->other.place);

	watch->node = far_node_find(host, incarnation);
	if (!watch->node) {
		watch->node = pool_alloc(host_pool(host), sizeof(*watch->node), NEED_PROMISED);
		*watch->node = (struct far_node){ .entry.key.low = incarnation };
		map_add(&host->far_nodes, host_pool(host), &watch->node->entry);
	}
	LIST_INSERT_HEAD(&watch->node->watches, watch, in_node);
}

static void leave_node(struct host *host, struct watch *watch)
{
	struct far_node *node = watch->node;

	if (!node)
		return;
	watch->node = NULL;
	LIST_REMOVE(watch, in_node);
	if (!LIST_EMPTY(&node->watches))
		return;
	map_remove(&host->far_nodes, host_pool(host), &node->entry);
	pool_free(host_pool(host), node, sizeof(*node));
}

static void watch_free(struct host *host, struct tie *tie)
{
	leave_node(host, (struct watch *)tie);
	tie_free(host, tie);
}

/* The room for these signals was paid for with the watcher's tie. */
static void signal_watched(struct host *host, brant_ref actor, enum signal signal, uint32_t slot)
{
	signal_send_from(host, host_ref(host, slot), actor, signal, NULL, 0, NEED_PROMISED);
}

static void signal_watcher(struct host *host, brant_ref watcher, brant_ref actor, uint32_t reason)
{
	signal_send_from(host, actor, watcher, SIGNAL_TERMINATED, &reason, sizeof(reason),
			 NEED_PROMISED);
}

static void watching_end(struct host *host, struct tie *tie)
{
	const struct watch *watch = (struct watch *)tie;

	if (watch->node || host_is_local(host, watch->other.place))
		signal_watched(host, watch->other, SIGNAL_UNWATCH, tie->slot);
	watch_free(host, tie);
}

static void watched_end(struct host *host, struct tie *tie)
{
	signal_watcher(host, ((struct watch *)tie)->other, host_ref(host, tie->slot),
		       BRANT_REASON_NONE);
	watch_free(host, tie);
}

static void owning_end(struct host *host, struct tie *tie)
{
	dismissal_send(host, tie->slot, ((struct watch *)tie)->other, (struct dismissal){ 0 },
		       NEED_PROMISED);
	watch_free(host, tie);
}

/* An owner that keeps its children needs none: the ward's node watches for its end. */
static const struct tie_kind owning = { true, owning_end, watch_free };
static const struct tie_kind watching = { false, watching_end, watch_free };
static const struct tie_kind watched = { false, watched_end, watch_free };

bool tie_is_watching(const struct tie *tie)
{
	return tie->kind == &watching;
}

bool tie_is_watched(const struct tie *tie)
{
	return tie->kind == &watched;
}

static bool add_tie(struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref other,
		    enum need need)
{
	struct watch *watch = tie_create(host, slot, kind, other, sizeof(*watch), need);

	if (!watch)
		return false;
	watch->other = other;
	if (!host_is_local(host, other.place))
		join_node(host, watch);
	return true;
}

int watch_start(struct host *host, uint32_t slot, brant_ref actor, enum need need)
{
	if (tie_find(host, slot, &watching, actor))
		return 0;
	if (!add_tie(host, slot, &watching, actor, need))
		return -ENOBUFS;
	signal_watched(host, actor, SIGNAL_WATCH, slot);
	return 0;
}

void watch_own(struct host *host, uint32_t slot, brant_ref ward)
{
	if (!cell_at(&host->cells, slot)->type->keeps_children &&
	    !tie_find(host, slot, &owning, ward))
		add_tie(host, slot, &owning, ward, NEED_PROMISED);
}

void watch_release(struct host *host, uint32_t slot, brant_ref ward)
{
	struct tie *tie = tie_find(host, slot, &owning, ward);

	if (tie)
		watch_free(host, tie);
}

void watch_refuse(struct host *host, const struct parcel *signal, brant_reason reason)
{
	signal_watcher(host, signal->sender, signal->to, reason);
}

void watch_lose_node(struct host *host, const struct lost_node *lost)
{
	const struct far_node *node = far_node_find(host, lost->incarnation);
	struct watch *next = node ? LIST_FIRST(&node->watches) : NULL;

	asks_lose_node(host, lost);
	while (next) {
		struct watch *watch = next;

		next = LIST_NEXT(watch, in_node);
		leave_node(host, watch);
		if (watch->tie.kind == &watching)
			signal_watcher(host, host_ref(host, watch->tie.slot), watch->other,
				       lost->reason);
		else
			tie_free(host, &watch->tie);
	}
}

bool watch_stop(struct host *host, uint32_t slot, brant_ref actor)
{
	struct tie *tie = tie_find(host, slot, &watching, actor);

	if (tie)
		watching_end(host, tie);
	return tie != NULL;
}

void watch_signalled(struct host *host, const struct parcel *signal)
{
	brant_ref watcher = signal->sender;
	enum need need = host_is_local(host, watcher.place) ? NEED_PROMISED : NEED_RELIEF;
	uint32_t slot = slot_of(&host->cells, signal->to.cell);
	enum phase phase = word_phase(&host->cells, signal->to.cell);
	bool lives = phase_takes_mail(phase) || phase == PHASE_STOPPING || phase == PHASE_ASK;
	struct tie *tie = lives ? tie_find(host, slot, &watched, watcher) : NULL;

	if (signal->type == SIGNAL_UNWATCH) {
		if (tie)
			watch_free(host, tie);
	} else if (!lives) {
		signal_watcher(host, watcher, signal->to, BRANT_REASON_NONE);
	} else if (!tie && !add_tie(host, slot, &watched, watcher, need)) {
		watch_refuse(host, signal, BRANT_REASON_OVER_BUDGET);
	}
}

struct parcel watch_notice(const struct parcel *signal, struct brant_terminated *terminated)
{
	*terminated = (struct brant_terminated){ .actor = signal->sender };
	if (signal->size >= sizeof(terminated->reason))
		memcpy(&terminated->reason, signal->data, sizeof(terminated->reason));
	return (struct parcel){ .to = signal->to,
				.type = BRANT_ID(brant_terminated),
				.size = sizeof(*terminated),
				.sender = signal->sender,
				.data = terminated };
}

void watch_deliver(struct host *host, uint32_t slot, const struct parcel *signal)
{
	struct brant_terminated terminated;
	struct parcel notice = watch_notice(signal, &terminated);
	struct tie *tie = tie_find(host, slot, &watching, notice.sender);

	if (!tie)
		return;
	/* The notice of a lost link may end a watch that has since reached the actor again. */
	if (terminated.reason == BRANT_REASON_CONNECTION_LOST)
		watching_end(host, tie);
	else
		watch_free(host, tie);
	deliver_notice(host, slot, &notice, TAG_DEATH_NOTICE);
}

int brant_watch(brant_ctx *ctx, brant_ref actor)
{
	struct host *host = host_of(ctx);
	int rc;

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	if (brant_is_nobody(actor))
		return -EINVAL;
	rc = brant_ref_equal(actor, ctx->self)
		     ? 0
		     : watch_start(host, host_caller(host), actor, NEED_ORDINARY);
	host_publish_outside(host);
	return rc;
}

int brant_unwatch(brant_ctx *ctx, brant_ref actor)
{
	struct host *host = host_of(ctx);

	if (host_caller(host) == SLOT_NONE)
		return -EPERM;
	watch_stop(host, host_caller(host), actor);
	return 0;
}
