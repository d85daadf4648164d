#include "mgmt/client/reception.h"

#include <errno.h>

#include "actors/cluster/sharded.h"
#include "actors/life/spawn.h"
#include "dataplane/table.h"
#include "mgmt/client/protocol.h"
#include "mgmt/node/node.h"
#include "remoting/cluster/region.h"
#include "remoting/directory.h"

#define TAG_TICK 1

struct reception {
	brant_ref *clients;
	unsigned count;
	bool is_closing;
	brant_ref closer;
};

static enum beacon_state state_of(brant_ctx *ctx, const struct reception *self)
{
	const brant_node *node = brant_system_of(ctx)->config.owner;

	if (self->is_closing)
		return BEACON_CLOSING;
	return atomic_load(&node->phase) == NODE_SERVING &&
			       cluster_own_status(node->cluster) == BRANT_MEMBER_UP
		       ? BEACON_OPEN
		       : BEACON_UNREADY;
}

static void list_members(brant_system *system, struct brant_client_beacon *beacon)
{
	bool entered = rcu_enter();
	const struct member_view *view = members_view(system);
	unsigned count = 0;

	for (unsigned i = 0; i < view->count && count < BEACON_MEMBERS_MAX; i++) {
		const brant_member *member = &view->members[i];

		if (member->status == BRANT_MEMBER_UP && !member->is_self)
			beacon->members[count++] = address_key(config_address(member->address));
	}
	rcu_leave(entered);
}

static bool is_refused(brant_ctx *ctx, const struct kind *kind)
{
	const struct region *region = host_of(ctx)->regions;

	while (region && region->kind != kind)
		region = region->next;
	return region && region->refusal;
}

/* @return How many. */
static unsigned list_types(brant_ctx *ctx, bool are_refused, char (*types)[TYPE_NAME_BYTES])
{
	unsigned index = 0, count = 0;

	for (const struct kind *kind; (kind = kinds_next(brant_system_of(ctx), &index));)
		if (is_refused(ctx, kind) == are_refused)
			memcpy(types[count++], kind->name, TYPE_NAME_BYTES);
	return count;
}

static void send_beacons(brant_ctx *ctx, const struct reception *self, const brant_ref *clients,
			 unsigned count)
{
	struct brant_client_beacon beacon = { .state = state_of(ctx, self) };
	char types[KINDS_MAX][TYPE_NAME_BYTES];
	brant_letter letter = { .type = BRANT_ID(brant_client_beacon),
				.data = &beacon,
				.size = sizeof(beacon),
				.tail = types };
	unsigned served_count = list_types(ctx, false, types);

	list_members(brant_system_of(ctx), &beacon);
	beacon.refused_count = list_types(ctx, true, types + served_count);
	letter.tail_size = (served_count + beacon.refused_count) * sizeof(types[0]);
	for (unsigned i = 0; i < count; i++) {
		letter.to = clients[i];
		brant_send(ctx, &letter);
	}
}

static unsigned find_client(const struct reception *self, brant_ref client)
{
	unsigned index = 0;

	while (index < self->count && !brant_ref_equal(self->clients[index], client))
		index++;
	return index;
}

/* One that is not taken on hears nothing, and greets again. */
static void welcome(brant_ctx *ctx, struct reception *self, brant_ref client)
{
	if (find_client(self, client) == self->count) {
		brant_ref *clients =
			brant_realloc(ctx, self->clients, (self->count + 1) * sizeof(*clients));

		self->clients = clients ?: self->clients;
		if (!clients || brant_watch(ctx, client) < 0)
			return;
		clients[self->count++] = client;
	}
	send_beacons(ctx, self, &client, 1);
}

static void forget(struct reception *self, brant_ref client)
{
	unsigned index = find_client(self, client);

	if (index < self->count)
		self->clients[index] = self->clients[--self->count];
}

static void reception_receive(brant_ctx *ctx, void *state, const brant_msg *msg)
{
	struct reception *self = state;

	if (brant_tag(ctx) == TAG_TICK) {
		send_beacons(ctx, self, self->clients, self->count);
	} else if (msg->type == BRANT_ID(brant_client_hello) && !brant_is_nobody(msg->sender)) {
		welcome(ctx, self, msg->sender);
	} else if (msg->type == BRANT_ID(brant_client_release) ||
		   msg->type == BRANT_ID(brant_terminated)) {
		forget(self, msg->sender);
	} else if (msg->type == BRANT_ID(brant_reception_close) &&
		   host_is_local(host_of(ctx), msg->sender.place)) {
		self->is_closing = true;
		self->closer = msg->sender;
		send_beacons(ctx, self, self->clients, self->count);
	} else {
		brant_unhandled(ctx);
	}
	if (!self->count && !brant_is_nobody(self->closer)) {
		BRANT_TELL(ctx, self->closer, brant_reception_close, 0);
		self->closer = BRANT_NOBODY;
	}
}

static int reception_start(brant_ctx *ctx, void *state)
{
	(void)state;
	return brant_schedule(ctx, &(brant_letter){ BRANT_BODY(brant_client_hello, 0),
						    .tag = TAG_TICK, .delay_ns = BEACON_PERIOD_NS,
						    .period_ns = BEACON_PERIOD_NS });
}

static const brant_actor_type reception_type = { .name = RECEPTION_NAME,
						 .state_size = sizeof(struct reception),
						 .receive = reception_receive,
						 .pre_start = reception_start };

int reception_summon(brant_ctx *ctx)
{
	return spawn_unless_present(ctx, RECEPTION_PATH, &reception_type,
				    &(brant_spawn_options){ .name = RECEPTION_NAME,
							    .placement = BRANT_PLACE_HERE,
							    .is_system = true });
}

void reception_close(brant_node *node)
{
	brant_letter letter = { BRANT_BODY(brant_reception_close, 0),
				.timeout_ns = node->config->shutdown.timeout_ns };
	const brant_msg *reply;
	brant_ctx *ctx;

	if (!node->remoting || brant_attach(node->system, &ctx) < 0)
		return;
	if (brant_resolve(ctx, RECEPTION_PATH, &letter.to) == 0 &&
	    brant_ask_wait(ctx, &letter, &reply) == -ETIMEDOUT)
		log_write(node->log, BRANT_WARNING, "node",
			  "some clients had not let go of this node within shutdown.timeout");
	brant_detach(ctx);
}
