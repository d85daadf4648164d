#include "actors/routers/race.h"

#include <errno.h>

#include "actors/memory/buffer.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/messaging/signal.h"
#include "actors/routers/flow.h"

/* Its asks carry its tag, which is even, and its timer the next one. */
struct race {
	struct map_entry entry;
	LIST_ENTRY(race) in_router;
	struct router *router;
	brant_ref sender;
	uint32_t type;
	brant_buffer *payload;
	uint64_t deadline_ns;
	unsigned next; /* An index, wrapped round the routees. */
	unsigned untried;
	unsigned pending;
	brant_reason failure; /* The latest. */
};

static_assert(TAG_FIRST_RACE % 2 == 0, "a race's tag is even");

static uint64_t timer_tag(const struct race *race)
{
	return race->entry.key.low + 1;
}

static void race_free(struct race *race)
{
	struct pool *pool = host_pool(race->router->host);

	map_remove(&race->router->races, pool, &race->entry);
	LIST_REMOVE(race, in_router);
	buffer_release(pool, (struct buffer *)race->payload);
	pool_free(pool, race, sizeof(*race));
}

static void race_end(struct race *race)
{
	brant_cancel(router_ctx(race->router), timer_tag(race));
	race_free(race);
}

/* An ask hears of it as of a dead letter, so that it still uses its retries. */
static void tell_failure(const struct race *race, brant_reason reason)
{
	struct host *host = race->router->host;
	struct brant_ask_failed failed = { reason };

	if (race->sender.cell & CELL_IS_ASK)
		signal_send(host, race->sender, SIGNAL_ASK_FAILED, &failed, sizeof(failed),
			    NEED_RELIEF);
	else
		post_new(host, &(struct parcel){ .to = race->sender,
						 .sender = host_ref(host, race->router->tie.slot),
						 BRANT_BODY(brant_ask_failed, .reason = reason) });
}

static bool ask_next(struct race *race, uint64_t timeout_ns)
{
	struct router *router = race->router;
	struct routee *routee = router->routees.all[race->next++ % router->routees.count];
	brant_letter letter = { .to = routee->ref,
				.path = brant_is_nobody(routee->ref) ? routee->path : NULL,
				.type = race->type,
				.buffer = race->payload,
				.timeout_ns = timeout_ns,
				.tag = race->entry.key.low };
	int rc;

	race->untried--;
	routee_count_send(routee);
	rc = brant_ask(router_ctx(router), &letter);
	flow_note_send(router, routee, race->sender, brant_buffer_size(race->payload));
	if (rc < 0) {
		routee->sent -= routee->gauge != NULL;
		race->failure =
			rc == -EAGAIN ? BRANT_REASON_TOO_MANY_ASKS : BRANT_REASON_OVER_BUDGET;
		return false;
	}
	race->pending++;
	return true;
}

/* Ask everyone, or one more. @return Whether a reply can still come. */
static bool advance(struct race *race)
{
	struct router *router = race->router;
	uint64_t now_ns = host_clock_ns(router->host);

	if (now_ns >= race->deadline_ns || !router->routees.count)
		race->untried = 0;
	while (race->untried)
		if (ask_next(race, race->deadline_ns - now_ns) &&
		    router->routing == BRANT_TAIL_CHOPPING)
			break;
	/* If the budget refuses the timer, the asks so far still end the race. */
	if (race->untried)
		brant_schedule(router_ctx(router),
			       &(brant_letter){ BRANT_BODY(brant_router_tick),
						.tag = timer_tag(race),
						.delay_ns = router->settings->router.interval_ns });
	return race->pending != 0;
}

void race_begin(struct router *router, const brant_msg *msg)
{
	struct host *host = router->host;
	brant_buffer *payload = brant_buffer_keep(&host->ctx, msg);
	struct race *race =
		payload ? pool_alloc(host_pool(host), sizeof(*race), NEED_ORDINARY) : NULL;

	if (!race) {
		brant_buffer_release(&host->ctx, payload);
		dead_letter_being_handled(host, BRANT_REASON_OVER_BUDGET);
		return;
	}
	*race = (struct race){
		.entry.key.low = TAG_FIRST_RACE + 2 * router->races_begun++,
		.router = router,
		.sender = msg->sender,
		.type = msg->type,
		.payload = payload,
		.deadline_ns = time_after(host_clock_ns(host), router->settings->router.within_ns),
		.next = host_random(host) % router->routees.count,
		.untried = router->routees.count,
		.failure = BRANT_REASON_TIMEOUT,
	};
	map_add(&router->races, host_pool(host), &race->entry);
	LIST_INSERT_HEAD(&router->open_races, race, in_router);
	if (advance(race))
		return;
	dead_letter_being_handled(host, race->failure);
	race_end(race);
}

void race_continue(struct router *router, uint64_t tag, const brant_msg *msg)
{
	struct map_key key = { .low = tag - tag % 2 };
	struct race *race = (struct race *)map_find(&router->races, key);
	const struct brant_ask_failed *failed = BRANT_AS(msg, brant_ask_failed);

	if (tag == key.low && !failed) {
		if (!race)
			dead_letter_being_handled(router->host, BRANT_REASON_LATE_REPLY);
		else if (brant_forward(router_ctx(router), race->sender) < 0)
			dead_letter_being_handled(router->host, BRANT_REASON_OVER_BUDGET);
	} else if (race) {
		if (failed) {
			race->pending--;
			race->failure = failed->reason;
		}
		if (advance(race))
			return;
		tell_failure(race, race->failure);
	}
	if (race)
		race_end(race);
}

void races_close(struct router *router, bool tells_senders)
{
	struct race *race;
	struct race *next;

	LIST_FOREACH_SAFE(race, &router->open_races, in_router, next) {
		if (tells_senders)
			tell_failure(race, BRANT_REASON_STALE_REF);
		race_free(race);
	}
	map_close(&router->races, host_pool(router->host));
}
