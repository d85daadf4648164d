#include "actors/ask.h"

#include <errno.h>

#include "actors/dead_letter.h"
#include "actors/deliver.h"
#include "actors/guest.h"
#include "actors/letter.h"
#include "actors/post.h"
#include "actors/send.h"

#define DEFAULT_TIMEOUT_NS BRANT_SECONDS(5)

struct ask {
	struct timer deadline;
	struct host *host;
	uint32_t slot;
	uint64_t asker; /* Its `cell` word, or 0 for the attached thread itself. */
	uint64_t tag;
};

void ask_discard(struct host *host, uint32_t slot)
{
	struct ask *ask = cell_at(&host->cells, slot)->ask;

	timer_stop(&host->worker.timers, &ask->deadline);
	pool_free(host_pool(host), ask, sizeof(*ask));
	cells_release(&host->cells, slot);
	counter_subtract(&host->asks, 1);
}

void ask_answered(struct host *host, uint32_t slot, const struct parcel *reply, enum need need)
{
	const struct ask *ask = cell_at(&host->cells, slot)->ask;
	struct parcel outcome = *reply;
	uint64_t tag = ask->tag;

	outcome.to.cell = ask->asker;
	ask_discard(host, slot);
	if (outcome.to.cell) {
		deliver_here(host, &outcome, tag, need);
		return;
	}
	letter_free(host_pool(host), host->outcome);
	host->outcome = letter_create(host_pool(host), &outcome, tag, NEED_PROMISED);
	host->has_outcome = true;
	counter_add(&host->tally.handled, 1);
}

void ask_fail(struct host *host, uint32_t slot, brant_reason reason)
{
	uint64_t asker = cell_at(&host->cells, slot)->ask->asker;
	struct brant_ask_failed failed = { reason };
	struct parcel outcome = { .to.place = host->ctx.self.place,
				  .type = BRANT_ID(brant_ask_failed),
				  .size = sizeof(failed),
				  .sender = host_nobody(host),
				  .data = &failed };

	if (asker && word_phase(&host->cells, asker) == PHASE_FREE) {
		ask_discard(host, slot);
		return;
	}
	counter_add(&host->tally.sent, 1);
	ask_answered(host, slot, &outcome, NEED_PROMISED);
}

static void ask_expire(struct timer *deadline)
{
	struct ask *ask = CONTAINER_OF(deadline, struct ask, deadline);

	ask_fail(ask->host, ask->slot, BRANT_REASON_TIMEOUT);
}

static int ask_draft(struct host *host, struct draft *draft)
{
	uint64_t timeout_ns = draft->letter.timeout_ns ?: DEFAULT_TIMEOUT_NS;
	struct ask *ask;
	uint32_t slot;
	int rc;

	if (counter_read(&host->asks) >= host->system->config.asks_max)
		return refuse(host, BRANT_REASON_TOO_MANY_ASKS);
	ask = pool_alloc(host_pool(host), sizeof(*ask), NEED_ORDINARY);
	if (!ask)
		return refuse(host, BRANT_REASON_OVER_BUDGET);
	slot = cells_take(&host->cells);
	if (slot == SLOT_NONE) {
		pool_free(host_pool(host), ask, sizeof(*ask));
		return refuse(host, BRANT_REASON_TOO_MANY_ASKS);
	}
	*ask = (struct ask){
		{ .fire = ask_expire }, host, slot, host->ctx.self.cell, draft->letter.tag
	};
	cell_at(&host->cells, slot)->ask = ask;
	cell_set_phase(&host->cells, slot, PHASE_ASK);
	counter_add(&host->asks, 1);

	draft->parcel.sender = host_ref(host, slot);
	rc = post_new(host, &draft->parcel);
	if (rc < 0)
		ask_discard(host, slot);
	else
		timer_start(&host->worker.timers, &ask->deadline,
			    time_after(host_clock_ns(host), timeout_ns));
	return rc;
}

static int ask_letter(struct host *host, const brant_letter *letter, size_t letter_size)
{
	struct draft draft;
	int rc = draft_open(host, letter, letter_size, &draft);

	if (rc < 0)
		return rc;
	rc = ask_draft(host, &draft);
	draft_close(host, &draft);
	return rc;
}

int brant_ask_sized(brant_ctx *ctx, const brant_letter *letter, size_t letter_size)
{
	if (host_caller(host_of(ctx)) == SLOT_NONE)
		return -EPERM;
	return ask_letter(host_of(ctx), letter, letter_size);
}

int brant_ask_wait_sized(brant_ctx *ctx, const brant_letter *letter, const brant_msg **reply,
			 size_t letter_size)
{
	struct host *host = host_of(ctx);
	const struct brant_ask_failed *failed;
	int rc;

	if (reply)
		*reply = NULL;
	if (!host_is_mine(host) || !host_is_outside(host))
		return -EPERM;
	host->has_outcome = false;
	rc = ask_letter(host, letter, letter_size);
	if (rc < 0)
		return rc;
	while (!host->has_outcome)
		guest_wait(host, TIME_NEVER);
	if (reply)
		*reply = &host->outcome->msg;
	failed = BRANT_AS(&host->outcome->msg, brant_ask_failed);
	if (!failed)
		return 0;
	return failed->reason == BRANT_REASON_TIMEOUT ? -ETIMEDOUT : -ECOMM;
}

uint64_t brant_tag(const brant_ctx *ctx)
{
	return host_is_mine(host_of(ctx)) ? host_of(ctx)->tag : 0;
}
