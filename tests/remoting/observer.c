#include "tests/remoting/observer.h"

#include <stdio.h>
#include <string.h>

#include <brant/supervision.h>

enum {
	TYPE_SUBSCRIBE = BRANT_FIRST_USER_ID + 0x100,
	TYPE_WATCH,
};

static void observer_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct observer *observer = *(struct observer **)state;
	const struct brant_peer_changed *change = BRANT_AS(msg, brant_peer_changed);
	const struct brant_terminated *terminated = BRANT_AS(msg, brant_terminated);
	const struct brant_shut_out *shut_out = BRANT_AS(msg, brant_shut_out);
	char *end = strchr(observer->story, '\0');
	size_t room = observer->story + sizeof(observer->story) - end;

	if (change) {
		observer->last_change = *change;
		snprintf(end, room, "%s %s%s%s; ", change->name, peer_state_name(change->state),
			 change->problem[0] ? " " : "", change->problem);
	} else if (shut_out) {
		snprintf(end, room, "shut out by %s; ", shut_out->name);
	} else if (terminated) {
		observer->terminations++;
		observer->last_reason = terminated->reason;
	} else if (msg->type == TYPE_WATCH) {
		CHECK_EQUAL(brant_watch(ctx, *(const brant_ref *)brant_msg_data(msg)), 0);
	} else {
		CHECK_EQUAL(brant_subscribe(ctx, BRANT_ID(brant_peer_changed)), 0);
		CHECK_EQUAL(brant_subscribe(ctx, BRANT_ID(brant_shut_out)), 0);
	}
}

void observer_spawn(struct observer *observer, struct lab *lab, unsigned node)
{
	static const brant_actor_type type = { "observer", sizeof(struct observer *),
					       .receive = observer_receive };
	const brant_spawn_options options = {
		.state = &observer,
		.placement = BRANT_PLACE_WORKER,
		.worker = brant_system_lcores(lab->nodes[node].system) - 1,
	};

	*observer = (struct observer){ .node = &lab->nodes[node] };
	REQUIRE(brant_spawn(observer->node->guest, &type, &options, &observer->ref) == 0);
	REQUIRE(brant_tell(observer->node->guest, observer->ref, TYPE_SUBSCRIBE, "", 1) == 0);
	lab_run(lab, 1);
}

void observer_watch(struct observer *observer, brant_ref actor)
{
	REQUIRE(brant_tell(observer->node->guest, observer->ref, TYPE_WATCH, &actor,
			   sizeof(actor)) == 0);
	lab_run(observer->node->lab, BRANT_MS(1));
}
