#include "actors/messaging/control.h"

#include <inttypes.h>
#include <stdio.h>

#include <brant/fsm.h>

#include "actors/asks/bequest.h"
#include "actors/cluster/sharded.h"
#include "actors/delivery/delivery.h"
#include "actors/life/lifecycle.h"
#include "actors/messaging/dead_letter.h"
#include "actors/naming/names.h"
#include "actors/routers/router.h"
#include "actors/spawning/nursery.h"
#include "actors/supervision/recovery.h"

static void identify(struct host *host, uint32_t slot, brant_ref asker)
{
	brant_ref self = names_public_ref(host, slot);
	char path[BRANT_PATH_MAX];
	size_t size = brant_self_path(&host->ctx, path);

	size += snprintf(path + size, sizeof(path) - size, "#%" PRIx64, brant_incarnation(self));
	brant_send(&host->ctx, &(brant_letter){ .to = asker,
						BRANT_BODY(brant_identity, .actor = self),
						.tail = path,
						.tail_size = size + 1 });
}

void control_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct host *host = host_of(ctx);
	uint32_t slot = host_caller(host);

	(void)state;
	if (msg->type == BRANT_ID(brant_identify)) {
		identify(host, slot, msg->sender);
	} else if (msg->type == BRANT_ID(brant_delivery)) {
		inbox_receive(host, msg);
	} else if (msg->type == BRANT_ID(brant_confirmation) ||
		   msg->type == BRANT_ID(brant_redeliver)) {
		courier_receive_control(host, msg);
	} else if (msg->type == BRANT_ID(brant_bequeathed_outcome)) {
		bequest_receive(host, msg);
	} else if (sharded_is_control(msg->type) && host->system->sharded) {
		host->system->sharded->control(host, msg);
	} else if (!control_is_harmful(msg->type)) {
		brant_unhandled(ctx);
	} else if (actor_is_guardian(host, slot)) {
		dead_letter_being_handled(host, BRANT_REASON_NOT_PERMITTED);
	} else if (msg->type == BRANT_ID(brant_poison_pill)) {
		if (!router_take_poison_pill(host))
			actor_stop(host, slot);
	} else {
		actor_fail(host, slot,
			   &(brant_failure){ .kind = BRANT_FAILURE_KILLED,
					     .message_type = msg->type,
					     .text = "it was killed" });
	}
}

bool control_needs_permission(const struct parcel *parcel)
{
	const struct brant_broadcast *broadcast = parcel->data;

	switch (parcel->type) {
	case BRANT_ID(brant_add_routee):
	case BRANT_ID(brant_remove_routee):
	case BRANT_ID(brant_adjust_pool):
	/* Actors often stop at these, and only their own timers send them. */
	case BRANT_ID(brant_fsm_timeout):
	case BRANT_ID(brant_receive_timeout):
		return true;
	case BRANT_ID(brant_broadcast):
		/* Of Brant's own types only those that can hold no further one may pass. */
		return parcel->size >= sizeof(*broadcast) && broadcast->type != BRANT_JSON &&
		       broadcast->type != BRANT_ID(brant_identify) &&
		       broadcast->type < BRANT_FIRST_USER_ID;
	default:
		return control_is_harmful(parcel->type);
	}
}
