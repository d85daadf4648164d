#include "actors/supervision/watch.h"

#include <errno.h>

#include "actors/deliver.h"
#include "actors/signal.h"
#include "actors/tie.h"

struct watch {
	struct tie tie;
	brant_ref other;
};

/* The room for these signals was paid for with the watcher's tie. */
static void signal_watched(struct host *host, brant_ref actor, enum signal signal, uint32_t slot)
{
	brant_ref watcher = host_ref(host, slot);

	signal_send(host, actor, signal, &watcher, sizeof(watcher), NEED_PROMISED);
}

static void signal_watcher(struct host *host, brant_ref watcher, brant_ref actor,
			   brant_reason reason)
{
	struct brant_terminated terminated = { .actor = actor, .reason = reason };

	signal_send(host, watcher, SIGNAL_TERMINATED, &terminated, sizeof(terminated),
		    NEED_PROMISED);
}

static void watching_end(struct host *host, struct tie *tie)
{
	signal_watched(host, ((struct watch *)tie)->other, SIGNAL_UNWATCH, tie->slot);
	tie_free(host, tie);
}

static void watched_end(struct host *host, struct tie *tie)
{
	signal_watcher(host, ((struct watch *)tie)->other, host_ref(host, tie->slot),
		       BRANT_REASON_NONE);
	tie_free(host, tie);
}

static const struct tie_kind watching = { .end = watching_end };
static const struct tie_kind watched = { .end = watched_end };

static bool add_tie(struct host *host, uint32_t slot, const struct tie_kind *kind, brant_ref other,
		    enum need need)
{
	struct watch *watch = tie_create(host, slot, kind, other, sizeof(*watch), need);

	if (watch)
		watch->other = other;
	return watch != NULL;
}

int watch_start(struct host *host, uint32_t slot, brant_ref actor, enum need need)
{
	if (tie_find(host, slot, &watching, actor))
		return 0;
	if (!add_tie(host, slot, &watching, actor, need))
		return -ENOBUFS;
	if (host_knows_worker(host, actor.place))
		signal_watched(host, actor, SIGNAL_WATCH, slot);
	else
		signal_watcher(host, host_ref(host, slot), actor, BRANT_REASON_STALE_REF);
	return 0;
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
	brant_ref watcher = *(const brant_ref *)signal->data;
	uint32_t slot = slot_of(&host->cells, signal->to.cell);
	enum phase phase = word_phase(&host->cells, signal->to.cell);
	bool lives = phase_takes_mail(phase) || phase == PHASE_STOPPING || phase == PHASE_ASK;
	struct tie *tie = lives ? tie_find(host, slot, &watched, watcher) : NULL;

	if (signal->type == SIGNAL_UNWATCH) {
		if (tie)
			tie_free(host, tie);
	} else if (!lives) {
		signal_watcher(host, watcher, signal->to, BRANT_REASON_NONE);
	} else if (!tie) {
		add_tie(host, slot, &watched, watcher, NEED_PROMISED);
	}
}

struct parcel watch_notice(const struct parcel *signal)
{
	const struct brant_terminated *terminated = signal->data;

	return (struct parcel){ .to = signal->to,
				.type = BRANT_ID(brant_terminated),
				.size = sizeof(*terminated),
				.sender = terminated->actor,
				.data = terminated };
}

void watch_deliver(struct host *host, uint32_t slot, const struct parcel *signal)
{
	struct parcel notice = watch_notice(signal);
	struct tie *tie = tie_find(host, slot, &watching, notice.sender);

	if (!tie)
		return;
	tie_free(host, tie);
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
	if (!host_is_local(host, actor.place))
		return -EREMOTE;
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
