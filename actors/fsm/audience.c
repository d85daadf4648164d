/*
 * An usher watches the subscribers, and unsubscribes those that stop. The machine's own watches
 * thus stay its own, even of an actor that also subscribes.
 */
#include "actors/fsm/audience.h"

#include <errno.h>

#include "actors/host.h"

struct brant_fsm_audience {
	brant_ref usher;
	unsigned count;
	brant_ref subscribers[];
};

static int send_as(brant_ctx *ctx, brant_ref subscriber, brant_ref to, uint32_t type)
{
	return brant_send(ctx, &(brant_letter){ .to = to, .type = type, .sender = &subscriber });
}

static void usher_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	const brant_ref *machine = state;

	if (msg->type == BRANT_ID(brant_fsm_subscribe))
		brant_watch(ctx, msg->sender);
	else if (msg->type == BRANT_ID(brant_fsm_unsubscribe))
		brant_unwatch(ctx, msg->sender);
	else if (msg->type == BRANT_ID(brant_terminated))
		send_as(ctx, msg->sender, *machine, BRANT_ID(brant_fsm_unsubscribe));
	else
		brant_unhandled(ctx);
}

static const brant_actor_type usher = { .name = "fsm-usher",
					.state_size = sizeof(brant_ref),
					.receive = usher_receive };

/* Under /system, since the machine's children are its own to count, select and supervise. */
static int spawn_usher(brant_ctx *ctx, brant_ref *ref)
{
	brant_ref machine = brant_self(ctx);
	brant_spawn_options options = { .state = &machine,
					.placement = BRANT_PLACE_HERE,
					.is_system = true };
	int rc;

	host_set_running(host_of(ctx), 0, ctx->msg);
	rc = brant_spawn(ctx, &usher, &options, ref);
	host_set_running(host_of(ctx), machine.cell, ctx->msg);
	return rc;
}

static brant_ref *find(struct brant_fsm_audience *audience, brant_ref subscriber)
{
	for (unsigned i = 0; audience && i < audience->count; i++)
		if (brant_ref_equal(audience->subscribers[i], subscriber))
			return &audience->subscribers[i];
	return NULL;
}

int audience_add(brant_ctx *ctx, brant_fsm *fsm, brant_ref subscriber)
{
	struct brant_fsm_audience *audience = fsm->audience_;
	unsigned count = audience ? audience->count : 0;
	int rc;

	if (find(audience, subscriber))
		return 0;
	if (count == BRANT_FSM_SUBSCRIBERS_MAX)
		return -ENOSPC;
	audience =
		brant_realloc(ctx, audience, sizeof(*audience) + (count + 1) * sizeof(brant_ref));
	if (!audience)
		return -ENOBUFS;
	fsm->audience_ = audience;
	rc = count ? 0 : spawn_usher(ctx, &audience->usher);
	if (rc == 0)
		rc = send_as(ctx, subscriber, audience->usher, BRANT_ID(brant_fsm_subscribe));
	if (rc == 0) {
		audience->subscribers[count] = subscriber;
		audience->count = count + 1;
	} else if (!count) {
		audience_dismiss(ctx, fsm);
	}
	return rc;
}

void audience_remove(brant_ctx *ctx, brant_fsm *fsm, brant_ref subscriber)
{
	struct brant_fsm_audience *audience = fsm->audience_;
	brant_ref *found = find(audience, subscriber);

	if (!found)
		return;
	*found = audience->subscribers[--audience->count];
	if (audience->count)
		send_as(ctx, subscriber, audience->usher, BRANT_ID(brant_fsm_unsubscribe));
	else
		audience_dismiss(ctx, fsm);
}

void audience_tell(brant_ctx *ctx, const brant_fsm *fsm, unsigned from, unsigned to)
{
	const struct brant_fsm_audience *audience = fsm->audience_;

	for (unsigned i = 0; audience && i < audience->count; i++)
		BRANT_TELL(ctx, audience->subscribers[i], brant_fsm_transition, from, to);
}

void audience_dismiss(brant_ctx *ctx, brant_fsm *fsm)
{
	if (!fsm->audience_)
		return;
	brant_stop(ctx, fsm->audience_->usher);
	brant_free(ctx, fsm->audience_);
	fsm->audience_ = NULL;
}
