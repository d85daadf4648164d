#include "actors/routers/logic.h"

#include "actors/delivery/delivery.h"
#include "actors/memory/buffer.h"
#include "actors/messaging/dead_letter.h"
#include "actors/messaging/post.h"
#include "actors/routers/adaptive.h"
#include "actors/routers/flow.h"
#include "actors/routers/race.h"

#define SMALLEST_SCAN_MAX 32

/* The sender was told that its message was accepted, so a refusal here is a dead letter. */
static void send_copy(struct router *router, struct routee *routee, struct parcel *parcel)
{
	struct host *host = router->host;

	routee_address(routee, parcel);
	routee_count_send(routee);
	if ((parcel->type == BRANT_ID(brant_delivery) ? inbox_pass_on(host, *parcel)
						      : post_new(host, parcel)) < 0) {
		routee->sent -= routee->gauge != NULL;
		counter_add(&host->tally.sent, 1);
		dead_letter(host, parcel, BRANT_REASON_OVER_BUDGET);
	}
	flow_note_send(router, routee, parcel->sender, parcel->size);
}

static void forward(struct router *router, struct routee *routee, const brant_msg *msg)
{
	if (brant_is_nobody(routee->ref)) {
		struct parcel parcel = parcel_of(router_ctx(router)->msg, BRANT_NOBODY);

		send_copy(router, routee, &parcel);
		return;
	}
	routee_count_send(routee);
	if (brant_forward(router_ctx(router), routee->ref) < 0) {
		routee->sent -= routee->gauge != NULL;
		dead_letter_being_handled(router->host, BRANT_REASON_OVER_BUDGET);
	}
	flow_note_send(router, routee, msg->sender, msg->size);
}

void logic_broadcast(struct router *router, struct parcel parcel)
{
	struct pool *pool = host_pool(router->host);

	/* The routees share a large payload. */
	if (!parcel_hold(&parcel, pool, NEED_ORDINARY)) {
		dead_letter_being_handled(router->host, BRANT_REASON_OVER_BUDGET);
		return;
	}
	for (unsigned i = 0; i < router->routees.count; i++)
		send_copy(router, router->routees.all[i], &parcel);
	buffer_release(pool, parcel.buffer);
}

static struct routee *next_in_turn(struct router *router)
{
	if (router->turn >= router->routees.count)
		router->turn = 0;
	return router->routees.all[router->turn++];
}

/* Each search starts where the last one ended, so equals take turns and all are seen in time. */
static struct routee *least_busy(struct router *router)
{
	unsigned count = MIN(router->routees.count, SMALLEST_SCAN_MAX);
	struct routee *best = next_in_turn(router);
	uint64_t least = routee_backlog(router->host, best);

	for (unsigned i = 1; i < count && least; i++) {
		struct routee *routee = next_in_turn(router);
		uint64_t backlog = routee_backlog(router->host, routee);

		if (backlog < least) {
			least = backlog;
			best = routee;
		}
	}
	/* A whole round would start at the same routee every time. */
	if (least && count == router->routees.count)
		next_in_turn(router);
	return best;
}

void logic_route(struct router *router, const brant_msg *msg)
{
	struct routee *routee;

	switch (router->routing) {
	case BRANT_BROADCAST:
		logic_broadcast(router, parcel_of(msg, BRANT_NOBODY));
		return;
	case BRANT_SCATTER_GATHER:
	case BRANT_TAIL_CHOPPING:
		race_begin(router, msg);
		return;
	case BRANT_RANDOM:
		routee = router->routees.all[host_random(router->host) % router->routees.count];
		break;
	case BRANT_SMALLEST_MAILBOX:
		routee = least_busy(router);
		break;
	case BRANT_CONSISTENT_HASHING:
		routee = hashing_choose(router->host, &router->hashing, router->settings, msg);
		break;
	case BRANT_ADAPTIVE:
		routee = adaptive_choose(router);
		break;
	default:
		routee = next_in_turn(router);
	}
	/* Only a message with no key has none. */
	if (routee)
		forward(router, routee, msg);
	else
		brant_unhandled(router_ctx(router));
}
