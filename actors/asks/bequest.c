#include "actors/asks/bequest.h"

#include "actors/asks/ask_record.h"
#include "actors/life/tie.h"
#include "actors/mailboxes/mailbox.h"
#include "actors/memory/letter.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/supervision/watch.h"

struct heir {
	size_t path_size;
	char path[];
};

/* Finds a stand-in by its origin. */
struct claim {
	struct tie tie;
	uint32_t ask_slot;
};

static const struct tie_kind claim_kind = { false, tie_free, NULL };

static struct bequest describe(const struct host *host, const struct ask *ask)
{
	uint64_t now_ns = host->worker.now_ns, retries_ns;
	struct bequest bequest = { ask->origin.cell ? ask->origin : host_ref(host, ask->slot),
				   ask->tag, 0, ask->goal, ask->expiry };

	if (__builtin_mul_overflow(ask->timeout_ns, ask->retries, &retries_ns))
		retries_ns = TIME_NEVER;
	/* A child ends with the actor that asked for it. */
	if (ask->goal == GOAL_SPAWN)
		bequest.expiry = BRANT_REASON_STALE_REF;
	else
		bequest.left_ns =
			time_after(MAX(ask->deadline.due_ns, now_ns) - now_ns, retries_ns);
	return bequest;
}

void asks_bequeath(struct host *host, uint32_t slot, uint32_t keeper, brant_bytes path,
		   struct bequest *bequests)
{
	struct pool *pool = host_pool(host);

	/* The newest is first, and is written last. */
	for (uint32_t left = asks_of(host, slot); left--;) {
		struct ask *ask = LIST_FIRST(&cell_affairs(&host->cells, slot)->asks);

		bequests[left] = describe(host, ask);
		if (ask->origin.cell || !bequests[left].left_ns) {
			ask_end(host, ask->slot);
			continue;
		}
		ask->heir = pool_alloc(pool, sizeof(struct heir) + path.size, NEED_PROMISED);
		ask->heir->path_size = path.size;
		memcpy(ask->heir->path, path.data, path.size);
		ask_reassign(ask, affairs_ensure(&host->cells, keeper, pool, NEED_PROMISED));
	}
}

static void put_first(struct host *host, uint32_t slot, const struct parcel *outcome, uint64_t tag)
{
	struct letter *last = NULL;

	letters_append(&last, letter_create(host_pool(host), outcome, tag, NEED_PROMISED));
	mailbox_put_first(host, slot, last);
}

static void inherit(struct host *host, struct affairs *asker, const struct bequest *bequest)
{
	struct ask *ask = NULL;
	brant_reason reason = ask_open(host, asker, NEED_PROMISED, &ask);
	uint64_t tag = bequest->tag == TAG_DEATH_NOTICE ? 0 : bequest->tag;
	union ask_failure body;
	struct parcel failure;
	struct claim *claim;

	if (!ask) {
		failure = ask_failure(host, bequest->goal, reason, &body);
		put_first(host, asker->slot, &failure, tag);
		return;
	}
	ask->origin = bequest->origin;
	ask->tag = tag;
	ask->goal = bequest->goal;
	if (brant_reason_name(bequest->expiry))
		ask->expiry = bequest->expiry;
	claim = tie_create(host, asker->slot, &claim_kind, ask->origin, sizeof(*claim),
			   NEED_PROMISED);
	claim->ask_slot = ask->slot;
	timer_start(&host->worker.timers, &ask->deadline,
		    time_after(host->worker.now_ns, bequest->left_ns));
}

void asks_inherit(struct host *host, uint32_t slot, const struct bequest *bequests, uint32_t count)
{
	for (const struct bequest *at = bequests; at < bequests + count; at++)
		if (at->origin.cell && !tie_find(host, slot, &claim_kind, at->origin))
			inherit(host,
				affairs_ensure(&host->cells, slot, host_pool(host), NEED_PROMISED),
				at);
}

void bequest_release(struct host *host, const struct ask *ask)
{
	struct tie *claim = ask->origin.cell
				    ? tie_find(host, ask->asker->slot, &claim_kind, ask->origin)
				    : NULL;

	if (claim)
		tie_free(host, claim);
	if (ask->heir)
		pool_free(host_pool(host), ask->heir, sizeof(struct heir) + ask->heir->path_size);
}

static void send_wrapped(struct host *host, const struct ask *ask, const struct parcel *outcome)
{
	size_t size = sizeof(struct brant_bequeathed_outcome) + outcome->size;
	struct brant_bequeathed_outcome *wrapped = pool_alloc(host_pool(host), size, NEED_PROMISED);

	*wrapped = (struct brant_bequeathed_outcome){ host_ref(host, ask->slot), outcome->sender,
						      outcome->type };
	if (outcome->size)
		memcpy(wrapped->data, outcome->data, outcome->size);
	counter_add(&host->tally.sent, 1);
	post_onward(host,
		    &(struct parcel){ .path = ask->heir->path,
				      .path_size = ask->heir->path_size,
				      .type = BRANT_ID(brant_bequeathed_outcome),
				      .size = size,
				      .sender = host_nobody(host),
				      .data = wrapped },
		    NEED_PROMISED);
	pool_free(host_pool(host), wrapped, size);
}

void bequest_pass_on(struct host *host, const struct ask *ask, const struct parcel *outcome)
{
	union ask_failure body;
	struct parcel failure;

	if (sizeof(struct brant_bequeathed_outcome) + outcome->size <=
	    host->system->config.message_max_bytes) {
		counter_add(&host->tally.handled, 1);
		receipt_confirm(host, outcome);
		send_wrapped(host, ask, outcome);
		return;
	}
	dead_letter(host, outcome, BRANT_REASON_TOO_LARGE);
	failure = ask_failure(host, ask->goal, BRANT_REASON_TOO_LARGE, &body);
	send_wrapped(host, ask, &failure);
}

void bequest_receive(struct host *host, const brant_msg *msg)
{
	const struct brant_bequeathed_outcome *wrapped = BRANT_AS(msg, brant_bequeathed_outcome);
	uint32_t slot = host_caller(host);
	const struct claim *claim =
		wrapped ? tie_find(host, slot, &claim_kind, wrapped->origin) : NULL;
	brant_reason reason = BRANT_REASON_NONE;
	union ask_failure body;
	struct parcel outcome;
	const struct ask *ask;

	if (!claim) {
		dead_letter_being_handled(host, BRANT_REASON_LATE_REPLY);
		return;
	}
	outcome = (struct parcel){ .type = wrapped->type,
				   .size = BRANT_TAIL_COUNT(msg, brant_bequeathed_outcome),
				   .sender = wrapped->sender,
				   .data = wrapped->data };
	if (!host_is_local(host, wrapped->origin.place))
		reason = transport_screen(host, &outcome);
	ask = cell_at(&host->cells, claim->ask_slot)->ask;
	if (reason != BRANT_REASON_NONE) {
		dead_letter_being_handled(host, reason);
		outcome = ask_failure(host, ask->goal, reason, &body);
	}
	put_first(host, slot, &outcome, ask->tag);
	ask_end(host, ask->slot);
}
